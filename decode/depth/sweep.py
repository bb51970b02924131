"""A plane sweep that allows for occlusion. Shifts are those of the outermost view, in pixels."""

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import in_bands, kernel
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.decode.support.shift import shifted

PLANE_PX = 0.2
MOST_PLANES = 96
SEARCH_PX = 32  # each way
SEARCH_PLANES, SEARCH_SIDE_PX, MOST_SHRINK = 49, 48, 4
STRAY_SHARE = 0.002  # of the pixels at each end of the range
HALVES = 8  # ways to split the views, since something near hides a point from those on one side
WORST_DIFFERENCE = 0.15  # of encoded values; a hidden view counts no more than this
ALL_VIEWS_SHARE = 0.15  # of the cost; the rest is the best half's
POOL_REACH_PX, POOL_VARIANCE_PX2, POOL_COLOUR = 4, 6.0, 0.03
WIDE_POOL_PX, WIDE_POOL_SHARE = 21, 0.1
NOISE_COST = 5e-4


def sweep(centre: Array, views: Array, offsets: Array, progress: Progress = quiet) -> tuple[Array, Array]:
    """`centre` (H, W, C) and `views` (N, H, W, C) at `offsets` (N, 2) -> each pixel's shift and confidence (H, W)."""
    low, high = _range(centre, views, offsets)
    planes = np.linspace(low, high, min(int((high - low) / PLANE_PX) + 1, MOST_PLANES))
    costs = [_costs(centre, views, offsets, shift) for shift in track(planes.tolist(), "Sweeping", progress)]
    return _best(np.stack(costs, -1), centre, planes)


def _range(centre: Array, views: Array, offsets: Array) -> tuple[float, float]:
    """The shifts that the scene takes up, from a wide search on small copies."""
    shrink = int(np.clip(min(centre.shape[:2]) // SEARCH_SIDE_PX, 1, MOST_SHRINK))

    def reduced(view: Array) -> Array:
        return np.atleast_3d(cv2.resize(view, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA))

    centre, views = reduced(centre), np.array([reduced(view) for view in views])
    planes = np.linspace(-1, 1, SEARCH_PLANES) * SEARCH_PX / MOST_SHRINK
    costs = np.stack([_costs(centre, views, offsets, shift) for shift in planes], -1)
    shifts, confidence = _best(costs, centre, planes)
    confident = shifts[confidence >= np.median(confidence)]
    low, high = np.quantile(confident, [STRAY_SHARE, 1 - STRAY_SHARE]) * shrink
    return float(low) - 1, float(high) + 1


def _costs(centre: Array, views: Array, offsets: Array, shift: float) -> Array:
    """(H, W): how far the views differ from the centre, mostly in the half of them that differs least."""
    mean_of_channels = np.full((1, centre.shape[2]), 1 / centre.shape[2])
    aligned = (shifted(view, -shift * offset) for view, offset in zip(views, offsets, strict=True))
    differences = np.stack([cv2.transform(cv2.absdiff(view, centre), mean_of_channels) for view in aligned])

    angles = np.arange(HALVES) * 2 * np.pi / HALVES
    in_half = np.c_[np.cos(angles), np.sin(angles)] @ offsets.T > -0.01
    members = np.vstack([in_half, np.ones(len(offsets))]) * offsets.any(1)
    weights = (members / members.sum(1, keepdims=True)).astype(np.float32)
    means = np.tensordot(weights, np.minimum(differences, WORST_DIFFERENCE), 1)
    return np.asarray(ALL_VIEWS_SHARE * means[-1] + (1 - ALL_VIEWS_SHARE) * means.min(0))


def _best(costs: Array, guide: Array, planes: Array) -> tuple[Array, Array]:
    """From costs (H, W, P): each pixel's shift, between the planes, and how far its cost stands out."""
    pooled = np.empty_like(costs)
    in_bands(_pool, len(costs), 8, costs, np.ascontiguousarray(guide, np.float32), pooled)
    # A wide, weak pooling decides only where there is no texture.
    pooled += WIDE_POOL_SHARE * cv2.blur(pooled, (WIDE_POOL_PX, WIDE_POOL_PX))

    best = pooled.argmin(-1)[..., None].clip(1, len(planes) - 2)
    before, least, after = (np.take_along_axis(pooled, best + k, -1)[..., 0] for k in (-1, 0, 1))
    vertex = np.clip((before - after) / np.maximum(2 * (before + after - 2 * least), 1e-9), -1, 1)
    shifts = planes[best[..., 0]] + vertex * (planes[1] - planes[0])
    confidence = np.clip(1 - (least + NOISE_COST) / (pooled.mean(-1) + NOISE_COST), 0, 1)
    return shifts.astype(np.float32), confidence


@kernel
def _pool(start: int, stop: int, costs: Array, guide: Array, pooled: Array) -> None:
    """Average each pixel's costs over neighbours of like colour, which probably lie at its depth."""
    height, width, _ = costs.shape
    for y in range(start, stop):
        for x in range(width):
            mean = pooled[y, x]
            total = np.float32(0)
            mean[:] = 0
            for j in range(max(y - POOL_REACH_PX, 0), min(y + POOL_REACH_PX + 1, height)):
                for i in range(max(x - POOL_REACH_PX, 0), min(x + POOL_REACH_PX + 1, width)):
                    unlike = 0.0
                    for c in range(guide.shape[2]):
                        unlike += abs(guide[j, i, c] - guide[y, x, c])
                    remote = ((j - y) ** 2 + (i - x) ** 2) / (2 * POOL_VARIANCE_PX2)
                    weight = np.float32(np.exp(-unlike / guide.shape[2] / POOL_COLOUR - remote))
                    total += weight
                    other = costs[j, i]
                    for k in range(len(mean)):
                        mean[k] += weight * other[k]
            mean /= total
