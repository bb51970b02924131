// What every page shows: the bodies, the next step, the jobs under way, and what has gone wrong.
import { address, byId, make, show, url } from "./dom.js";
import { post, state } from "./server.js";

const LOW = { Low: "is empty. Change it now.", "25%": "is at 25%. Have another ready." };

function showBodies() {
  const { bodies = {}, camera_fault } = state.live ?? {};
  const absent = !state.live ? "No contact" : camera_fault && "Cameras offline";
  const battery = ([arm, body]) => make("span", { className: body.battery in LOW ? "poor" : "good" }, `${arm} ${body.battery}`);
  show(byId("bodies"), [absent, bodies], () => (absent ? make("span", { className: "poor" }, absent) : Object.entries(bodies).map(battery)));
}

function showNext() {
  const next = state.live && state.stored.next;
  const elsewhere = next && next.page !== address.tab;
  show(byId("next"), [next, elsewhere], () =>
    next ? [make("b", {}, "Next: "), next.text, " ", elsewhere && make("a", { href: `#${next.page}` }, `Go to ${next.page}`)] : [],
  );
}

function showNotices() {
  const { bodies = {}, camera_fault, message } = state.live ?? {};
  const batteries = Object.entries(bodies).map(([arm, { battery }]) => battery in LOW && `The ${arm} camera's battery ${LOW[battery]}`);
  const standing = [state.trouble, camera_fault, ...batteries].filter(Boolean);
  const passing = state.refused && state.live ? { text: state.refused, bad: true } : message;
  show(byId("notices"), [standing, passing], () => [
    ...standing.map((text) => make("p", { className: "poor" }, text)),
    passing && make("p", { className: passing.bad ? "poor" : "" }, passing.text, " ", make("button", { onclick: () => post("/dismiss") }, "Dismiss")),
  ]);
}

export function draw() {
  const jobs = state.live?.jobs ?? [];
  showBodies();
  showNext();
  showNotices();
  show(byId("jobs"), jobs, () => jobs.flatMap((job) => [job.label, make("progress", job.total ? { max: job.total, value: job.done } : {})]));
  byId("undo").hidden = !state.live?.undo;
  byId("undo").firstChild.textContent = `Undo ${state.live?.undo}`;
  const id = state.stored?.calibration.id;
  for (const link of document.querySelectorAll("a.report")) Object.assign(link, { hidden: !id, href: url("/report", { id }) });
}
