"""Shift a picture by a fraction of a pixel."""

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array


def shifted(image: Array, shift: Array) -> Array:
    """`image` (H, W, C) sampled at each pixel plus (x, y). OpenCV's cubic would be off by up to 0.05 px."""
    whole = np.floor(shift)
    taps = []
    for t in shift - whole:
        taps.append(
            np.array([((2 - t) * t - 1) * t, (3 * t - 5) * t * t + 2, ((4 - 3 * t) * t + 1) * t, (t - 1) * t * t]) / 2
        )
    moved = cv2.warpAffine(
        image, np.c_[np.eye(2), -whole], image.shape[1::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(cv2.sepFilter2D(moved, -1, *taps, anchor=(1, 1), borderType=cv2.BORDER_REPLICATE)).reshape(
        image.shape
    )
