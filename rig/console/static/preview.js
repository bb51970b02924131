// A pane shows the present preview of its own shot, or else says why not. It never shows another's.
import { make, show, url } from "./dom.js";
import { post, state } from "./server.js";

let asked = null;

export function showPreview(pane, shot) {
  const fault = shot && state.live.preview_faults[shot.name];
  const wanted = shot?.decodes && !shot.preview && !fault;
  const wish = wanted && JSON.stringify([shot.name, state.live.revision]);
  if (wanted && asked !== wish && !state.live.jobs.length) post("/preview", { name: shot.name });
  if (wanted && !state.live.jobs.length) asked = wish;

  show(pane, [shot?.name, shot?.preview, shot?.decodes, fault], () => {
    if (fault) {
      const again = make("button", { onclick: () => post("/preview", { name: shot.name }) }, "Try again");
      return make("div", {}, make("p", { className: "poor" }, fault), again);
    }
    if (!shot?.decodes) return shot?.kind === "scene" && make("p", { className: "faint" }, "This scene has no preview.");
    if (!shot.preview) return make("p", { className: "faint" }, `Super-resolving ${shot.name}…`);
    const frame = make("iframe", { title: `Preview of ${shot.name}`, src: url("/preview", { name: shot.name, written: shot.preview }) });
    frame.onload = () => frame.contentWindow.addEventListener("keydown", window.onkeydown);
    return frame;
  });
}
