"""The light that falls on each sensor, and the true pictures behind it."""

from dataclasses import replace

import cv2
import numpy as np

from lfrig.decode.arrays import Array
from lfrig.decode.kernels import in_bands, inlined, kernel
from lfrig.rig.simulator.model import Arm, RigModel, sensor_to_field
from lfrig.sr.scenes.render import Renderer, disc_points
from lfrig.sr.scenes.shapes import Scene

ANGLES = 5  # views across the pupil; parallax between them is a fraction of a pixel, so the rest are blended
LF_RAYS, HR_RAYS = 6, 8  # per pitch
HR_BLUR = 0.055  # diffraction, as a sigma in pitches: it leaves detail to about 7x the views' resolution
BARREL = 1.3  # the barrel's outline is wider than the pupil that it cuts

_sensor_to_field = inlined(sensor_to_field)


def true_view(rig: RigModel, scene: Scene, steps: tuple[float, float], points: Array, scale: int = 1) -> Array:
    """(h, w, 3): the ideal view at (u, v) `steps`, at field points (h, w, 2) that are 1/scale apart."""
    return _sample(rig, _rendered(Renderer(scene, rig.lens, HR_RAYS), np.array([steps]), 1 / scale), points)


def true_disparity(rig: RigModel, scene: Scene, points: Array) -> Array:
    """(h, w): the central view's disparity at field points, in pitches per view step."""
    depth = Renderer(scene, rig.lens, HR_RAYS).render(np.zeros((1, 2)))[1]
    return rig.lens.disparity(_sample(rig, depth, points, cv2.INTER_NEAREST))


def lf_light(rig: RigModel, scene: Scene) -> Array:
    """(H, W): the Bayer mosaic of the lf arm, 1 being a white surface on the axis."""
    reach = int(2 * rig.lit_half.max())
    rows = int(rig.lit_half[1] / rig.array_basis[1, 1]) + 2
    index = np.stack(np.meshgrid(np.arange(-reach, reach + 1), np.arange(-rows, rows + 1)), -1)
    lenslets = index @ rig.array_basis.T
    lit = (np.abs(lenslets) <= rig.lit_half).all(-1, keepdims=True)

    # A microlens averages the main lens's image over its own aperture.
    renderer, span = Renderer(scene, rig.lens, LF_RAYS), rig.pupil_radius_steps + 1
    aperture = _microlens(rig)
    views = np.empty((*lit.shape[:2], ANGLES, ANGLES, 3), np.float32)
    for v, u in np.ndindex(ANGLES, ANGLES):
        steps = (np.array([[u, v]]) / (ANGLES - 1) * 2 - 1) * span
        views[:, :, v, u] = (
            _sample(rig, cv2.filter2D(_rendered(renderer, steps, 0), -1, aperture), lenslets) @ rig.lf.colour.T * lit
        )

    light = np.empty(rig.lf.file_size[::-1], np.float32)
    radius = rig.pupil_radius_steps
    barrel_shift = (BARREL - 1 + 2 * rig.cats_eye) * radius / np.hypot(*rig.lit_half) * (rig.cats_eye > 0)
    pupil = (radius, span, rig.diffraction_px, float(barrel_shift), rig.lf.px_per_pitch)
    in_bands(_lenslet_rows, len(light), 64, rig.lf.mount, _sites(rig.lf), rig.array_basis, pupil, views, light)
    return light


def hr_light(rig: RigModel, scene: Scene) -> Array:
    """(H, W): the Bayer mosaic of the hr arm, whose picture is the mean of the views inside its stop."""
    steps = disc_points(max(int(24 * rig.hr_stop), 2)) * rig.pupil_radius_steps * rig.hr_stop + rig.hr_stop_steps
    farther = 1 + rig.hr_defocus_mm / rig.focus_mm
    lens = replace(rig.lens, focus_mm=rig.focus_mm * farther, pixel_mm=rig.lens.pixel_mm * farther)
    image = _rendered(Renderer(scene, lens, HR_RAYS), steps, 0)
    image = cv2.transform(cv2.GaussianBlur(image, (0, 0), HR_BLUR * HR_RAYS), rig.hr.colour)
    light = np.empty(rig.hr.file_size[::-1], np.float32)
    in_bands(_image_rows, len(light), 64, rig.hr.mount, _sites(rig.hr), image, light)
    return light


def _microlens(rig: RigModel) -> Array:
    """One microlens's aperture on the grid of rays: the square or hexagon that tiles the array."""
    a, b = rig.array_basis.T
    fine = (np.indices((9 * 16, 9 * 16)).T + 0.5 - 4.5 * 16) / 16 / LF_RAYS
    inside = (np.abs(fine @ np.array([a, b, b - a] if rig.hexagonal else [a, b]).T) <= 0.5).all(-1)
    return np.asarray(inside.reshape(9, 16, 9, 16).sum((1, 3)) / inside.sum())


def _rendered(renderer: Renderer, steps: Array, aperture: float) -> Array:
    """The mean of the views, averaged over a square `aperture` pitches wide."""
    image = renderer.render(steps if renderer.scene.shapes else steps[:1])[0]
    width = aperture * renderer.scale
    if width <= 1:
        return image
    taps = np.clip(width / 2 + 0.5 - np.abs(np.arange(-np.ceil(width / 2), np.ceil(width / 2) + 1)), 0, 1) / width
    return np.asarray(cv2.sepFilter2D(image, -1, taps, taps))


def _sample(rig: RigModel, image: Array, points: Array, method: int = cv2.INTER_LINEAR) -> Array:
    where = points * (len(image) / rig.lens.height) + (np.array(image.shape[1::-1]) - 1) / 2
    return np.asarray(cv2.remap(image, where.astype(np.float32), None, method, borderMode=cv2.BORDER_REPLICATE))


def _sites(arm: Arm) -> Array:
    return np.array(["RGB".index(colour) for colour in arm.pattern]).reshape(2, 2)


@inlined
def _edge(inside_px: float, sigma_px: float) -> float:
    """A blurred step: a smoothstep whose slope has this standard deviation."""
    t = min(max(inside_px / (4.47 * sigma_px) + 0.5, 0.0), 1.0)
    return t * t * (3 - 2 * t)


@kernel
def _lenslet_rows(
    start: int,
    stop: int,
    mount: tuple[float, ...],
    sites: Array,
    basis: Array,
    pupil: tuple[float, float, float, float, float],
    views: Array,
    light: Array,
) -> None:
    radius, span, sigma, barrel_shift, pitch_px = pupil
    rows, columns = views.shape[0] // 2, views.shape[1] // 2
    for y in range(start, stop):
        for x in range(light.shape[1]):
            field_x, field_y = _sensor_to_field(x, y, mount)
            j = field_y / basis[1, 1]
            first_i, first_j = int(np.floor(field_x - j * basis[0, 1])), int(np.floor(j))
            total, c = 0.0, sites[y & 1, x & 1]
            for corner in range(4):  # micro-images can overlap
                i, j = first_i + (corner & 1), first_j + (corner >> 1)
                lens_x, lens_y = i + j * basis[0, 1], j * basis[1, 1]
                u, v = (field_x - lens_x) * pitch_px, (field_y - lens_y) * pitch_px
                if u * u + v * v > (radius + 2.24 * sigma) ** 2 or abs(i) > columns or abs(j) > rows:
                    continue
                passed = _edge(radius - np.sqrt(u * u + v * v), sigma)
                if barrel_shift:
                    off_x, off_y = u + lens_x * barrel_shift, v + lens_y * barrel_shift
                    passed *= _edge(BARREL * radius - np.sqrt(off_x * off_x + off_y * off_y), sigma)
                a = min(max((u / span + 1) / 2 * (ANGLES - 1), 0.0), ANGLES - 1.001)
                b = min(max((v / span + 1) / 2 * (ANGLES - 1), 0.0), ANGLES - 1.001)
                row, column, m, n = int(j + rows), i + columns, int(b), int(a)
                a, b = a - n, b - m
                upper = views[row, column, m, n, c] * (1 - a) + views[row, column, m, n + 1, c] * a
                lower = views[row, column, m + 1, n, c] * (1 - a) + views[row, column, m + 1, n + 1, c] * a
                total += passed * (upper * (1 - b) + lower * b)
            light[y, x] = total


@kernel
def _image_rows(start: int, stop: int, mount: tuple[float, ...], sites: Array, image: Array, light: Array) -> None:
    height, width, _ = image.shape
    for y in range(start, stop):
        for x in range(light.shape[1]):
            field_x, field_y = _sensor_to_field(x, y, mount)
            a = min(max(field_x * HR_RAYS + (width - 1) / 2, 0.0), width - 1.001)
            b = min(max(field_y * HR_RAYS + (height - 1) / 2, 0.0), height - 1.001)
            m, n, c = int(b), int(a), sites[y & 1, x & 1]
            a, b = a - n, b - m
            upper = image[m, n, c] * (1 - a) + image[m, n + 1, c] * a
            light[y, x] = upper * (1 - b) + (image[m + 1, n, c] * (1 - a) + image[m + 1, n + 1, c] * a) * b
