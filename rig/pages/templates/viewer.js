const byId = (id) => document.getElementById(id);
const { side, width, height, ...sources } = JSON.parse(byId("data").textContent);
const depth = new DepthMap(sources.depth, width);
const LOUPE_PX = Math.round(width / 8);
const EPI_PX = 20; // of a view's own pixels: parallax is small, so a slope shows only close up
const reach = (side - 1) / 2;
const state = { u: 0, v: 0, x: width >> 1, y: height >> 1, refocus: false, orbit: false, depth: false };

async function load(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}
const loadAll = (urls) => Promise.all(urls.map(load));
const [bicubic, result, [hr], ...strips] = await Promise.all([sources.bicubic, sources.result, [sources.hr], ...sources.strips].map(loadAll));
const layers = { before: new OffscreenCanvas(width, height), result: new OffscreenCanvas(width, height) };
const depthLayer = await depth.picture();
let refocused = {};

function sized(id, across, down) {
  return Object.assign(byId(id), { width: across, height: down }).getContext("2d");
}

// One viewpoint blends the four views round it. Refocusing adds all of them, shifted to meet at one depth.
function compose(context, views) {
  const shift = state.refocus ? depth.at(state.x, state.y) : 0;
  let total = 0;
  views.forEach((image, k) => {
    const u = (k % side) - reach;
    const v = Math.floor(k / side) - reach;
    const near = Math.max(1 - Math.abs(u - state.u), 0) * Math.max(1 - Math.abs(v - state.v), 0);
    const weight = state.refocus ? 1 : near;
    if (!weight) return;
    total += weight;
    context.globalAlpha = weight / total;
    context.drawImage(image, shift * u, shift * v);
  });
  context.globalAlpha = 1;
}

function composeResult(context) {
  if (!state.refocus) return compose(context, result);
  const [focus, aperture] = [depth.at(state.x, state.y), Number(byId("aperture").value)];
  if (refocused.focus !== focus || refocused.aperture !== aperture) {
    context.drawImage(result[result.length >> 1], 0, 0);
    refocused = { focus, aperture, picture: depth.refocused(context.getImageData(0, 0, width, height), focus, aperture) };
  }
  context.putImageData(refocused.picture, 0, 0);
}

// A strip holds its views one below the other.
function drawEpis([row, column], number) {
  const [x, y] = [state.x, state.y].map((place) => Math.floor(place * depth.shrink));
  const left = clamp(x - EPI_PX / 2, 0, depth.width - EPI_PX);
  const top = clamp(y - EPI_PX / 2, 0, depth.height - EPI_PX);
  const count = row.height / depth.height;
  const across = sized(`across-${number}`, EPI_PX, count);
  const down = sized(`down-${number}`, EPI_PX, count);
  down.setTransform(0, 1, 1, 0, 0, 0);
  for (let k = 0; k < count; k++) {
    across.drawImage(row, left, k * depth.height + y, EPI_PX, 1, 0, k, EPI_PX, 1);
    down.drawImage(column, x, k * depth.height + top, 1, EPI_PX, k, 0, 1, EPI_PX);
  }
}

function draw() {
  const before = layers.before.getContext("2d");
  if (byId("before").value === "hr") before.drawImage(hr, 0, 0);
  else compose(before, bicubic);
  composeResult(layers.result.getContext("2d"));

  const left = clamp(state.x - (LOUPE_PX >> 1), 0, width - LOUPE_PX);
  const top = clamp(state.y - (LOUPE_PX >> 1), 0, height - LOUPE_PX);
  for (const [name, layer] of Object.entries(layers)) sized(`loupe-${name}`, LOUPE_PX, LOUPE_PX).drawImage(layer, -left, -top);
  strips.forEach(drawEpis);

  const zoom = Math.max(Math.ceil((byId("view").clientWidth * devicePixelRatio) / width), 1);
  const context = sized("view", width * zoom, height * zoom);
  const split = byId("wipe").value * width;
  context.scale(zoom, zoom);
  context.imageSmoothingQuality = "high";
  context.drawImage(layers.result, 0, 0);
  if (split > 0) context.drawImage(layers.before, 0, 0, split, height, 0, 0, split, height);
  if (state.depth) context.drawImage(depthLayer, 0, 0, width, height);
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 / zoom });
  context.strokeRect(split, -1, 0, height + 2);
  context.strokeRect(left, top, LOUPE_PX, LOUPE_PX);
  describe();
}

function describe() {
  const here = depth.inWords(depth.at(state.x, state.y));
  byId("state").textContent = state.refocus ? `Focused at ${here}.` : `View ${state.u.toFixed(1)}, ${state.v.toFixed(1)}. The mark is at ${here}.`;
  byId("before-name").textContent = byId("before").selectedOptions[0].textContent;
  byId("aperture-label").hidden = !state.refocus;
  byId("scale").hidden = !state.depth;
  for (const end of ["near", "far"]) byId(end).textContent = depth.inWords(depth[end]);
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
  event.stopPropagation(); // in the console these keys otherwise go from scene to scene
  moveTo(state.u + step[0] / 2, state.v + step[1] / 2);
};
byId("wipe").oninput = byId("before").onchange = byId("aperture").onchange = onresize = draw;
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
