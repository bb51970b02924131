"""The light-field camera model: every view is a pinhole in the pupil, and all frame the same focal plane."""

from collections.abc import Mapping

import cv2
import numpy as np

from lfrig.decode.optics.geometry import apply_affine
from lfrig.decode.support.arrays import Array

Values = Mapping[str, float]
"""focal_px, centre_x_px, centre_y_px, radial_1, radial_2, aspect, skew, baseline_mm and focus_mm."""


def pinhole(focal_px: float, centre_px: Array) -> dict[str, float]:
    """A model with no distortion and no parallax."""
    zeros = dict.fromkeys(["radial_1", "radial_2", "aspect", "skew", "baseline_mm"], 0.0)
    return {"focal_px": focal_px, "centre_x_px": centre_px[0], "centre_y_px": centre_px[1], "focus_mm": 1.0, **zeros}


def project(model: Values, points_mm: Array, steps: Array) -> Array:
    """(..., 2) view pixels of points (..., 3) in the pupil's frame, seen from view steps (..., 2)."""
    depth = points_mm[..., 2:]
    ideal = points_mm[..., :2] / depth - steps * model["baseline_mm"] * (1 / depth - 1 / model["focus_mm"])
    square = (ideal**2).sum(-1, keepdims=True)
    bent = ideal * (1 + model["radial_1"] * square + model["radial_2"] * square**2)
    return apply_affine(opencv_camera(model)[0], bent)


def depth_mm(model: Values, disparity: Array) -> Array:
    """Along the axis, from the pupil. NaN for a disparity beyond infinity."""
    inverse = disparity / (model["focal_px"] * model["baseline_mm"]) + 1 / model["focus_mm"]
    return np.asarray(1 / np.where(inverse > 0, inverse, np.nan))


def opencv_camera(model: Values) -> tuple[Array, Array]:
    """The central view's camera matrix and distortion coefficients."""
    matrix = np.eye(3)
    matrix[:2, :2] = model["focal_px"] * np.array([[1 + model["aspect"], model["skew"]], [0, 1 - model["aspect"]]])
    matrix[:2, 2] = model["centre_x_px"], model["centre_y_px"]
    return matrix, np.array([model["radial_1"], model["radial_2"], 0, 0])


def unproject(model: Values, pixels: Array, depths_mm: Array) -> Array:
    """(N, 3) points from the central view's pixels (N, 2) and their depths (N,)."""
    ideal = cv2.undistortPoints(pixels[:, None].astype(float), *opencv_camera(model)).reshape(-1, 2)
    return np.asarray(np.c_[ideal, np.ones(len(ideal))] * depths_mm[:, None])
