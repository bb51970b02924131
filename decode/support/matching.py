"""Find one picture in another by their features."""

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array

MOST_FEATURES = 2000
LEAST_MATCHES = 10
LONGEST_SIDE_PX = 700
CLEARLY_BEST = 0.8  # a feature's distance from its match, over that from the next best
MOST_STRETCH = 1.15


def affine_by_features(view: Array, other: Array) -> Array | None:
    """(3, 3) `other` from `view`, both uint8 (H, W): any turn or scale, mirrored or not. None if nothing matches."""
    sift = cv2.SIFT.create(MOST_FEATURES)

    def described(image: Array, flip: bool) -> tuple[Array, Array]:
        zoom = min(3 * max(view.shape), LONGEST_SIDE_PX) / max(image.shape)
        method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        picture = cv2.GaussianBlur(cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=method), (0, 0), 1)
        keys, descriptors = sift.detectAndCompute(picture[:, ::-1].copy() if flip else picture, None)
        points = np.array([key.pt for key in keys]).reshape(-1, 2)
        if flip:
            points[:, 0] = picture.shape[1] - 1 - points[:, 0]
        return (points + 0.5) / zoom - 0.5, descriptors

    in_view, wanted = described(view, False)
    best = None
    most = LEAST_MATCHES - 1
    for flip in (False, True):
        in_other, offered = described(other, flip)
        if min(len(in_view), len(in_other)) <= most:
            continue
        pairs = [
            (a.queryIdx, a.trainIdx)
            for a, b in cv2.BFMatcher().knnMatch(wanted, offered, 2)
            if a.distance < CLEARLY_BEST * b.distance
        ]
        if len(pairs) <= most:
            continue
        first, second = np.array(pairs).T
        # The error is judged in view pixels, so the fit runs from the other picture to the view.
        matrix, inliers = cv2.estimateAffine2D(in_other[second], in_view[first], ransacReprojThreshold=1.0)
        if matrix is not None and inliers.sum() > most and np.linalg.cond(matrix[:, :2]) < MOST_STRETCH:
            best = np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))
            most = inliers.sum()
    return best
