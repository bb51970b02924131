"""How far the hr arm is focused from the lf arm, from one uncalibrated shot of a tilted page.

A pupil D steps wide, focused at disparity e, blurs a thing at disparity d with variance (D (d - e))^2 / 16.
The mean of the views is focused at 0, so its blur less the hr picture's grows in a straight line with d, at D^2 e / 8.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial.legendre import legvander2d

from lfrig.calibration.green_images import HR_SAMPLES, GreenImages
from lfrig.decode.depth.slopes import DERIVATIVE
from lfrig.decode.optics.geometry import apply_affine
from lfrig.decode.optics.hr_camera import HrFootprint
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support.arrays import Array

ROUNDS = 3
DETAIL_PX = (0.6, 3.0)  # coarser detail feels the shading, which no white frame has taken out
DISTORTION_DEGREE = 3
BORDER_PX = 3
BLOCK_PX = 8  # errors are taken as independent between squares this wide
LEAST_DISPARITY_SPREAD = 0.008
WIDEST_DOUBT_PX = 0.12  # one standard deviation; half the gauge's tolerance


class _Fit(NamedTuple):
    slope: float
    doubt: float
    distortion: Array


def focal_planes_apart(images: GreenImages, hr_from_view: Array) -> float | None:
    """The hr arm's blur in the lf arm's focal plane, in view pixels; positive if it is focused nearer.

    `hr_from_view` (3, 3) is about right. A subject that does not lean cannot tell focus from a softer relay, and
    gives None. The whole pupil is assumed, so an arm with a stop reads low.
    """
    pupil_steps, grid = images.camera.pupil_steps, images.camera.grid
    expected = images.through(Stop(diameter=pupil_steps))
    disparity = _as_a_plane(images.disparity, grid.pixels())
    if disparity.std() < LEAST_DISPARITY_SPREAD:
        return None

    size = np.array([grid.width, grid.height])
    powers = _powers(grid.pixels(), size)
    distortion = np.zeros((powers.shape[-1], 2))

    def on_hr_sensor(points: Array) -> Array:
        return apply_affine(hr_from_view, points + _powers(points, size) @ distortion)

    for _ in range(ROUNDS):
        fit = _fitted(
            images, expected, images.hr.over_view(HrFootprint.of(on_hr_sensor, grid).corners), disparity, powers
        )
        if fit is None:
            return None
        distortion += fit.distortion
        apart_px, doubt_px = 8 * fit.slope / pupil_steps, 8 * fit.doubt / pupil_steps
    # Far from the mark only the direction matters.
    return apart_px if doubt_px < max(WIDEST_DOUBT_PX, abs(apart_px) / 3) else None


def _powers(points: Array, size: Array) -> Array:
    """(..., K): the polynomials of the relays' distortion, at view pixels (..., 2)."""
    x, y = np.moveaxis(2 * points / size - 1, -1, 0)
    low_enough = np.indices((DISTORTION_DEGREE + 1,) * 2).sum(0).ravel() <= DISTORTION_DEGREE
    return np.asarray(legvander2d(x, y, [DISTORTION_DEGREE] * 2)[..., low_enough])


def _as_a_plane(disparity: Array, pixels: Array) -> Array:
    """(H, W). The noise in a measured disparity would pass for depth, and hide a wrong focus."""
    design = np.dstack([pixels, np.ones(disparity.shape)])
    known = np.isfinite(disparity)
    return np.asarray(design @ np.linalg.lstsq(design[known], disparity[known])[0])


def _smoothed(image: Array, sigma_px: float) -> Array:
    """Over the pixels that are known."""
    known = cv2.GaussianBlur(np.isfinite(image).astype(np.float32), (0, 0), sigma_px)
    total = cv2.GaussianBlur(np.nan_to_num(image).astype(np.float32), (0, 0), sigma_px)
    return np.where(known > 0.1, total / np.maximum(known, 0.1), np.nan)


def _fitted(images: GreenImages, expected: Array, fine: Array, disparity: Array, powers: Array) -> _Fit | None:
    """Explain the views' mean by the hr picture `fine`, moved and blurred.

    The views alias, and aliased detail does not move or blur as its own slopes say. So those are taken before
    the hr picture is reduced.
    """
    seen = images.sampled(fine)
    per_x, per_y = (images.sampled(cv2.filter2D(fine, -1, taps)) * HR_SAMPLES for taps in (DERIVATIVE, DERIVATIVE.T))
    per_variance = images.sampled(cv2.Laplacian(fine, -1)) * HR_SAMPLES**2 / 2
    views_light, hr_light = (np.maximum(_smoothed(image, DETAIL_PX[1]), 1e-6) for image in (expected, seen))

    def detail(image: Array, light: Array = hr_light) -> Array:
        return np.asarray((_smoothed(image, DETAIL_PX[0]) - _smoothed(image, DETAIL_PX[1])) / light)

    miss = detail(expected, views_light) - detail(seen)
    blurring = detail(per_variance)
    shifts = [detail(slopes)[..., None] * powers for slopes in (per_x, per_y)]
    design = np.dstack([blurring * disparity, blurring, detail(seen), *shifts])
    side = 2 * BORDER_PX + 1
    known = np.isfinite(design.sum(-1) + expected + per_x + per_y).astype(np.uint8)
    known = cv2.erode(known, np.ones((side, side), np.uint8), borderValue=0) > 0
    if known.sum() < 4 * BLOCK_PX**2:
        return None

    solver = np.linalg.pinv(design[known])
    solution = solver @ miss[known]
    residuals = miss[known] - design[known] @ solution
    y, x = np.nonzero(known)
    by_block = np.bincount(y // BLOCK_PX * known.shape[1] + x // BLOCK_PX, solver[0] * residuals)
    return _Fit(float(solution[0]), float(np.linalg.norm(by_block)), solution[3:].reshape(2, -1).T)
