"""Match feature points between a picture made from the views and the hr arm's."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from lfrig.calibration.green_images import GreenImages, to_bytes
from lfrig.decode.depth.slopes import DERIVATIVE
from lfrig.decode.optics.geometry import apply_affine, fit_affine
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.matching import affine_by_features

MOST_FEATURES = 500
LEAST_POINTS = 12
REACH_PX = 4
SMOOTHING_PX = 0.7
WORST_MISFIT = 0.1  # of a window's variance
LEAST_MISFIT = 1e-4  # no window is trusted as if it fitted better than this


@dataclass(frozen=True)
class Tracks:
    points: Array
    """(N, 2) in the view."""
    shifts: Array
    """(N, 2): where the hr picture shows each, less where it was expected, in view pixels."""
    information: Array
    """(N, 2, 2): the inverse of each shift's covariance."""
    blur: Array
    """(N,): the variance of the hr picture's blur, less the expected picture's, in square view pixels."""
    blur_information: Array
    tried: int

    def values_of(self, image: Array) -> Array:
        x, y = self.points.astype(int).T
        return np.asarray(image[y, x])

    def after(self, matrix: Array) -> Self:
        """With the shifts of a picture that was resampled through `matrix` counted from before that."""
        return replace(self, shifts=apply_affine(matrix, self.points + self.shifts) - self.points)


def guess_affine(images: GreenImages) -> Array | None:
    """(3, 3) hr sensor from view, by SIFT: any turn or scale, mirrored or not. None if nothing matches."""
    picture_from_view = affine_by_features(to_bytes(images.view), to_bytes(images.hr.green))
    if picture_from_view is None:
        return None
    points = np.array([(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)])
    return fit_affine(points, images.hr.sensor_from_picture(apply_affine(picture_from_view, points)))


def track_coarse(view: Array, seen: Array) -> tuple[Array, Array]:
    """Points (N, 2) in the view and their shifts, by pyramidal Lucas-Kanade: good for several pixels."""
    points = _features(view, np.isfinite(seen + view))
    if not len(points):
        return points, points
    first, second = (to_bytes(np.where(np.isnan(seen), np.nan, image)) for image in (view, seen))
    levels = int(np.log2(max(min(seen.shape) / 28, 1)))
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points.astype(np.float32), None, winSize=(11, 11), maxLevel=levels
    )
    found = found.ravel() > 0
    return points[found], (moved.reshape(-1, 2) - points)[found]


def track_fine(view: Array, seen: Array) -> Tracks:
    """One linear step, for shifts under about half a pixel.

    Each window is free to differ in gain, offset and blur as well as place, so that defocus is not read
    as a shift.
    """
    view, seen = (cv2.GaussianBlur(image, (5, 5), SMOOTHING_PX) for image in (view, seen))
    usable = np.isfinite(view + seen)
    points = _features(view, usable)
    x, y = points.astype(int).T
    offsets = np.arange(-REACH_PX, REACH_PX + 1)
    taper = np.outer(*[np.hanning(2 * REACH_PX + 3)[1:-1]] * 2).ravel() ** 0.5

    def windows(image: Array) -> Array:
        around = image[y[:, None, None] + offsets[:, None], x[:, None, None] + offsets]
        return np.asarray(around.reshape(len(x), taper.size) * taper, float)

    # Slopes come from the mean of the two, which makes the step exact to second order.
    seen = seen * (view[usable].sum() / max(seen[usable].sum(), 1e-9))
    mean = np.nan_to_num(view + seen) / 2
    per_x, per_y = (-cv2.filter2D(mean, -1, taps) for taps in (DERIVATIVE, DERIVATIVE.T))
    per_blur = cv2.Laplacian(mean, -1) / 2
    design = np.stack([windows(term) for term in (per_x, per_y, per_blur, mean, np.ones_like(mean))], -1)
    target = windows(seen - view)
    normal = design.swapaxes(1, 2) @ design
    inverse = np.linalg.inv(normal + 1e-12 * np.eye(normal.shape[-1]))
    solution = (inverse @ (design.swapaxes(1, 2) @ target[..., None]))[..., 0]

    misfit = ((target - (design @ solution[..., None])[..., 0]) ** 2).sum(1)
    pictures = windows(mean)
    contrast = ((pictures - np.outer(pictures @ taper / (taper @ taper), taper)) ** 2).sum(1)
    gain_change = solution[:, 3]
    good = (np.abs(gain_change) < 1) & (misfit < WORST_MISFIT * contrast)
    # Smoothing leaves about one independent sample in every 4 pi sigma^2 pixels.
    independent = (taper @ taper) / (4 * np.pi * SMOOTHING_PX**2)
    covariance = (inverse * ((misfit + LEAST_MISFIT * contrast) / independent)[:, None, None])[good]
    shifts, blur = solution[good, :2], solution[good, 2]
    return Tracks(
        points[good], shifts, np.linalg.inv(covariance[:, :2, :2]), blur, 1 / covariance[:, 2, 2], len(points)
    )


def _features(view: Array, usable: Array) -> Array:
    side = 2 * REACH_PX + DERIVATIVE.size - 2
    mask = cv2.erode(usable.astype(np.uint8), np.ones((side, side), np.uint8), borderValue=0)
    spacing = max(3, np.sqrt(view.size / MOST_FEATURES) * 0.6)
    points = cv2.goodFeaturesToTrack(
        np.sqrt(np.maximum(np.nan_to_num(view), 0)), MOST_FEATURES, 0.02, spacing, mask=mask, blockSize=5
    )
    return np.empty((0, 2)) if points is None else np.asarray(points, float).reshape(-1, 2)
