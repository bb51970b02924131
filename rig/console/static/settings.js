// These write to rig.toml, and follow it when it is edited.
import { byId, make, show } from "./dom.js";
import { post, state, whenFree } from "./server.js";

function choice(arm, name, label) {
  const { arms, choices } = state.stored.settings;
  const present = String(arms[arm][name]);
  const options = [...new Set([...choices[name].map(String), present])].map((value) => new Option(label(value), value, false, value === present));
  const onchange = ({ target }) => post("/settings", { [arm]: { [name]: target.value } });
  return make("select", { id: `${arm}-${name}`, ariaLabel: `${arm} ${name}`, onchange }, ...options);
}

const exposures = make("span", { className: "bar" });
let shown = null;

export function draw() {
  const { settings } = state.stored;
  show(exposures, settings.arms, () =>
    Object.keys(settings.arms).flatMap((arm) => [arm, choice(arm, "shutter", (time) => `${time} s`), choice(arm, "iso", (iso) => `ISO ${iso}`)]),
  );
  if (shown === settings) return;
  shown = settings;
  byId("live-view").checked = settings.live_view;
  byId("to-card").checked = settings.target === "card";
  byId("method").value = settings.method;
}

byId("exposure").prepend(exposures);
byId("live-view").onchange = ({ target }) => post("/settings", { capture: { live_view: target.checked } });
byId("to-card").onchange = ({ target }) => post("/settings", { capture: { target: target.checked ? "card" : "ram" } });
byId("method").onchange = ({ target }) => post("/settings", { chart: { method: target.value } });
byId("find-arms").onclick = () => whenFree("/arms");
