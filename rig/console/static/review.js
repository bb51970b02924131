import { isSound, shotCard } from "./cards.js";
import { address, byId, listOf, make, show, url } from "./dom.js";
import { showPreview } from "./preview.js";
import { isBusy, post, state, toggleRejected, whenFree } from "./server.js";

const FLAGS = {
  "in the dataset": (shot) => shot.standing?.state === "built",
  "to be built": (shot) => shot.standing?.state === "waiting",
  "left out": (shot) => shot.standing?.state === "out",
  "with a warning": (shot) => !shot.rejected && !isSound(shot),
  rejected: (shot) => shot.rejected,
};
const filters = byId("filters").elements;
const labels = byId("labels").elements;
// A shot is known by its number, which outlasts a new name.
const opened = () => state.stored.shots.find((shot) => String(shot.number) === address.query.shot);
const open = (shot) => (location.hash = address.with({ shot: shot && String(shot.number) }));

function matching() {
  const { search = "", kind, tag, split, flag } = address.query;
  const words = search.toLowerCase().split(/\s+/);
  return state.stored.shots.toReversed().filter((shot) => {
    const text = [shot.name, shot.note, ...shot.tags].join("\n").toLowerCase();
    const chosen = [!kind || shot.kind === kind, !tag || shot.tags.includes(tag), !split || shot.split === split, FLAGS[flag]?.(shot) ?? true];
    return chosen.every(Boolean) && words.every((word) => text.includes(word));
  });
}

// From a scene the arrows go to the next scene, past any calibration shots.
function step(way) {
  const here = opened();
  const among = new Set(matching());
  const shots = state.stored.shots.toReversed().filter((shot) => shot === here || (among.has(shot) && (shot.kind === "scene") === (here?.kind === "scene")));
  const next = here && shots[shots.indexOf(here) + way];
  if (next) open(next);
}

function showFilters() {
  const { shots } = state.stored;
  const all = (values) => [...new Set(values)].filter(Boolean).sort();
  const offered = {
    kind: all(shots.map((shot) => shot.kind)),
    tag: all([...shots.flatMap((shot) => shot.tags), address.query.tag]),
    split: ["train", "validation", "test"],
    flag: Object.keys(FLAGS),
  };
  for (const [name, values] of Object.entries(offered)) {
    show(filters[name], values, () => [new Option(`any ${name}`, ""), ...values.map((value) => new Option(value, value))]);
  }
  for (const field of filters) if (field !== document.activeElement) field.value = address.query[field.name] ?? "";
}

function showOverview() {
  const { dataset, shots } = state.stored;
  const shown = matching();
  showFilters();
  Object.assign(byId("dataset"), { className: dataset.due ? "turn" : "", textContent: dataset.text });
  byId("contact-sheet").hidden = !dataset.exists;
  byId("shown").textContent = `${shown.length} of ${shots.length}`;
  show(byId("gallery"), [location.hash, shown], () => shown.map((shot) => make("a", { href: address.with({ shot: String(shot.number) }) }, shotCard(shot))));
  const plot = url("/drift", { revision: state.live.revision });
  if (byId("drift").open && byId("drift").lastChild.getAttribute("src") !== plot) byId("drift").lastChild.src = plot;
}

const labelsOf = (shot) => ({ name: shot.name, tags: shot.tags.join(", "), note: shot.note, kind: shot.kind, split: shot.split ?? "" });
let filledFrom = null;

function showOpened(shot) {
  show(byId("opened-card"), shot, () => shotCard(shot));
  const present = JSON.stringify([shot.number, labelsOf(shot)]);
  if (filledFrom !== present) for (const [name, value] of Object.entries(labelsOf(shot))) labels.namedItem(name).value = value;
  filledFrom = present;
  labels.split.parentElement.hidden = shot.kind !== "scene";
  byId("reject-opened").textContent = shot.rejected ? "Restore" : "Reject";
  byId("bind").hidden = !shot.in_doubt;
}

// Only what was changed is sent. A shot that is not what it was called is confirmed by saving its kind as it is.
function save(event) {
  event.preventDefault();
  const shot = opened();
  if (isBusy()) return;
  const typed = Object.keys(labelsOf(shot)).map((name) => [name, labels.namedItem(name).value]);
  const changes = Object.fromEntries(typed.filter(([name, value]) => value !== labelsOf(shot)[name] || (name === "kind" && shot.kind_in_doubt)));
  post("/edit", { name: shot.name, labels: { ...changes, tags: "tags" in changes ? listOf(changes.tags) : null } });
}

export function draw() {
  const shot = opened();
  byId("overview").hidden = Boolean(shot);
  byId("opened").hidden = !shot;
  showPreview(byId("chosen-preview"), shot);
  if (shot) showOpened(shot);
  else showOverview();
}

export const keys = { arrowleft: () => step(-1), arrowright: () => step(1), escape: () => open(null), "/": () => filters.search.focus() };
byId("filters").onsubmit = (event) => event.preventDefault();
byId("filters").oninput = ({ target }) => location.replace(address.with({ [target.name]: target.value }));
byId("labels").onsubmit = save;
byId("close").onclick = keys.escape;
byId("newer").onclick = keys.arrowleft;
byId("older").onclick = keys.arrowright;
byId("reject-opened").onclick = () => toggleRejected(opened());
byId("bind").onclick = () => whenFree("/bind", { name: opened().name });
byId("build").onclick = () => post("/build");
