"""Measure how well the optics are aligned, from one shot of any detailed subject and no calibration."""

from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np
from scipy.stats import theilslopes

from lfrig.calibration.field import lit_grid
from lfrig.calibration.lattice import find_lattice
from lfrig.calibration.sighting import INNER_STEPS, Sighting, green_views
from lfrig.calibration.smooth_fit import fit_smooth
from lfrig.calibration.tracking import guess_affine, track_coarse, track_fine
from lfrig.decode.arrays import Array
from lfrig.decode.errors import RigError
from lfrig.decode.frame import Frame, Response
from lfrig.decode.geometry import Lattice, apply_affine, fit_affine
from lfrig.decode.lenslet import LensletCamera
from lfrig.decode.lightfield import view_steps


@dataclass(frozen=True)
class Aim:
    """Directions are as seen in the lf camera's raw picture. What the shot cannot show is absent."""

    values: dict[str, float] = field(default_factory=dict)
    blink: tuple[Array, Array] | None = None
    """The central view, and what the hr arm sees about its own centre."""


def measure_aim(lf: Frame, hr: Frame) -> Aim:
    try:
        lattice = find_lattice(lf, cats_eye=False)
        grid = lit_grid(lattice)
    except RigError:
        return Aim()
    values = _array(lf, lattice)

    # With no white frame the views are merely shaded; near the pupil's centre they are good enough.
    camera = LensletCamera(_even(lf, lf.planes.shape), lattice, grid, np.eye(1))
    green = green_views(lf, camera, min(lattice.max_views, int(0.3 * values["fill"] * lattice.pitch_px) * 2 + 1))
    sighting = Sighting.of("", green, camera, hr, _even(hr, (len(hr.planes), 1, 1)))
    hr_from_view = guess_affine(sighting)
    if hr_from_view is None:
        return Aim(values)
    points, shifts = track_coarse(sighting, partial(apply_affine, hr_from_view))
    if (near := np.linalg.norm(shifts, axis=1) < 1).sum() >= 12:
        hr_from_view = hr_from_view @ fit_affine(points[near], (points + shifts)[near])

    view_from_hr = np.linalg.inv(hr_from_view)
    middle = apply_affine(np.linalg.inv(camera.sensor_from_view), (np.array(lf.size) - 1) / 2)
    offset = (apply_affine(view_from_hr, (np.array(hr.size) - 1) / 2) - middle) / (grid.width, grid.height)
    x, y = view_from_hr[:2, 0]
    values |= {
        "hr_x": 100 * offset[0],
        "hr_y": 100 * offset[1],
        "hr_rotation": (np.degrees(np.arctan2(y, x)) + 45) % 90 - 45,
    }
    if (apart := _focal_planes_apart(sighting, hr_from_view, values["fill"] * lattice.pitch_px)) is not None:
        values["hr_focus"] = apart

    # For the blink, the hr arm is only turned upright and scaled, so that its offset and roll show.
    upright = np.round(hr_from_view[:2, :2] / np.abs(hr_from_view[:2, :2]).max()) * np.sqrt(
        abs(np.linalg.det(hr_from_view))
    )
    seen = sighting.seen_by_hr(lambda points: (points - middle) @ upright.T + (np.array(hr.size) - 1) / 2)
    return Aim({name: float(value) for name, value in values.items()}, (sighting.view, seen))


def _even(frame: Frame, shape: tuple[int, ...]) -> Response:
    return Response(frame.pattern, frame.size, np.ones(shape, np.float32))


def _array(lf: Frame, lattice: Lattice) -> dict[str, float]:
    centres, pitch = lattice.centres, lattice.pitch_px
    offsets = view_steps(25) * pitch / 24
    distance, inside = np.linalg.norm(offsets, axis=-1) / pitch, lattice.within_cell(offsets)
    low, high = centres.min(0), centres.max(0)
    sharpness, fills = [], []
    for share in [(0.5, 0.5), (0.1, 0.1), (0.9, 0.1), (0.1, 0.9), (0.9, 0.9)]:
        nearest = np.argsort(np.linalg.norm(centres - low - (high - low) * share, axis=1))[:100]
        mean = lf.sample(centres[nearest, None] + offsets.reshape(-1, 2)).mean(0).reshape(distance.shape)
        mean /= max(mean[distance < 0.2].mean(), 1e-6)
        # The steepest fall of a micro-image's edge, across one pitch.
        sharpness.append(np.quantile(np.hypot(*np.gradient(cv2.GaussianBlur(mean, (3, 3), 0))), 0.97) * 24)
        fills.append(2 * np.sqrt(max(mean[inside].mean(), 0) * abs(np.linalg.det(lattice.basis_px)) / np.pi) / pitch)

    # An array that leans is magnified more on its nearer side.
    index = lattice.lit[:: len(lattice.lit) // 400 + 1]
    at = lattice.sensor_from_index(index)
    steps = np.stack([lattice.sensor_from_index(index + step) - at for step in np.eye(2)], -1)
    scale = np.sqrt(np.abs(np.linalg.det(steps))) / pitch
    _, tilt_x, tilt_y = np.linalg.lstsq(np.c_[np.ones(len(at)), (at - low) / (high - low)], 100 * scale)[0]
    return {
        "focus_centre": float(sharpness[0]),
        "focus_corners": float(min(sharpness[1:])),
        "rotation": lattice.rotation_deg,
        "tilt_x": float(tilt_x),
        "tilt_y": float(tilt_y),
        "fill": float(np.median(fills)),
    }


def _focal_planes_apart(sighting: Sighting, hr_from_view: Array, pupil_steps: float) -> float | None:
    """The hr arm's blur in the lf arm's focal plane, signed. It needs a subject that reaches before and behind.

    Through a pupil D steps wide, focused at disparity e, the blur's variance is (D (d - e))^2 / 16. A subject shows
    that parabola's slope well and its curvature hardly at all, so the whole pupil is assumed; a stop reads low.
    """
    tracks = track_fine(sighting, partial(apply_affine, hr_from_view))
    if len(tracks.blur) < 30:
        return None
    # The relays' distortion would pass for blur.
    tracks = track_fine(
        sighting, fit_smooth(tracks.points, apply_affine(hr_from_view, tracks.points + tracks.shifts), (1, 3)).map
    )
    if len(tracks.blur) < 30 or np.std(tracks.disparity) < 0.005:
        return None
    excess = tracks.blur - (pupil_steps**2 - INNER_STEPS**2) * tracks.disparity**2 / 16
    return float(-8 * theilslopes(excess, tracks.disparity).slope / pupil_steps)
