const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const { side, width, height, disparity, ...sources } = JSON.parse(byId("data").textContent);
const disparities = Int8Array.from(atob(disparity.bytes), (letter) => letter.charCodeAt(0));
const KINDS = ["bicubic", "result"];
const LOUPE_PX = Math.round(width / 8);
const reach = (side - 1) / 2;
const state = { u: 0, v: 0, x: width >> 1, y: height >> 1, refocus: false, orbit: false, depth: false };

async function load(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}
const views = {};
const layers = {};
for (const kind of KINDS) {
  views[kind] = await Promise.all(sources[kind].map(load));
  layers[kind] = new OffscreenCanvas(width, height);
}

function sized(id, across, down) {
  return Object.assign(byId(id), { width: across, height: down }).getContext("2d");
}

function focusDisparity() {
  const row = Math.floor((state.y / height) * disparity.height);
  return disparities[row * disparity.width + Math.floor((state.x / width) * disparity.width)] * disparity.unit;
}

// One viewpoint blends the four views round it. Refocusing adds all of them, shifted to meet at one depth.
function compose(kind) {
  const context = layers[kind].getContext("2d");
  const shift = state.refocus ? focusDisparity() : 0;
  let total = 0;
  views[kind].forEach((image, k) => {
    const u = (k % side) - reach;
    const v = Math.floor(k / side) - reach;
    const near = Math.max(1 - Math.abs(u - state.u), 0) * Math.max(1 - Math.abs(v - state.v), 0);
    const weight = state.refocus ? 1 : near;
    if (!weight) return;
    total += weight;
    context.globalAlpha = weight / total;
    context.drawImage(image, shift * u, shift * v);
  });
}

function depthPicture() {
  const sorted = disparities.toSorted();
  const [far, near] = [0.01, 0.99].map((share) => sorted[Math.floor(share * sorted.length)]);
  const picture = new ImageData(disparity.width, disparity.height);
  disparities.forEach((value, k) => {
    const t = clamp((value - far) / Math.max(near - far, 1), 0, 1);
    picture.data.set([40 + 215 * t, 30 + 200 * t, 120 - 70 * t, 255], 4 * k);
  });
  return createImageBitmap(picture);
}
const depthLayer = await depthPicture();

function drawDetails(kind, left, top) {
  sized(`loupe-${kind}`, LOUPE_PX, LOUPE_PX).drawImage(layers[kind], -left, -top);
  const across = sized(`across-${kind}`, LOUPE_PX, side);
  const down = sized(`down-${kind}`, LOUPE_PX, side);
  down.setTransform(0, 1, 1, 0, 0, 0);
  const row = Math.round(state.v + reach);
  const column = Math.round(state.u + reach);
  for (let k = 0; k < side; k++) {
    across.drawImage(views[kind][row * side + k], left, state.y, LOUPE_PX, 1, 0, k, LOUPE_PX, 1);
    down.drawImage(views[kind][k * side + column], state.x, top, 1, LOUPE_PX, k, 0, 1, LOUPE_PX);
  }
}

function draw() {
  const left = clamp(state.x - (LOUPE_PX >> 1), 0, width - LOUPE_PX);
  const top = clamp(state.y - (LOUPE_PX >> 1), 0, height - LOUPE_PX);
  for (const kind of KINDS) {
    compose(kind);
    drawDetails(kind, left, top);
  }
  const zoom = Math.max(Math.ceil((byId("view").clientWidth * devicePixelRatio) / width), 1);
  const context = sized("view", width * zoom, height * zoom);
  const split = byId("wipe").value * width;
  context.scale(zoom, zoom);
  context.imageSmoothingQuality = "high";
  context.drawImage(layers.result, 0, 0);
  context.drawImage(layers.bicubic, 0, 0, split, height, 0, 0, split, height);
  if (state.depth) context.drawImage(depthLayer, 0, 0, width, height);
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 / zoom });
  context.strokeRect(split, -1, 0, height + 2);
  context.strokeRect(left, top, LOUPE_PX, LOUPE_PX);
  byId("state").textContent = state.refocus
    ? `Focused at disparity ${focusDisparity().toFixed(2)}.`
    : `View ${state.u.toFixed(1)}, ${state.v.toFixed(1)}.`;
}

function moveTo(u, v) {
  Object.assign(state, { u: clamp(u, -reach, reach), v: clamp(v, -reach, reach) });
  draw();
}

function toggle(name, on) {
  state[name] = on;
  byId(name).setAttribute("aria-pressed", on);
}

function orbit(time) {
  if (!state.orbit) return;
  moveTo(reach * Math.cos(time / 250), reach * Math.sin(time / 250));
  requestAnimationFrame(orbit);
}

let press = null;
const canvas = byId("view");
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  press = { x: event.clientX, y: event.clientY, u: state.u, v: state.v, dragged: false };
};
canvas.onpointermove = (event) => {
  if (!press) return;
  const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
  press.dragged ||= Math.hypot(dx, dy) > 4;
  if (!press.dragged) return;
  toggle("orbit", false);
  toggle("refocus", false);
  moveTo(press.u - (dx / 70) * reach, press.v - (dy / 70) * reach); // near things follow the pointer
};
canvas.onpointerup = (event) => {
  if (press && !press.dragged) {
    state.x = clamp(Math.floor((event.offsetX / canvas.clientWidth) * width), 0, width - 1);
    state.y = clamp(Math.floor((event.offsetY / canvas.clientHeight) * height), 0, height - 1);
    draw();
  }
  press = null;
};
canvas.onkeydown = (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!step) return;
  event.preventDefault();
  moveTo(state.u + step[0] / 2, state.v + step[1] / 2);
};
byId("wipe").oninput = onresize = draw;
byId("orbit").onclick = () => {
  toggle("refocus", false);
  toggle("orbit", !state.orbit);
  requestAnimationFrame(orbit);
};
byId("depth").onclick = () => {
  toggle("depth", !state.depth);
  draw();
};
byId("refocus").onclick = () => {
  toggle("orbit", false);
  toggle("refocus", !state.refocus);
  draw();
};
draw();
