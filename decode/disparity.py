"""Disparity from the slope of a densely sampled light field."""

import cv2
import numpy as np

from lfrig.decode.arrays import Array, luminance
from lfrig.decode.lightfield import LightField, view_steps

RADIUS_STEPS = 5.0  # wide enough to beat the noise, narrow enough that edges move only a pixel or two


def local_disparity(lf: LightField, window_px: float = 2.5) -> Array:
    """(H, W) in view pixels per view step, positive when near; NaN where there is no texture.

    A surface at disparity d obeys dL/du = d * dL/dx, and likewise in v and y. Solving that by least squares
    in a window holds up to about 0.4 px per step, which covers a lenslet rig's whole working depth.
    """
    steps = view_steps(len(lf.views), lf.view_step)
    used = lf.valid_views & (np.linalg.norm(steps, axis=-1) <= max(RADIUS_STEPS, lf.view_step))
    steps = steps[used].astype(np.float32)
    views = np.empty((len(steps), *lf.centre.shape[:2]), np.float32)
    for view, (row, column) in zip(views, np.argwhere(used), strict=True):
        np.sqrt(luminance(lf.views[row, column]), out=view)

    def smooth(image: Array, sigma_px: float) -> Array:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px))

    mean = smooth(views.mean(0), 1.0)
    along_u, along_v = (smooth(np.tensordot(s / max(s @ s, 1), views, 1), 1.0) for s in steps.T)
    derivative = np.array([[1, -8, 0, 8, -1]], np.float32) / 12
    along_x, along_y = cv2.filter2D(mean, -1, derivative), cv2.filter2D(mean, -1, derivative.T)
    texture = smooth(along_x**2 + along_y**2, window_px)
    slope = smooth(along_x * along_u + along_y * along_v, window_px) / np.maximum(texture, 1e-12)
    return np.where(texture > (0.01 * mean.mean()) ** 2, slope, np.nan)
