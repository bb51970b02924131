"""Match feature points between the central view and the hr arm's picture."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.sighting import Sighting, to_bytes
from lfrig.decode.arrays import Array

MOST_FEATURES = 500
REACH_PX = 4
LEAST_SIFT_MATCHES = 10


@dataclass(frozen=True)
class Tracks:
    points: Array
    """(N, 2) in the view."""
    shifts: Array
    """(N, 2): where the hr picture shows each, less where the present alignment expects it, in view pixels."""
    disparity: Array
    blur: Array
    """(N,): the variance of the hr picture's blur, less the view's, in square view pixels."""


def guess_affine(sighting: Sighting) -> Array | None:
    """(3, 3) hr sensor from view, by SIFT: any turn or scale, mirrored or not. None if nothing matches."""
    sift = cv2.SIFT_create(2000)

    def described(image: Array, flip: bool) -> tuple[Array, Array]:
        zoom = min(3 * max(sighting.view.shape), 700) / max(image.shape)
        method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        picture = cv2.GaussianBlur(cv2.resize(to_bytes(image), None, fx=zoom, fy=zoom, interpolation=method), (0, 0), 1)
        keys, descriptors = sift.detectAndCompute(picture[:, ::-1].copy() if flip else picture, None)
        points = np.array([key.pt for key in keys]).reshape(-1, 2)
        if flip:
            points[:, 0] = picture.shape[1] - 1 - points[:, 0]
        return (points + 0.5) / zoom - 0.5, descriptors

    in_view, wanted = described(sighting.view, False)
    best, most = None, LEAST_SIFT_MATCHES - 1
    for flip in (False, True):
        in_hr, offered = described(sighting.hr.green, flip)
        if min(len(in_view), len(in_hr)) <= most:
            continue
        pairs = [
            (a.queryIdx, a.trainIdx)
            for a, b in cv2.BFMatcher().knnMatch(wanted, offered, 2)
            if a.distance < 0.8 * b.distance
        ]
        if len(pairs) <= most:
            continue
        first, second = np.array(pairs).T
        # The error is judged in view pixels, so the fit runs from the hr sensor to the view.
        matrix, inliers = cv2.estimateAffine2D(
            sighting.hr.sensor_from_picture(in_hr[second]), in_view[first], ransacReprojThreshold=1.0
        )
        if matrix is not None and inliers.sum() > most and np.linalg.cond(matrix[:, :2]) < 1.15:
            best, most = np.linalg.inv(np.vstack([matrix, [0, 0, 1]])), inliers.sum()
    return best


def track_coarse(sighting: Sighting, hr_from_view: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Points (N, 2) in the view and their shifts, by pyramidal Lucas-Kanade: good for several pixels."""
    seen = sighting.seen_by_hr(hr_from_view)
    points = _features(sighting.view, np.isfinite(seen + sighting.view))
    if not len(points):
        return points, points
    first, second = (to_bytes(np.where(np.isnan(seen), np.nan, image)) for image in (sighting.view, seen))
    levels = int(np.log2(max(min(seen.shape) / 28, 1)))
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points.astype(np.float32), None, winSize=(11, 11), maxLevel=levels
    )
    found = found.ravel() > 0
    return points[found], (moved.reshape(-1, 2) - points)[found]


def track_fine(sighting: Sighting, hr_from_view: Callable[[Array], Array]) -> Tracks:
    """One linear step, for shifts under about half a pixel.

    Each window is free to differ in gain, offset and blur as well as place, so that defocus is not read
    as a shift.
    """
    seen = sighting.seen_by_hr(hr_from_view)
    view, seen = (cv2.GaussianBlur(image, (5, 5), 0.8) for image in (sighting.view, seen))
    points = _features(view, np.isfinite(view + seen + sighting.disparity))
    x, y = points.astype(int).T
    offsets = np.arange(-REACH_PX, REACH_PX + 1)
    taper = np.outer(*[np.hanning(2 * REACH_PX + 3)[1:-1]] * 2).ravel() ** 0.5

    def windows(image: Array) -> Array:
        around = image[y[:, None, None] + offsets[:, None], x[:, None, None] + offsets]
        return np.asarray(around.reshape(len(x), taper.size) * taper, float)

    # Slopes come from the mean of the two, which makes the step exact to second order.
    sound = np.isfinite(view + seen)
    mean = np.nan_to_num(view + seen * (view[sound].sum() / max(seen[sound].sum(), 1e-9))) / 2
    slope = np.array([[1, -8, 0, 8, -1]], np.float32) / 12
    terms = [view, -cv2.filter2D(mean, -1, slope), -cv2.filter2D(mean, -1, slope.T), cv2.Laplacian(mean, -1) / 2]
    design = np.stack([*map(windows, terms), windows(np.ones_like(view))], -1)
    target = windows(seen)
    solution = (np.linalg.pinv(design) @ target[..., None])[..., 0]
    left = ((target - (design @ solution[..., None])[..., 0]) ** 2).sum(1)
    contrast = ((target - np.outer(target @ taper / (taper @ taper), taper)) ** 2).sum(1)
    good = (solution[:, 0] > 0) & (left < 0.1 * contrast)
    relative = solution[good, 1:4] / solution[good, :1]
    return Tracks(points[good], relative[:, :2], sighting.disparity[y, x][good], relative[:, 2])


def _features(view: Array, sound: Array) -> Array:
    side = 2 * REACH_PX + 3
    mask = cv2.erode(sound.astype(np.uint8), np.ones((side, side), np.uint8), borderValue=0)
    spacing = max(3, np.sqrt(view.size / MOST_FEATURES) * 0.6)
    points = cv2.goodFeaturesToTrack(
        np.sqrt(np.maximum(np.nan_to_num(view), 0)), MOST_FEATURES, 0.02, spacing, mask=mask, blockSize=5
    )
    return np.empty((0, 2)) if points is None else np.asarray(points, float).reshape(-1, 2)
