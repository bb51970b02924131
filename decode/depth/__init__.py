"""Disparity of the central view from any light field."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.decode.depth.slopes import local_disparity
from lfrig.decode.depth.sweep import sweep
from lfrig.decode.depth.synthetic_aperture import PupilMoments
from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField, widest_stride
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support.arrays import Array, linear_to_srgb
from lfrig.decode.support.progress import Progress, quiet

MOST_SIDE = 5
SLOPES_HOLD_PX = 0.4  # per step
SLOPES_WINDOW_PX = 1.5
SWEPT_SOFTNESS_STEPS = 2.0
GAIN_CELLS, DARK_LIGHT = 16, 1e-4
SAME_GAIN = 0.02  # parallax and gloss alone change a view by less


@dataclass(frozen=True)
class DepthMap:
    disparity: Array
    """(H, W) view pixels per step of the light field's own grid, positive when near."""
    confidence: Array
    """(H, W) in [0, 1]."""


def estimate_depth(lf: LightField, progress: Progress = quiet) -> DepthMap:
    """Views (V, U, H, W, C) -> the central view's disparity and confidence (H, W)."""
    side = min(MOST_SIDE, (min(lf.valid_views.shape) - 1) // 2 * 2 + 1)
    if side < 3:
        raise RigError("depth needs at least 3x3 views. Decode more of them.")
    stride = widest_stride(lf.valid_views, side)
    views, valid = _swept_views(lf, side, stride)
    centre, views = views[side // 2, side // 2], views[valid]
    centre, views = linear_to_srgb(centre), linear_to_srgb(views * gains_to_match(centre, views)[:, None, None])
    offsets = view_steps(side)[valid] / (side // 2)

    shift, confidence = sweep(centre, views, offsets, progress)
    disparity = cv2.medianBlur(shift, 3) / (side // 2 * stride)
    if lf.is_dense:
        # Under a pixel of parallax, aliasing draws a sweep toward zero. Slopes do not suffer that.
        slopes = local_disparity(lf, SLOPES_WINDOW_PX)
        disparity = np.where(np.isfinite(slopes) & (np.abs(disparity) < SLOPES_HOLD_PX), slopes, disparity)
    return DepthMap(disparity, confidence)


def gains_to_match(centre: Array, views: Array) -> Array:
    """(N, C) that make views (N, H, W, C) as bright as the centre (H, W, C). An array's cameras are never alike."""
    wanted, *given = (cv2.resize(view, (GAIN_CELLS,) * 2, interpolation=cv2.INTER_AREA) for view in (centre, *views))
    ratios = (wanted + DARK_LIGHT) / (np.array(given) + DARK_LIGHT)
    gains = np.median(ratios.reshape(len(views), GAIN_CELLS**2, -1), 1)
    return np.asarray(gains if np.abs(gains - 1).max() > SAME_GAIN else np.ones_like(gains), np.float32)


def _swept_views(lf: LightField, side: int, stride: int) -> tuple[Array, Array]:
    """(side, side, H, W, C) and which are valid. A lenslet camera's own would show too little parallax."""
    if not (lf.is_dense and lf.optics):
        chosen = lf.thinned(side, stride)
        return chosen.views, chosen.valid_views
    steps = view_steps(side, stride).reshape(-1, 2)
    views = PupilMoments.of(lf).through(*(Stop((u, v), softness=SWEPT_SOFTNESS_STEPS) for u, v in steps.tolist()))
    return views.reshape(side, side, *lf.centre.shape), np.ones((side, side), bool)
