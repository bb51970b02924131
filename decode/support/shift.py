"""Shift a picture by a fraction of a pixel."""

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array

# Each row gives one tap, from 1, t, t^2 and t^3.
KEYS = np.array([[0, -1, 2, -1], [2, 0, -5, 3], [0, 1, 4, -3], [0, 0, -1, 1]]) / 2
"""It passes through the pixels. OpenCV's own cubic would be off by up to 0.05 px."""
B_SPLINE = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6
"""It blurs a little, but by the same at every shift, so no shift looks less noisy than another."""


def shifted(image: Array, shift: Array, cubic: Array = KEYS) -> Array:
    """`image` (H, W, C) sampled at each pixel plus (x, y)."""
    whole = np.floor(shift)
    taps = [cubic @ t ** np.arange(4) for t in shift - whole]
    moved = cv2.warpAffine(
        image, np.c_[np.eye(2), -whole], image.shape[1::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(cv2.sepFilter2D(moved, -1, *taps, anchor=(1, 1), borderType=cv2.BORDER_REPLICATE)).reshape(
        image.shape
    )
