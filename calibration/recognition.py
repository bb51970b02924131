"""Tell what kind of shot two frames are, with no calibration."""

from typing import Literal

import cv2
import numpy as np

from lfrig.calibration.colour.chart_finder import find_chart
from lfrig.calibration.geometry.board import Board, rough_corners
from lfrig.calibration.lenslets.flat import require_usable_dark
from lfrig.calibration.quality.content import has_lattice
from lfrig.decode.errors import RigError
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

WORKING_PX = 480
WHITE_BORDER = 0.15  # of the frame on each side, where a field stop may show
ROUGHEST_WHITE = 0.025  # what a smooth shading leaves of the light's logarithm, in all but the places with dust
DUSTY_SHARE = 0.05
SMALLEST_TARGET = 0.04  # of the frame's area; a smaller board or chart is part of a scene


def recognise(lf: Frame, hr: Frame, board: Board) -> Literal["scene", "white", "dark", "board", "chart"]:
    """Whatever is none of the targets is a scene."""
    if _is_dark(hr) and _is_dark(lf) and not has_lattice(lf):
        return "dark"
    shrink = min(WORKING_PX / max(hr.size), 1 / hr.step)
    picture = hr.reduced((int(hr.size[0] * shrink), int(hr.size[1] * shrink)))
    green = picture[..., picture.shape[2] // 2]
    if _is_even(green):
        return "white"
    corners = rough_corners(green, board, thorough=False)
    if corners is not None and _is_large(corners, green):
        return "board"
    try:
        return "chart" if _is_large(find_chart(picture).centres, green) else "scene"
    except RigError:
        return "scene"


def _is_dark(frame: Frame) -> bool:
    try:
        require_usable_dark(frame)
    except RigError:
        return False
    return True


def _is_even(image: Array) -> bool:
    """Whether a low polynomial, such as vignetting and a lamp give, explains the middle of the picture."""
    top, left = (int(WHITE_BORDER * length) for length in image.shape)
    middle = cv2.blur(image, (3, 3))[top:-top:3, left:-left:3]
    light = np.log(np.maximum(middle, 1e-4)).ravel()
    y, x = (np.indices(middle.shape).reshape(2, -1).T / middle.shape - 0.5).T
    shading = np.polynomial.polynomial.polyvander2d(x, y, [2, 2])
    misses = light - shading @ np.linalg.lstsq(shading, light)[0]
    return bool(np.quantile(np.abs(misses), 1 - DUSTY_SHARE) < ROUGHEST_WHITE)


def _is_large(points: Array, image: Array) -> bool:
    return bool(
        cv2.contourArea(cv2.convexHull(points.reshape(-1, 2).astype(np.float32))) > SMALLEST_TARGET * image.size
    )
