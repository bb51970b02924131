import { shotCard } from "./cards.js";
import { byId, listOf, show } from "./dom.js";
import { showPreview } from "./preview.js";
import { isBusy, lastShot, post, retake, state, toggleRejected } from "./server.js";

const [nameField, tagsField] = [byId("name"), byId("tags")];
const lastScene = () => lastShot((shot) => shot.kind === "scene");
let sent = null;

function shoot() {
  if (isBusy()) return;
  sent = { typed: nameField.value, landed: state.live.scenes_landed };
  post("/shoot", { kind: "scene", name: nameField.value.trim(), tags: listOf(tagsField.value) });
  if (document.activeElement === nameField) nameField.select(); // so that the next name replaces it
}

// A name goes only once its shot has landed, so a refused shot keeps it.
function clearUsedName() {
  if (!sent || isBusy()) return;
  if (state.live.scenes_landed > sent.landed && nameField.value === sent.typed) nameField.value = "";
  sent = null;
}

export function draw() {
  const { buildable, target_pairs } = state.stored;
  const last = lastScene();
  const tags = listOf(tagsField.value);
  clearUsedName();
  show(byId("last"), last, () => last && shotCard(last, { judged: true }));
  showPreview(byId("latest-preview"), last);
  byId("count").firstChild.textContent = `${buildable} of ${target_pairs}`;
  Object.assign(byId("count").lastChild, { max: target_pairs, value: buildable });
  byId("reject").firstChild.textContent = last?.rejected ? "Restore" : "Reject";
  byId("tagging").hidden = !tags.length;
  byId("tagging").firstChild.textContent = `Every new scene is tagged: ${tags.join(" · ")}`;
}

export const keys = {
  " ": shoot,
  r: () => retake(lastScene()),
  x: () => toggleRejected(lastScene()),
  n: () => nameField.focus(),
  t: () => tagsField.focus(),
};
export const typingKeys = { enter: shoot };
export const subject = () => "scene";
byId("shoot").onclick = shoot;
byId("retake").onclick = keys.r;
byId("reject").onclick = keys.x;
byId("tagging").lastChild.onclick = () => (tagsField.value = "");
