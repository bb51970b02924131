const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const APERTURE_POINTS = 40;
const GOLDEN_ANGLE = 2.39996;
const GAMMA = 2.2;

// Disparities are in the picture's pixels for each step between its views.
class DepthMap {
  constructor(stored, pictureWidth) {
    Object.assign(this, stored, { shrink: stored.width / pictureWidth });
    const levels = Int8Array.from(atob(stored.bytes), (letter) => letter.charCodeAt(0));
    this.disparities = Float32Array.from(levels, (level) => level * stored.unit);
    const sorted = this.disparities.toSorted();
    [this.far, this.near] = [0.01, 0.99].map((share) => sorted[Math.floor(share * sorted.length)]);
  }

  at(x, y) {
    const row = clamp(Math.floor(y * this.shrink), 0, this.height - 1);
    return this.disparities[row * this.width + clamp(Math.floor(x * this.shrink), 0, this.width - 1)];
  }

  inWords(disparity) {
    if (!this.focusMm) return `disparity ${disparity.toFixed(2)}`;
    const perMm = disparity / this.disparityMm + 1 / this.focusMm;
    return perMm > 1e-4 ? `${Math.round(1 / perMm)} mm` : "over 10 m";
  }

  picture() {
    const picture = new ImageData(this.width, this.height);
    this.disparities.forEach((value, k) => {
      const t = clamp((value - this.far) / Math.max(this.near - this.far, this.unit), 0, 1);
      picture.data.set([40 + 215 * t, 30 + 200 * t, 120 - 70 * t, 255], 4 * k);
    });
    return createImageBitmap(picture);
  }

  // The sharp picture through a lens: the mean, in linear light, of its views across the aperture.
  refocused(sharp, focus, aperture) {
    const { width, height, data } = sharp;
    const linear = Float32Array.from({ length: 256 }, (_, level) => level ** GAMMA);
    const points = Array.from({ length: APERTURE_POINTS }, (_, n) => {
      const radius = aperture * this.pupilRadius * Math.sqrt((n + 0.5) / APERTURE_POINTS);
      return [radius * Math.cos(n * GOLDEN_ANGLE), radius * Math.sin(n * GOLDEN_ANGLE)];
    });
    const result = new ImageData(data.slice(), width, height);
    for (let y = 0.5; y < height; y++) {
      for (let x = 0.5; x < width; x++) {
        const own = this.at(x, y) - focus;
        let [red, green, blue] = [0, 0, 0];
        for (const [u, v] of points) {
          const shift = Math.max(own, this.at(x + own * u, y + own * v) - focus); // the nearer thing hides the farther
          const from = 4 * (clamp(Math.floor(y + shift * v), 0, height - 1) * width + clamp(Math.floor(x + shift * u), 0, width - 1));
          red += linear[data[from]];
          green += linear[data[from + 1]];
          blue += linear[data[from + 2]];
        }
        const to = 4 * (Math.floor(y) * width + Math.floor(x));
        [red, green, blue].forEach((sum, c) => (result.data[to + c] = (sum / APERTURE_POINTS) ** (1 / GAMMA)));
      }
    }
    return result;
  }
}
