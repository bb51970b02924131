const byId = (id) => document.getElementById(id);
const STEPS = [
  { kind: "dark", wanted: 1, how: "Cap the objective." },
  { kind: "white", wanted: 1, how: "Fill the field with an evenly lit white target." },
  { kind: "chart", wanted: 1, how: "Hold the SpyderCheckr back until all of it shows." },
  { kind: "board", wanted: 10, how: "A new place, tilt and distance each time; 3 at least." },
];
let live = {};
let stored = { shots: [], taken: {} };
let chosen = null;
let refused = null;

// Users' text only ever becomes text nodes.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}
const url = (path, query) => `${path}?${new URLSearchParams(query)}`;
const tab = () => location.hash.slice(1) || (stored.calibration ? "capture" : "calibrate");
const lastOf = (wanted) => stored.shots.findLast((shot) => wanted(shot.kind));
const lastScene = () => lastOf((kind) => kind === "scene");
const taken = (kind) => stored.taken[kind] ?? 0;
const nextStep = () => STEPS.find((step) => taken(step.kind) < step.wanted) ?? STEPS.at(-1);

async function post(path, body = {}) {
  const response = await fetch(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  refused = response.ok ? null : String((await response.json()).detail);
  document.activeElement.blur(); // or space would press that button again
}

function shoot(kind) {
  if (live.shooting) return;
  const scene = kind === "scene";
  const tags = scene ? byId("tags").value.split(",").map((tag) => tag.trim()).filter(Boolean) : [];
  post("/shoot", { kind, name: scene ? byId("name").value.trim() : "", tags });
  if (scene) byId("name").value = "";
}
const retake = () => lastScene() && !live.shooting && post("/retake", { name: lastScene().name });
const reject = (shot) => shot && post("/reject", { name: shot.name, rejected: !shot.rejected });

function shotCard(shot, ...extras) {
  const picture = make("img", { loading: "lazy", alt: "" });
  if (shot.review) picture.src = url("/thumbnail", { name: shot.name });
  return make(
    "div",
    { className: `shot ${shot.rejected ? "rejected" : ""}` },
    picture,
    ...extras.slice(0, 1),
    make("h2", {}, shot.name),
    shot.tags.length > 0 && make("p", { className: "faint" }, shot.tags.join(" · ")),
    ...shot.flags.map((flag) => make("p", { className: "poor" }, flag)),
    ...extras.slice(1),
  );
}

function judgedCard(shot) {
  if (!shot) return "";
  const arms = Object.entries(shot.review?.histograms ?? {}).map(([arm, counts]) =>
    make(
      "figure",
      {},
      make("div", { className: "histogram" }, ...counts.map((count) => make("i", { style: `height: ${count}%` }))),
      make("figcaption", {}, `${arm}: ${(100 * shot.review.clipped[arm]).toFixed(1)}% clipped`),
    ),
  );
  const verdict = !shot.flags.length && make("p", { className: "good" }, "Good");
  return shotCard(shot, make("div", { className: "arms" }, ...arms), verdict, shot.review?.hint && make("p", {}, shot.review.hint));
}

function galleryCard(shot) {
  const look = () => {
    chosen = shot.name;
    post("/preview", { name: shot.name });
    scrollTo(0, 0);
  };
  return shotCard(
    shot,
    null,
    shot.kind === "scene" && make("button", { onclick: look }, "Look"),
    make("button", { onclick: () => reject(shot) }, shot.rejected ? "Restore" : "Reject"),
  );
}

function showTab() {
  for (const section of document.querySelectorAll("section")) section.classList.toggle("open", section.dataset.tab === tab());
  for (const link of document.querySelectorAll("nav a")) link.classList.toggle("open", link.hash === `#${tab()}`);
  byId("gallery").replaceChildren(...(tab() === "review" ? stored.shots.toReversed().map(galleryCard) : []));
  showDrift();
}

function showDrift() {
  if (tab() === "review" && byId("drift").open) byId("drift").lastChild.src = url("/drift", { n: live.revision });
}

function showStored() {
  byId("steps").replaceChildren(
    ...STEPS.map((step) =>
      make(
        "button",
        { className: `${taken(step.kind) >= step.wanted ? "ok" : ""} ${step === nextStep() ? "next" : ""}`, onclick: () => shoot(step.kind) },
        make("b", {}, `${step.kind} ${taken(step.kind)}/${step.wanted}`),
        make("span", { className: "faint" }, step.how),
      ),
    ),
  );
  byId("judged").replaceChildren(judgedCard(lastOf((kind) => kind !== "scene")));
  byId("verdicts").replaceChildren(
    ...stored.verdicts.map((v) =>
      make(
        "tr",
        {},
        make("td", { className: v.passed ? "good" : "poor" }, v.passed ? "ok" : "poor"),
        make("td", {}, v.name, !v.passed && make("div", { className: "faint" }, v.remedy)),
        make("td", {}, `${Number(v.value.toPrecision(2))} ${v.unit}`),
      ),
    ),
  );
  Object.assign(byId("report"), { hidden: !stored.calibration, href: url("/report", { id: stored.calibration }) });
  byId("last").replaceChildren(judgedCard(lastScene()));
  byId("count").firstChild.textContent = `${stored.counts.scene ?? 0} of ${stored.target_pairs}`;
  Object.assign(byId("count").lastChild, { max: stored.target_pairs, value: stored.counts.scene ?? 0 });
  byId("dataset").textContent = [`${stored.dataset_pairs} pairs built${stored.dataset_out_of_date ? ", out of date" : ""}`, ...stored.bumps].join(" · ");
  if (stored.knobs && byId("knobs").hidden) showKnobs();
  showTab();
}

function showKnobs() {
  const onchange = () => post("/knobs", Object.fromEntries([...byId("knobs").elements].map((knob) => [knob.name, Number(knob.value)])));
  byId("knobs").hidden = false;
  for (const [name, value] of Object.entries(stored.knobs)) {
    byId("knobs").append(make("label", {}, name.replace("_", " "), make("input", { type: "range", min: -1, max: 1, step: 0.05, name, value, onchange })));
  }
}

function showReadings() {
  const figure = (value) => (value === null ? "–" : value.toFixed(2));
  byId("gauges").replaceChildren(
    ...live.gauges.map((g) =>
      make(
        "div",
        { className: `gauge ${g.good ? "ok" : ""}` },
        make("div", {}, g.name),
        make("b", {}, figure(g.value)),
        make("span", { className: "faint" }, g.unit, make("br"), `best ${figure(g.best)}`),
        make("p", {}, g.advice || "good"),
      ),
    ),
  );
  byId("blink").hidden = !live.blink;
  if (live.blink) byId("blink").querySelectorAll("img").forEach((image, arm) => (image.src = url("/blink", { arm, n: live.readings })));
}

function showPreview(frame, name) {
  const source = name && name === live.previewed && url("/preview", { name });
  if (source && frame.getAttribute("src") !== source) Object.assign(frame, { src: source, hidden: false });
}

function showLive() {
  const battery = ([arm, body]) => make("span", { className: ["Low", "25%"].includes(body.battery) ? "poor" : "good" }, `${arm} ${body.battery}`);
  byId("bodies").replaceChildren(...(live.camera_fault ? [make("span", { className: "poor" }, "Cameras offline")] : Object.entries(live.bodies).map(battery)));
  const fault = refused ?? (live.message?.bad ? live.message.text : live.camera_fault);
  const jobs = live.jobs.flatMap((job) => [job.label, make("progress", job.total ? { max: job.total, value: job.done } : {})]);
  byId("banner").className = fault ? "poor" : "";
  byId("banner").replaceChildren(...(fault ? [fault] : jobs.length ? jobs : [live.message?.text ?? ""]));
  byId("align-toggle").textContent = live.aligning ? "Stop" : "Start aligning";
  for (const id of ["shoot", "retake", "run-calibration"]) byId(id).disabled = live.shooting;
  showPreview(byId("latest-preview"), lastScene()?.name);
  showPreview(byId("chosen-preview"), chosen);
}

async function poll() {
  try {
    const before = live;
    live = await (await fetch("/live")).json();
    if (live.revision !== before.revision) {
      stored = await (await fetch("/stored")).json();
      location.hash ||= tab();
      showStored();
    }
    if (live.readings !== before.readings) showReadings();
    showLive();
  } catch {
    live = {};
    Object.assign(byId("banner"), { className: "poor", textContent: "The console has stopped. Start `rig console` again." });
  }
  setTimeout(poll, 100);
}

function onKey(event) {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target.tagName === "INPUT" && event.target.type === "text";
  const keys = {
    capture: typing ? { enter: () => shoot("scene") } : { " ": () => shoot("scene"), r: retake, x: () => reject(lastScene()) },
    calibrate: { " ": () => shoot(nextStep().kind) },
    align: { " ": () => post("/align", { on: !live.aligning }) },
  };
  const action = keys[tab()]?.[event.key.toLowerCase()];
  if (action) event.preventDefault();
  action?.();
}

onkeydown = onKey;
onhashchange = showTab;
byId("latest-preview").onload = (event) => (event.target.contentWindow.onkeydown = onKey);
byId("shoot").onclick = () => shoot("scene");
byId("retake").onclick = retake;
byId("reject").onclick = () => reject(lastScene());
byId("align-toggle").onclick = () => post("/align", { on: !live.aligning });
byId("run-calibration").onclick = () => post("/calibrate");
byId("drift").ontoggle = showDrift;
byId("build").onclick = () => post("/build");
poll();
