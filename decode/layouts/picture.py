"""A light field in one picture file: an ESLF, whole views side by side, or a TIFF stack of views."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from einops import rearrange

from lfrig.decode.errors import RigError, about, note
from lfrig.decode.layouts.arrangement import Arrangement
from lfrig.decode.layouts.eslf import ILLUM_VIEWS, stated_grid
from lfrig.decode.layouts.stored_views import OUTSIDE_PUPIL, in_order, lit_views
from lfrig.decode.lightfield import LightField
from lfrig.decode.limits import require_room
from lfrig.decode.sensor.images import as_linear, display_to_linear, read_pages
from lfrig.decode.support.arrays import Array

FEWEST_VIEWS, MOST_VIEWS = 3, 33  # across
CLEAR_PERIOD = 0.6  # the share of the edges' variance that repeats
NEARLY_AS_CLEAR = 0.85  # a multiple of the period repeats as well as the period does
LINES = 256


def holds_light_field(path: Path) -> bool:
    with suppress(RigError):
        return "eslf" in path.name.lower() or bool(stated_grid(path) or _measured_layout(read_pages(path)[0], None))
    return False


def read_picture(path: Path, arrangement: Arrangement) -> tuple[LightField, int]:
    """The light field, and its bits per channel."""
    image, *others = pages = read_pages(path)
    stated = None if arrangement.grid else stated_grid(path)
    with about(path):
        require_room((len(pages), *image.shape))
        if others:
            linear, bits = as_linear(np.stack(pages), path)
            views = linear.reshape(*arrangement.grid_for(len(pages)), *image.shape)
            return in_order(path, views, lit_views(views), arrangement), bits
        (rows, columns), tiled = (stated, False) if stated else _layout(path, image, arrangement.grid)
        if min(rows, columns) < 1 or len(image) % rows or image.shape[1] % columns:
            raise RigError(f"does not divide into {rows}x{columns} views. Give their rows and columns with --grid.")

    linear, bits = (display_to_linear(image), 8 * min(image.itemsize, 2)) if stated else as_linear(image, path)
    pattern = "(v h) (u w) c" if tiled else "(h v) (w u) c"
    views = rearrange(linear, f"{pattern} -> v u h w c", v=rows, u=columns)
    valid = lit_views(views) if tiled else lit_views(views, OUTSIDE_PUPIL)
    return in_order(path, views, valid, arrangement), bits


def _layout(path: Path, image: Array, grid: tuple[int, int] | None) -> tuple[tuple[int, int], bool]:
    """The rows and columns of views, and whether they lie side by side."""
    if found := _measured_layout(image, grid):
        if found[1]:
            note(path, "it is read as {}x{} whole views side by side".format(*found[0]))
        return found
    if grid or "eslf" in path.name.lower():
        note(path, "it shows no period, so it is read as an ESLF of {}x{} views".format(*grid or (ILLUM_VIEWS,) * 2))
        return grid or (ILLUM_VIEWS, ILLUM_VIEWS), False
    raise RigError(
        "is one picture, and no grid of views shows in it. Run `rig decode` on a lenslet frame. "
        "For an ESLF, or views side by side, give --grid."
    )


def _measured_layout(image: Array, grid: tuple[int, int] | None) -> tuple[tuple[int, int], bool] | None:
    """In an ESLF the edges repeat with each lenslet, and among views side by side with each view."""
    grey = image.mean(-1, np.float32)
    found = [_period(lines, count) for lines, count in zip((grey.T, grey), grid or (None, None), strict=True)]
    (rows, down_tiled, down_clear), (columns, across_tiled, across_clear) = found
    least = 0.0 if grid else CLEAR_PERIOD
    if min(down_clear, across_clear) <= least or down_tiled != across_tiled:
        return None
    return (rows, columns), down_tiled


def _period(lines: Array, count: int | None) -> tuple[int, bool, float]:
    """Along lines (N, L): the number of views, whether they are whole ones, and how clearly that shows."""
    length = lines.shape[1]
    steps = np.abs(np.diff(lines[:: max(len(lines) // LINES, 1)], axis=1, prepend=np.nan)).mean(0)
    steps[0] = steps[1:].mean()
    edges = steps / (cv2.blur(steps[None], (2 * MOST_VIEWS + 1, 1))[0] + 1e-9)

    def repeating(period: int) -> float:
        folded = edges.reshape(-1, period).copy()
        folded[0, 0] = folded[1:, 0].mean()  # the picture's own border is no edge
        return float(1 - folded.var(0, ddof=1).mean() / max(folded.var(), 1e-12))

    counts = [
        n for n in ([count] if count else range(FEWEST_VIEWS, MOST_VIEWS + 1)) if length % n == 0 and 1 < n < length
    ]
    options = [(n, n, False) for n in counts] + [(length // n, n, True) for n in counts if length // n > n]
    scored = [(repeating(period), n, tiled) for period, n, tiled in sorted(options)]
    best = max((clear for clear, _, _ in scored), default=0)
    return next(((n, tiled, clear) for clear, n, tiled in scored if clear >= NEARLY_AS_CLEAR * best > 0), (0, False, 0))
