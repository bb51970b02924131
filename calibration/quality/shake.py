"""Tell a shaken picture from a defocused one."""

import cv2
import numpy as np

from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

TILE_PX, TILES = 192, 12
FINE_PX, BROAD_PX = 1.2, 3.0  # the two blurs under which an edge's slope is compared
DIRECTIONS = 6
LEAST_EDGE_PIXELS = 60
SHARPEST_SHARE = 0.2  # a scene has soft edges of its own, but shake leaves no sharp one
WEAKEST_SHARE = 0.15  # of the steepest slope in any tile
BORDER_PX = 9  # within this of a tile's border, the broad blur sees a mirror image
SHAKE_RATIO = 2.0


def shake_px(frame: Frame) -> float:
    """The length of a one-way smear in sensor pixels, or 0.

    Defocus blurs all directions alike. Shake blurs the edges that lie across it, and not those at right angles to them.
    """
    green = frame.planes[int(np.argmax(frame.channels == frame.channels.max() // 2))]
    edges = zip(*map(_edges, _busiest_tiles(green)), strict=True)
    directions, widths, slopes = (np.concatenate(part) for part in edges)
    # In a blank tile the strongest edges are noise, which is as sharp as can be.
    is_real = slopes > WEAKEST_SHARE * slopes.max(initial=0)
    directions, widths = directions[is_real], widths[is_real]
    sharpest = np.full(DIRECTIONS, np.nan)
    for direction in range(DIRECTIONS):
        if len(found := widths[directions == direction]) >= LEAST_EDGE_PIXELS:
            sharpest[direction] = np.quantile(found, SHARPEST_SHARE)
    at_right_angles = np.roll(sharpest, DIRECTIONS // 2)
    smeared = sharpest > SHAKE_RATIO * np.maximum(at_right_angles, 1.0)
    variance = np.max((sharpest**2 - at_right_angles**2)[smeared], initial=0)
    return float(np.sqrt(12 * variance) * frame.step)  # an even smear's variance is its length squared over 12


def _busiest_tiles(plane: Array) -> list[Array]:
    side = min(TILE_PX, *plane.shape)
    rows, columns = (length // side for length in plane.shape)
    coarse = cv2.resize(plane, (columns * 8, rows * 8), interpolation=cv2.INTER_AREA)
    contrast = coarse.reshape(rows, 8, columns, 8).std((1, 3))
    busiest = zip(*np.unravel_index(np.argsort(contrast, None)[-TILES:], contrast.shape), strict=True)
    return [plane[y * side : (y + 1) * side, x * side : (x + 1) * side] for y, x in busiest]


def _edges(tile: Array) -> tuple[Array, Array, Array]:
    """For each pixel on the crest of a strong edge: the edge's direction, the sigma of its blur, and its slope."""
    fine, broad = (np.stack(np.gradient(cv2.GaussianBlur(tile, (0, 0), sigma))) for sigma in (FINE_PX, BROAD_PX))
    fine_slope, broad_slope = np.hypot(*fine), np.hypot(*broad)
    is_strong = broad_slope > 0.4 * broad_slope.max()
    crest = is_strong & (fine_slope >= 0.97 * cv2.dilate(fine_slope, np.ones((3, 3))))
    crest &= np.pad(np.ones_like(crest[BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX]), BORDER_PX)
    # An edge of width w has squared slopes in the ratio (w^2 + broad^2) / (w^2 + fine^2).
    ratio = np.maximum(fine_slope[crest] / np.maximum(broad_slope[crest], 1e-9), 1.01) ** 2
    widths = np.sqrt(np.maximum((BROAD_PX**2 - FINE_PX**2 * ratio) / (ratio - 1), 0))
    directions = np.round(np.arctan2(*fine[:, crest]) / np.pi * DIRECTIONS).astype(int) % DIRECTIONS
    return directions, widths, broad_slope[crest]
