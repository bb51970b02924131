import * as align from "./align.js";
import * as calibrate from "./calibrate.js";
import * as capture from "./capture.js";
import { address, byId } from "./dom.js";
import * as header from "./header.js";
import * as review from "./review.js";
import { isBusy, poll, state, whenFree } from "./server.js";
import * as settings from "./settings.js";

const PAGES = { align, calibrate, capture, review };
const undo = () => state.live?.undo && whenFree("/undo");
let shownPage = null;

function draw() {
  if (state.stored && !(address.tab in PAGES)) history.replaceState(null, "", `#${state.stored.next.page}`);
  const page = PAGES[address.tab];
  if (page !== shownPage) shownPage?.leave?.();
  shownPage = page;
  for (const section of document.querySelectorAll("section")) section.hidden = section.dataset.tab !== address.tab;
  for (const link of document.querySelectorAll("nav a")) link.classList.toggle("open", link.hash === `#${address.tab}`);
  for (const button of document.querySelectorAll("[data-needs-cameras]")) button.disabled = isBusy();
  document.body.classList.toggle("cut-off", !state.live);
  byId("exposure").hidden = !page?.subject;
  header.draw();
  if (!state.live) return;
  settings.draw();
  page.draw();
}

// While a field has the focus, letters are only ever text.
window.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !state.live) return;
  const { target } = event;
  const typing = target.tagName === "SELECT" || (target.tagName === "INPUT" && !["range", "checkbox"].includes(target.type));
  const page = PAGES[address.tab];
  const keys = typing ? { escape: () => target.blur(), ...(target.closest("section") && page.typingKeys) } : { u: undo, ...page.keys };
  const key = event.key.toLowerCase();
  const action = target.type === "range" && key.startsWith("arrow") ? null : keys[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
};

// A button or a list that kept the focus would take the next space for itself.
document.addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
byId("exposure").addEventListener("change", ({ target }) => target.blur());
window.onhashchange = draw;
byId("undo").onclick = undo;
byId("meter").onclick = () => whenFree("/meter", { kind: PAGES[address.tab].subject() });
poll(draw);
