"""What frames show: micro-images or none, and one scene or two."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.lenslets.spectrum import find_carriers
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

MINIATURE_PX = 72
DIMMEST_MINIATURE = 0.1  # the root of its light; a darker frame's noise must not pass for detail
SAME_SCENE = 0.55


def has_lattice(frame: Frame, surely: bool = False) -> bool:
    """From the middle of the frame alone, for speed.

    On a small sensor a checkerboard is a lattice too, and can hide the array's. The array's is far finer, so
    only a fine lattice is sure.
    """
    _, height, width = frame.planes.shape
    top, left = (max(n // 2 - 768 // frame.step, 0) for n in (height, width))
    grey = Frame(frame.planes[:, top : height - top, left : width - left], frame.pattern).grey()
    found = find_carriers(grey, in_scene=not surely)
    fine_px = max(frame.size) / 20
    if surely:
        return found is not None and bool(np.linalg.norm(found.basis_px[:, 0]) < fine_px)
    return found is not None or any(
        find_carriers(grey, widest, in_scene=True) is not None for widest in (fine_px, fine_px / 3)
    )


def miniature(frame: Frame) -> Array:
    """The frame's coarse structure: too small for micro-images to show, and free of exposure and shading."""
    shrink = 2 * MINIATURE_PX / max(frame.size)
    width, height = (max(int(n * shrink) // 2, 8) for n in frame.size)
    grey = cv2.pyrDown(np.sqrt(np.maximum(frame.reduced((2 * width, 2 * height)).mean(2), 0)))
    detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 5)
    return np.asarray(detail / max(grey.mean(), DIMMEST_MINIATURE))


def is_featureless(lf_miniature: Array) -> bool:
    return bool(_middle(lf_miniature).std() < 0.02)


@dataclass(frozen=True)
class Pose:
    """How the hr arm's miniature lies to the lf arm's."""

    quarter_turns: int
    mirrored: bool
    zoom: float


POSES = [Pose(k, m, float(z)) for k in range(4) for m in (False, True) for z in np.geomspace(0.6, 1.67, 15)]


def likeness(lf_miniature: Array, hr_miniature: Array, pose: Pose) -> float:
    """The best correlation of the lf arm's middle with any place in the hr arm."""
    turned = np.rot90(hr_miniature[:, ::-1] if pose.mirrored else hr_miniature, pose.quarter_turns)
    zoomed = cv2.copyMakeBorder(cv2.resize(turned, None, fx=pose.zoom, fy=pose.zoom), *[8] * 4, cv2.BORDER_CONSTANT)
    middle = _middle(lf_miniature)
    if (np.array(zoomed.shape) < middle.shape).any():
        return 0.0
    return float(cv2.matchTemplate(zoomed, middle, cv2.TM_CCOEFF_NORMED).max())


def best_pose(lf_miniature: Array, hr_miniature: Array) -> tuple[float, Pose]:
    return max(((likeness(lf_miniature, hr_miniature, pose), pose) for pose in POSES), key=lambda found: found[0])


def _middle(image: Array) -> Array:
    top, left = (n // 6 for n in image.shape)
    return image[top:-top, left:-left]
