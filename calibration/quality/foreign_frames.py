"""Checks on the frames of a lenslet camera that is not known."""

import cv2
import numpy as np

from lfrig.calibration.lenslets.spectrum import find_carriers
from lfrig.decode.errors import RigError
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

MOST_WHITE_TEXTURE = 0.02  # real white frames have under 0.01, and scenes 0.03 to 0.3

BLOCK_LENSLETS = 6
MOST_BLOCKS = 200
INNER_SHARE = 0.3  # of the pitch, each way from a micro-image's centre
CLOSE_MATCH, FINE_DETAIL = 0.3, 0.2  # as shares of the difference between neighbouring micro-images
FOCUSED_SHARE = 0.4  # of the blocks that have detail


def require_white_and_scene(white: Frame, scene: Frame) -> None:
    """Raises RigError if the white frame is the scene itself, or looks like a scene."""
    if np.array_equal(white.planes, scene.planes):
        raise RigError("is the frame itself, and would cancel the picture. Leave out --white if you have none.")
    carriers = find_carriers(white.grey(), in_scene=True) or find_carriers(scene.grey(), in_scene=True)
    if carriers is None:
        return
    pitch_px = float(np.linalg.norm(carriers.basis_px, axis=0).mean())
    in_white, in_scene = (_texture(frame, pitch_px) for frame in (white, scene))
    if in_white > max(MOST_WHITE_TEXTURE, 3 * in_scene):
        raise RigError("shows a scene, and the other frame is even. Swap the two: --white is the even one.")
    if in_white > 2 * MOST_WHITE_TEXTURE:
        raise RigError("shows a scene, not an evenly lit target. Give a white frame, or leave out --white.")


def _texture(frame: Frame, pitch_px: float) -> float:
    """How far the light typically varies over a few microlenses, as a share of it."""
    shrink = max(int(pitch_px / 6), 1)
    grey = cv2.resize(frame.grey().astype(np.float32), None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    near = cv2.GaussianBlur(grey, (0, 0), pitch_px / shrink)
    wide = cv2.GaussianBlur(near, (0, 0), 2 * pitch_px / shrink)
    lit = wide > 0.3 * np.quantile(wide, 0.95)
    return float(np.median(np.abs(near[lit] / wide[lit] - 1))) if lit.any() else 0.0


def is_rendered(white: Frame, scene: Frame | None = None) -> bool:
    """Whether the white frame has no noise. Its plateau at full scale is then a true one, and no clipping."""
    plane = white.planes[0]
    between = (plane > 0) & (plane < plane.max())
    inner = plane[1:-1, 1:-1]
    steady = (inner == plane[1:-1, :-2]) & (inner == plane[1:-1, 2:])
    steady |= (inner == plane[:-2, 1:-1]) & (inner == plane[2:, 1:-1])
    if not between.any():
        return bool(plane.min() < plane.max())
    colours_agree = white.pattern == "RGB" and not np.ptp(white.planes, axis=0).any()
    in_colour = scene is not None and np.ptp(scene.planes, axis=0).any()
    return bool(steady[between[1:-1, 1:-1]].mean() > 0.5 or (colours_agree and in_colour))


def require_unfocused(frame: Frame, camera: LensletCamera) -> None:
    """Raises RigError for a focused plenoptic camera, whose microlenses each form a small sharp picture.

    In both kinds, a micro-image is its neighbour moved by some distance. Only in that kind does it hold detail far
    finer than the distance, since here a microlens averages all that falls on it.
    """
    lattice = camera.lattice
    along, across = lattice.basis_px.T[0] / lattice.pitch_px, lattice.basis_px.T[0][::-1] * (1, -1) / lattice.pitch_px
    reach = int(INNER_SHARE * lattice.pitch_px)
    offsets = np.arange(-1, 2)[:, None, None] * across * reach / 3 + np.arange(-reach, reach + 1)[:, None] * along
    block = np.indices((BLOCK_LENSLETS,) * 2).T
    lit = set(map(tuple, lattice.lit.tolist()))
    corners = [
        c for c in lattice.lit[:: max(len(lit) // MOST_BLOCKS, 1)] if tuple((c + BLOCK_LENSLETS).tolist()) in lit
    ]

    verdicts, details = [], []
    for corner in corners if reach >= 3 else []:
        points = lattice.sensor_from_index(corner + block)[:, :, None, None] + offsets
        rows = np.sqrt(np.maximum(frame.sample(points), 0) / np.maximum(camera.white.sample(points), 1e-3))
        details.append(_difference(rows, 0, True))
        verdicts.append(_looks_focused(rows, details[-1]))
    if details and np.mean(np.array(verdicts)[details >= np.median(details)]) > FOCUSED_SHARE:
        raise RigError(
            "is from a focused plenoptic camera, such as a Raytrix: each microlens forms a sharp picture. "
            "That kind is not supported; lfrig needs the array one focal length from the sensor."
        )


def _looks_focused(rows: Array, unmoved: float) -> bool:
    farthest = rows.shape[-1] - 3
    best, shift = min((_difference(rows, shift, True), abs(shift)) for shift in range(-farthest, farthest + 1))
    within = _difference(rows, max(shift // 4, 1), False)
    return shift >= 3 and best < CLOSE_MATCH * unmoved and within > max(2 * best, FINE_DETAIL * unmoved)


def _difference(rows: Array, shift: int, of_neighbours: bool) -> float:
    """Mean square, between micro-images (row, column, line, place) moved by `shift`, and themselves or the next."""
    first, second = (rows[:, 1:], rows[:, :-1]) if of_neighbours else (rows, rows)
    length = rows.shape[-1] - abs(shift)
    start = max(shift, 0)
    return float(
        np.mean((first[..., start : start + length] - second[..., start - shift : start - shift + length]) ** 2)
    )
