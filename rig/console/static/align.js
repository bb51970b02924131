import { byId, make, show, url } from "./dom.js";
import { post, state } from "./server.js";

const toggle = () => state.live && post("/align", { on: !state.live.aligning });
const figure = (value) => (value === null ? "–" : value.toFixed(2));

function gauge({ name, unit, value, best, good, advice }, current) {
  return make(
    "div",
    { className: `gauge ${current ? (good ? "ok" : "") : "old"}` },
    make("div", {}, name),
    make("b", {}, figure(value)),
    make("span", { className: "faint" }, unit, make("br"), `best ${figure(best)}`),
    make("p", {}, advice || "good"),
  );
}

function showKnobs(knobs) {
  const values = () => Object.fromEntries([...byId("knobs").elements].map((knob) => [knob.name, Number(knob.value)]));
  const onchange = () => post("/settings", { simulator: { knobs: values() } });
  byId("knobs").hidden = false;
  for (const [name, value] of Object.entries(knobs)) {
    byId("knobs").append(make("label", {}, name.replace("_", " "), make("input", { type: "range", min: -1, max: 1, step: 0.05, name, value, onchange })));
  }
}

let blinked = null;

export function draw() {
  const { gauges, aligning, readings, blink } = state.live;
  byId("align-toggle").textContent = aligning ? "Stop" : "Start aligning";
  show(byId("gauges"), [gauges, aligning], () => gauges.map((each) => gauge(each, aligning)));
  byId("blink").hidden = !blink;
  if (blink && blinked !== readings) byId("blink").querySelectorAll("img").forEach((image, arm) => (image.src = url("/blink", { arm, readings })));
  blinked = readings;
  if (state.stored.settings.knobs && byId("knobs").hidden) showKnobs(state.stored.settings.knobs);
}

export const keys = { " ": toggle };
export const leave = () => state.live?.aligning && toggle();
export const subject = () => "scene";
byId("align-toggle").onclick = toggle;
