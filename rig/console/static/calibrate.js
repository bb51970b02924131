import { shotCard } from "./cards.js";
import { byId, make, show } from "./dom.js";
import { lastShot, retake, state, toggleRejected, whenFree } from "./server.js";

const lastTarget = () => lastShot((shot) => shot.kind !== "scene");
const shoot = (kind) => whenFree("/shoot", { kind, name: "", tags: [] });
const calibrate = () => whenFree("/calibrate");
const rounded = (value) => Number(value.toPrecision(2));

function takeStep() {
  const { page, shoot: kind, press } = state.stored.next;
  if (page === "calibrate" && kind) shoot(kind);
  if (press === "calibrate") calibrate();
}

function stepButton({ kind, taken, wanted, how }) {
  const classes = [taken >= wanted && "ok", kind === state.stored.next.shoot && "next"];
  return make(
    "button",
    { className: classes.filter(Boolean).join(" "), onclick: () => shoot(kind) },
    make("b", {}, `${kind} ${taken}/${wanted}`),
    make("span", { className: "faint" }, how),
  );
}

function verdictRow({ name, value, limit, unit, passed, remedy }) {
  return make(
    "tr",
    {},
    make("td", { className: passed ? "good" : "poor" }, passed ? "ok" : "poor"),
    make("td", {}, name, !passed && make("div", { className: "faint" }, remedy)),
    make("td", {}, `${rounded(value)} ${unit}`),
    make("td", { className: "faint" }, `limit ${limit}`),
  );
}

export function draw() {
  const { calibration, next } = state.stored;
  const last = lastTarget();
  show(byId("steps"), [calibration.targets, next], () => calibration.targets.map(stepButton));
  show(byId("judged"), last, () => last && shotCard(last, { judged: true }));
  show(byId("verdicts"), calibration.verdicts, () => calibration.verdicts.map(verdictRow));
  show(byId("calibration-warnings"), calibration.warnings, () => calibration.warnings.map((text) => make("p", { className: "turn" }, text)));
  Object.assign(byId("overall"), { className: calibration.grade, textContent: calibration.sentence });
  byId("run-calibration").classList.toggle("main", next.press === "calibrate");
  byId("reject-target").firstChild.textContent = last?.rejected ? "Restore" : "Reject";
}

export const keys = { " ": takeStep, r: () => retake(lastTarget()), x: () => toggleRejected(lastTarget()) };
// A dark cannot be metered; the white that follows it can.
export const subject = () => (["chart", "board"].includes(state.stored.next.shoot) ? state.stored.next.shoot : "white");
byId("run-calibration").onclick = calibrate;
byId("retake-target").onclick = keys.r;
byId("reject-target").onclick = keys.x;
