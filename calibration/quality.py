"""Judge frames with no calibration: exposure, shake, and whether two arms show one scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.spectrum import find_carriers
from lfrig.decode.arrays import Array
from lfrig.decode.frame import Frame

SKETCH_PX = 72
SAME_SCENE = 0.55
SHAKE_RATIO = 1.7


def clipped_share(frame: Frame) -> float:
    """Of the worst colour's pixels."""
    return float((frame.planes[:, ::7, ::3] >= frame.clip_level).mean((1, 2)).max())


def highlight_level(frame: Frame) -> float:
    """The brightest colour's level, as a share of saturation. In a lenslet frame these are micro-image peaks."""
    return float(np.quantile(frame.planes[:, ::11, ::7], 0.998, axis=(1, 2)).max() / frame.clip_level)


def histogram(frame: Frame, bins: int = 32) -> list[int]:
    counts, _ = np.histogram(np.sqrt(np.clip(frame.planes[:, ::7, ::7].max(0) / frame.clip_level, 0, 1)), bins, (0, 1))
    return [int(count) for count in np.ceil(100 * counts / counts.max())]


def has_lattice(frame: Frame, surely: bool = False) -> bool:
    """From the middle of the frame alone, for speed.

    On a small sensor a checkerboard is a lattice too, and can hide the array's. The array's is far finer, so
    only a fine lattice is sure.
    """
    _, height, width = frame.planes.shape
    top, left = (max(n // 2 - 768 // frame.step, 0) for n in (height, width))
    grey = Frame(frame.planes[:, top : height - top, left : width - left], frame.pattern).grey()
    found, fine_px = find_carriers(grey), max(frame.size) / 20
    if surely:
        return found is not None and bool(np.linalg.norm(found.basis_px[:, 0]) < fine_px)
    return found is not None or any(find_carriers(grey, widest) is not None for widest in (fine_px, fine_px / 3))


def shake_px(frame: Frame) -> float:
    """The length of a one-way smear in sensor pixels, or 0. Defocus blurs all directions alike; shake does not."""
    green = frame.planes[int(np.argmax(frame.channels == frame.channels.max() // 2))]
    side = min(192, *green.shape)
    coarse = cv2.resize(green, (green.shape[1] // side * 8, green.shape[0] // side * 8), interpolation=cv2.INTER_AREA)
    busy = coarse.reshape(-1, 8, coarse.shape[1] // 8, 8).std((1, 3))
    rows, columns = np.unravel_index(np.argsort(busy, None)[-12:], busy.shape)
    widths: list[list[float]] = [[] for _ in range(6)]
    for tile in (
        green[y * side : (y + 1) * side, x * side : (x + 1) * side] for y, x in zip(rows, columns, strict=True)
    ):
        fine, broad = (np.stack(np.gradient(cv2.GaussianBlur(tile, (0, 0), sigma))) for sigma in (1.2, 3.0))
        strength, sharp = np.hypot(*broad), np.hypot(*fine)
        edge = (strength > 0.4 * strength.max()) & (sharp >= cv2.dilate(sharp, np.ones((3, 3))) * 0.97)
        # An edge of width w has slopes in the ratio sqrt((w^2 + 3^2) / (w^2 + 1.2^2)) under the two blurs.
        ratio = np.maximum(sharp[edge] / np.maximum(strength[edge], 1e-9), 1.01) ** 2
        sector = np.round(np.arctan2(*fine[:, edge]) / np.pi * 6).astype(int) % 6
        for k, found in enumerate(widths):
            found += np.sqrt(np.maximum((9 - 1.44 * ratio) / (ratio - 1), 0))[sector == k].tolist()
    typical = [float(np.median(found)) for found in widths if len(found) >= 60]
    if len(typical) < 4 or max(typical) < SHAKE_RATIO * max(min(typical), 1.0):
        return 0.0
    return float(np.sqrt(12 * (max(typical) ** 2 - min(typical) ** 2)) * frame.step)


def sketch(frame: Frame) -> Array:
    """The frame's coarse structure: too small for micro-images to show, and free of exposure and shading."""
    shrink = 2 * SKETCH_PX / max(frame.size)
    width, height = (max(int(n * shrink) // 2, 8) for n in frame.size)
    grey = cv2.pyrDown(np.sqrt(np.maximum(frame.reduced((2 * width, 2 * height)).mean(2), 0)))
    detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 5)
    return np.asarray(detail / max(grey.mean(), 1e-6))


def is_featureless(lf_sketch: Array) -> bool:
    return bool(_middle(lf_sketch).std() < 0.02)


@dataclass(frozen=True)
class Pose:
    """How the hr arm's sketch lies to the lf arm's."""

    quarter_turns: int
    mirrored: bool
    zoom: float


POSES = [Pose(k, m, float(z)) for k in range(4) for m in (False, True) for z in np.geomspace(0.6, 1.67, 15)]


def likeness(lf_sketch: Array, hr_sketch: Array, pose: Pose) -> float:
    """The best correlation of the lf arm's middle with any place in the hr arm."""
    turned = np.rot90(hr_sketch[:, ::-1] if pose.mirrored else hr_sketch, pose.quarter_turns)
    zoomed = cv2.copyMakeBorder(cv2.resize(turned, None, fx=pose.zoom, fy=pose.zoom), *[8] * 4, cv2.BORDER_CONSTANT)
    middle = _middle(lf_sketch)
    if (np.array(zoomed.shape) < middle.shape).any():
        return 0.0
    return float(cv2.matchTemplate(zoomed, middle, cv2.TM_CCOEFF_NORMED).max())


def best_pose(lf_sketch: Array, hr_sketch: Array) -> tuple[float, Pose]:
    return max(((likeness(lf_sketch, hr_sketch, pose), pose) for pose in POSES), key=lambda found: found[0])


def _middle(image: Array) -> Array:
    top, left = (n // 6 for n in image.shape)
    return image[top:-top, left:-left]
