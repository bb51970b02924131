"""Disparity of the central view from any light field: a plane sweep that allows for occlusion."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.decode.depth.slopes import local_disparity
from lfrig.decode.depth.synthetic_aperture import PupilMoments
from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField, widest_stride
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support.arrays import Array, linear_to_srgb
from lfrig.decode.support.kernels import in_bands, kernel
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.decode.support.shift import shifted

PLANE_PX, MOST_PLANES, SEARCH_PX = 0.2, 96, 32  # as shifts of the outermost view
MOST_SIDE = 5
REACH = 4
SLOPES_HOLD_PX = 0.4
SWEPT_SOFTNESS_STEPS = 2.0


@dataclass(frozen=True)
class DepthMap:
    disparity: Array
    """(H, W) view pixels per step of the light field's own grid, positive when near."""
    confidence: Array
    """(H, W) in [0, 1]."""


def estimate_depth(lf: LightField, progress: Progress = quiet) -> DepthMap:
    side = min(MOST_SIDE, (min(lf.valid_views.shape) - 1) // 2 * 2 + 1)
    if side < 3:
        raise RigError("depth needs at least 3x3 views. Decode more of them.")
    stride = widest_stride(lf.valid_views, side)
    views, valid = _swept_views(lf, side, stride)
    centre, views = linear_to_srgb(views[side // 2, side // 2]), linear_to_srgb(views[valid])
    offsets = view_steps(side)[valid] / (side // 2)

    low, high = _range(centre, views, offsets)
    planes = np.linspace(low, high, min(int((high - low) / PLANE_PX) + 1, MOST_PLANES))
    costs = np.stack([_costs(centre, views, offsets, d) for d in track(planes.tolist(), "Sweeping", progress)], -1)
    shift, confidence = _best(costs, centre, planes)
    disparity = cv2.medianBlur(shift, 3) / (side // 2 * stride)
    if lf.is_dense:
        # Under a pixel of parallax, aliasing draws a sweep toward zero. Slopes do not suffer that.
        slopes = local_disparity(lf, 1.5)
        disparity = np.where(np.isfinite(slopes) & (np.abs(disparity) < SLOPES_HOLD_PX), slopes, disparity)
    return DepthMap(disparity, confidence)


def _swept_views(lf: LightField, side: int, stride: int) -> tuple[Array, Array]:
    """(side, side, H, W, C) and which are valid. A lenslet camera's own would show too little parallax."""
    if not (lf.is_dense and lf.optics):
        chosen = lf.thinned(side, stride)
        return chosen.views, chosen.valid_views
    steps = view_steps(side, stride).reshape(-1, 2)
    views = PupilMoments.of(lf).through(*(Stop((u, v), softness=SWEPT_SOFTNESS_STEPS) for u, v in steps.tolist()))
    return views.reshape(side, side, *lf.centre.shape), np.ones((side, side), bool)


def _costs(centre: Array, views: Array, offsets: Array, shift: float) -> Array:
    """(H, W): the mean difference over all views, or over the best half if that is far better."""
    mix = np.full((1, centre.shape[2]), 1 / centre.shape[2])
    misses = np.stack(
        [cv2.transform(cv2.absdiff(shifted(v, -shift * o), centre), mix) for v, o in zip(views, offsets, strict=True)]
    )
    angles = np.arange(8) * np.pi / 4
    halves = np.vstack(
        [np.c_[np.cos(angles), np.sin(angles)] @ offsets.T > -0.01, np.ones(len(offsets))]
    ) * offsets.any(1)
    means = np.tensordot((halves / halves.sum(1, keepdims=True)).astype(np.float32), np.minimum(misses, 0.15), 1)
    return np.asarray(0.15 * means[-1] + 0.85 * means.min(0))


def _best(costs: Array, guide: Array, planes: Array) -> tuple[Array, Array]:
    pooled = np.empty_like(costs)
    in_bands(_pool, len(costs), 8, costs, np.ascontiguousarray(guide, np.float32), pooled)
    # A wide, weak pooling decides only where there is no texture.
    pooled += 0.1 * cv2.blur(pooled, (21, 21))
    best = pooled.argmin(-1)[..., None].clip(1, len(planes) - 2)
    before, least, after = (np.take_along_axis(pooled, best + k, -1)[..., 0] for k in (-1, 0, 1))
    fraction = np.clip((before - after) / np.maximum(2 * (before + after - 2 * least), 1e-9), -1, 1)
    confidence = np.clip(1 - (least + 5e-4) / (pooled.mean(-1) + 5e-4), 0, 1)
    return (planes[best[..., 0]] + fraction * (planes[1] - planes[0])).astype(np.float32), confidence


def _range(centre: Array, views: Array, offsets: Array) -> tuple[float, float]:
    """From a wide search on small copies."""
    shrink = int(np.clip(min(centre.shape[:2]) // 48, 1, 4))
    centre, *small = (
        np.atleast_3d(cv2.resize(v, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA))
        for v in [centre, *views]
    )
    planes = np.linspace(-1, 1, 49) * SEARCH_PX / 4
    shift, confidence = _best(
        np.stack([_costs(centre, np.array(small), offsets, d) for d in planes], -1), centre, planes
    )
    low, high = np.quantile(shift[confidence >= np.median(confidence)], [0.002, 0.998]) * shrink
    return float(low) - 1, float(high) + 1


@kernel
def _pool(start: int, stop: int, costs: Array, guide: Array, pooled: Array) -> None:
    """Average each pixel's costs over neighbours of like colour, which probably lie at its depth."""
    height, width, _ = costs.shape
    for y in range(start, stop):
        for x in range(width):
            mean = pooled[y, x]
            total = np.float32(0)
            mean[:] = 0
            for j in range(max(y - REACH, 0), min(y + REACH + 1, height)):
                for i in range(max(x - REACH, 0), min(x + REACH + 1, width)):
                    unlike = 0.0
                    for c in range(guide.shape[2]):
                        unlike += abs(guide[j, i, c] - guide[y, x, c])
                    weight = np.float32(np.exp(-unlike / guide.shape[2] / 0.03 - ((j - y) ** 2 + (i - x) ** 2) / 12))
                    total += weight
                    other = costs[j, i]
                    for k in range(len(mean)):
                        mean[k] += weight * other[k]
            mean /= total
