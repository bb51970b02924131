"""A plane sweep that allows for occlusion. Shifts are those of the outermost view, in pixels."""

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import kernel
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.decode.support.shift import B_SPLINE, shifted

PLANE_PX = 0.2
MOST_PLANES = 96
SEARCH_PX = 32  # each way
SEARCH_PLANES, SEARCH_SIDE_PX, MOST_SHRINK = 49, 48, 4
STRAY_SHARE = 0.002  # of the pixels at each end of the range
HALVES = 8  # ways to split the views, since something near hides a point from those on one side
WORST_DIFFERENCE = 0.15  # of encoded values; a hidden view counts no more than this
ALL_VIEWS_SHARE = 0.15  # of the cost; the rest is the best half's
SLOPE_COST, JUMP_COST = 0.002, 0.02  # of moving to the next plane between two pixels, and to any other
EDGE_COLOUR, EDGE_SHARE = 0.02, 0.1  # across a change of colour well over this, those costs fall to this share
PATHS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))
VERTEX_WINDOW_PX, CONFIDENCE_WINDOW_PX = 3, 5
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
        small: Array = cv2.resize(view, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        return np.atleast_3d(small)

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
    centre = shifted(centre, np.zeros(2), B_SPLINE)
    aligned = (shifted(view, -shift * offset, B_SPLINE) for view, offset in zip(views, offsets, strict=True))
    differences = np.stack([cv2.transform(cv2.absdiff(view, centre), mean_of_channels) for view in aligned])

    angles = np.arange(HALVES) * 2 * np.pi / HALVES
    in_half = np.c_[np.cos(angles), np.sin(angles)] @ offsets.T > -0.01
    members = np.vstack([in_half, np.ones(len(offsets))]) * offsets.any(1)
    weights = (members / members.sum(1, keepdims=True)).astype(np.float32)
    means = np.tensordot(weights, np.minimum(differences, WORST_DIFFERENCE), 1)
    return np.asarray(ALL_VIEWS_SHARE * means[-1] + (1 - ALL_VIEWS_SHARE) * means.min(0))


def _best(costs: Array, guide: Array, planes: Array) -> tuple[Array, Array]:
    """From costs (H, W, P): each pixel's shift, between the planes, and how far its cost stands out."""
    totals = np.zeros_like(costs)
    colours = np.ascontiguousarray(guide, np.float32)
    for down, across in PATHS:
        _add_path(costs, colours, down, across, totals)

    best = totals.argmin(-1)[..., None].clip(1, len(planes) - 2)
    # The paths cling to whole planes, so the place between them comes from the views' own costs. Those form a V.
    pooled = cv2.blur(costs, (VERTEX_WINDOW_PX,) * 2)
    before, least, after = (np.take_along_axis(pooled, best + k, -1)[..., 0] for k in (-1, 0, 1))
    vertex = np.clip((before - after) / (2 * np.abs(np.maximum(before, after) - least) + NOISE_COST), -0.5, 0.5)
    shifts = planes[best[..., 0]] + vertex * (planes[1] - planes[0])

    # Confidence is the views' own word, without the smoothness that fills in where they are silent.
    window = (CONFIDENCE_WINDOW_PX,) * 2
    chosen, usual = (cv2.blur(c, window) for c in (np.take_along_axis(costs, best, -1)[..., 0], costs.mean(-1)))
    confidence = np.clip(1 - (chosen + NOISE_COST) / (usual + NOISE_COST), 0, 1)
    return shifts.astype(np.float32), confidence


@kernel
def _add_path(costs: Array, guide: Array, down: int, across: int, totals: Array) -> None:
    """Add the least cost of reaching each pixel and plane from that direction (Hirschmueller 2008)."""
    height, width, planes = costs.shape
    reached = np.zeros((2, width, planes + 2), np.float32)  # this row and the last, with a dear plane at each end
    reached[:, :, 0] = reached[:, :, -1] = 1e6
    for row in range(height):
        y = row if down >= 0 else height - 1 - row
        for column in range(width):
            x = column if across >= 0 else width - 1 - column
            here, cost, total = reached[y % 2, x], costs[y, x], totals[y, x]
            from_y, from_x = y - down, x - across
            if 0 <= from_y < height and 0 <= from_x < width:
                unlike = 0.0
                for c in range(guide.shape[2]):
                    unlike += abs(guide[y, x, c] - guide[from_y, from_x, c]) / guide.shape[2]
                firmness = EDGE_SHARE + (1 - EDGE_SHARE) * np.exp(-unlike / EDGE_COLOUR)
                slope, jump = np.float32(SLOPE_COST * firmness), np.float32(JUMP_COST * firmness)
                last = reached[from_y % 2, from_x]
                least = last.min()
                for k in range(planes):
                    sloping = min(last[k], last[k + 2]) + slope
                    here[k + 1] = cost[k] + min(last[k + 1], sloping, least + jump) - least
            else:
                here[1:-1] = cost
            for k in range(planes):
                total[k] += here[k + 1]
