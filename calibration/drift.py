"""Measure how far the rig has moved since its calibration, from any shot."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.board import BoardView
from lfrig.calibration.bundle import locate, points_in_space
from lfrig.calibration.sighting import Sighting
from lfrig.calibration.tracking import track_coarse, track_fine
from lfrig.decode.arrays import Array
from lfrig.decode.calibration import Alignment, Intrinsics
from lfrig.decode.camera_model import depth_mm
from lfrig.decode.frame import Frame
from lfrig.decode.geometry import apply_affine
from lfrig.decode.lenslet import LensletCamera

LATTICE_LIMIT_PX = 0.15
APERTURE_LIMIT = 0.02  # of the pupil's diameter; a third of a stop is 0.11
ARMS_LIMIT_PX = 0.12
FOCUS_LIMIT = 0.015
LENSLETS, SIDE = 1200, 25


@dataclass(frozen=True)
class Drift:
    """Each is None where the shot cannot show it."""

    lattice_px: float | None = None
    aperture: float | None = None
    """The change in the pupil's diameter, as a share of it."""
    arms_px: float | None = None
    focus: float | None = None
    """The change in the focal plane's distance, as a share of it."""

    @property
    def moved(self) -> dict[str, str]:
        """The parts that are out of tolerance, each with a sentence."""
        if (self.lattice_px or 0) > LATTICE_LIMIT_PX:  # this also upsets the other measures
            return {"lattice": f"the array moved {self.lattice_px:.2f} px on the lf sensor (limit {LATTICE_LIMIT_PX})"}
        parts = {}
        if abs(self.aperture or 0) > APERTURE_LIMIT:
            parts["aperture"] = f"the aperture ring turned: the pupil's width changed by {self.aperture:+.0%}"
        if (self.arms_px or 0) > ARMS_LIMIT_PX:
            parts["arms"] = f"the arms moved {self.arms_px:.2f} view px apart (limit {ARMS_LIMIT_PX})"
        if abs(self.focus or 0) > FOCUS_LIMIT:
            parts["focus"] = f"the focus ring turned: the focal plane's distance changed by {self.focus:+.1%}"
        return parts


def micro_image_drift(frame: Frame, camera: LensletCamera) -> Drift:
    """Compare the mean micro-image with the white frame's, in each quarter of the field.

    A scene tilts its micro-images' brightness, which fools a centroid, but only a moved array or a turned
    ring moves their sharp edge.
    """
    camera.response.require_match(frame)
    lattice, white = camera.lattice, Frame(camera.response.white, camera.response.pattern)
    chosen = np.random.default_rng(0).permutation(len(lattice.lit))[:LENSLETS]
    centres = lattice.sensor_from_index(lattice.lit[chosen])
    axis = np.linspace(-0.55, 0.55, SIDE) * lattice.pitch_px
    offsets = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    points = (centres[:, None] + offsets).astype(np.float32)
    seen, expected = frame.sample(points) - camera.response.pedestal, white.sample(points)

    # Saturation widens a micro-image, so clipped ones are left out.
    peaks = np.max(
        [Frame(frame.planes[p : p + 1], "Y").sample(points[:, ::7] / frame.step) for p in range(len(frame.planes))],
        (0, 2),
    )
    usable = peaks < 0.93 * frame.clip_level
    expected *= (seen.sum(1) / np.maximum(expected.sum(1), 1e-9))[:, None]
    quarter = (centres > np.median(centres, 0)) @ [1, 2]
    x, y = offsets.T / lattice.pitch_px

    cell = lattice.within_cell(offsets)
    shifts, growths = [], []
    for members in (usable & (quarter == k) for k in range(4)):
        if members.sum() < 15:
            continue
        now, then = seen[members].mean(0), expected[members].mean(0)
        if np.ptp(now) < 0.003 * frame.clip_level:
            continue
        # A large move is read from the phase of the fundamentals, a small one from the edge.
        waves = np.exp(-2j * np.pi * offsets @ np.linalg.inv(lattice.basis_px).T)
        phase = np.angle((now - now.mean()) @ waves / ((then - then.mean()) @ waves))
        far = np.linalg.norm(lattice.basis_px @ phase) / (2 * np.pi)
        along_y, along_x = (slope.ravel() for slope in np.gradient(then.reshape(SIDE, SIDE), axis, axis))
        outward = (along_x * x + along_y * y) * lattice.pitch_px
        smooth = [then * term for term in (1, x, y, x * x, x * y, y * y)]
        inside = np.hypot(x, y) < 0.52
        solution = np.linalg.lstsq(
            np.stack([-along_x, -along_y, -outward, np.ones_like(x), *smooth], 1)[inside], now[inside]
        )[0]
        shifts.append(far if far > 0.1 * lattice.pitch_px else np.hypot(*solution[:2]))
        # The gaps should be dark; what they hold beyond the white frame's share is stray light or black level.
        gaps = cell & (then < 0.12 * then.max())
        now = now - (now[gaps] - then[gaps] * now.max() / then.max()).sum() / max(gaps.sum(), 1)
        # A micro-image's light over its plateau is the pupil's area, even where micro-images overlap.
        area_now, area_then = (image[cell].sum() / image[np.hypot(x, y) < 0.2].sum() for image in (now, then))
        growths.append(np.sqrt(max(area_now / area_then, 0)) - 1)
    return Drift(float(max(shifts)), float(np.median(growths))) if shifts else Drift()


def arms_drift(sighting: Sighting, alignment: Alignment) -> float | None:
    """The RMS shift between the arms at the shot's feature points, in view pixels."""
    tracks = track_fine(sighting, alignment.hr_from_view)
    near = _rigid_part(tracks.points, tracks.shifts + tracks.disparity[:, None] * alignment.hr_centre_steps)
    if near is not None and near < 0.5:
        return near
    far = _rigid_part(*track_coarse(sighting, alignment.hr_from_view))  # too rough to judge a small shift
    return far if far is not None and far > 0.5 else near


def _rigid_part(points: Array, shifts: Array) -> float | None:
    """A bump moves, turns or scales the whole picture; stray matches do not."""
    if len(points) < 12:
        return None
    limit = max(2.5 * float(np.median(np.linalg.norm(shifts - np.median(shifts, 0), axis=1))), 0.05)
    matrix, inliers = cv2.estimateAffinePartial2D(points, points + shifts, ransacReprojThreshold=min(limit, 1.0))
    if matrix is None or inliers.mean() < 0.5:
        return None
    rigid = apply_affine(matrix, points) - points
    # Less what the points' scatter alone could give, so that a poor subject raises no alarm.
    noise = 3 * np.median(np.linalg.norm(shifts - rigid, axis=1)) / np.sqrt(inliers.sum())
    return float(max(np.sqrt((rigid**2).sum(1).mean()) - noise, 0))


def focus_drift(board: BoardView, intrinsics: Intrinsics) -> float:
    """A board's size gives its distance, and so does its disparity; a turned focus ring parts the two."""
    assert board.disparity is not None
    model = intrinsics.values
    by_size = points_in_space(board, locate(board, model)[0])[:, 2]
    by_disparity = depth_mm(model, board.disparity.mean(1))
    return float(np.nanmedian(1 / by_disparity - 1 / by_size) * model["focus_mm"])
