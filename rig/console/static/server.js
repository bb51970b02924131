// What the page knows of the server. `live` is null while there is no contact, so nothing stale can show as good.
import { address, url } from "./dom.js";

const POLL_MS = 100;
const PATIENCE_MS = 20_000;
const STOPPED = "There is no contact with the console. This page carries on by itself once it is back.";

export const state = { live: null, stored: null, trouble: null, refused: null };
const posts = { begun: 0, ended: 0 };
let accountedFor = 0;

// From a request until the page has seen what came of it, what the page shows is not what a key would act on.
export const isBusy = () => !state.live || state.live.busy || accountedFor < posts.begun;
export const lastShot = (wanted) => state.stored.shots.findLast(wanted);

async function request(path, options) {
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
  if (!response) throw new Error(STOPPED);
  const body = await response.json().catch(() => ({}));
  if (response.ok) return body;
  throw new Error(typeof body.detail === "string" ? body.detail : "The console could not do that. Its terminal says why.");
}

export async function post(path, body = {}) {
  posts.begun++;
  try {
    await request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
    state.refused = null;
  } catch (error) {
    state.refused = error.message;
  }
  posts.ended++;
}

export const whenFree = (path, body) => isBusy() || post(path, body);
export const retake = (shot) => shot && whenFree("/retake", { name: shot.name });
export const toggleRejected = (shot) => shot && whenFree("/reject", { name: shot.name, rejected: !shot.rejected });

async function refresh() {
  const ended = posts.ended;
  const live = await request(url("/live", { watching: address.tab === "align" && !document.hidden }));
  if (live.revision !== state.live?.revision) state.stored = await request("/stored");
  Object.assign(state, { live, trouble: null });
  accountedFor = ended;
}

export async function poll(draw) {
  await refresh().catch((error) => Object.assign(state, { live: null, trouble: error.message }));
  setTimeout(poll, state.live ? POLL_MS : 10 * POLL_MS, draw);
  draw();
}
