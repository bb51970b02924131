"""Which view lies where. Other people's grids are often mirrored or transposed, which parallax shows."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt

import cv2
import numpy as np

from lfrig.decode.errors import RigError, note
from lfrig.decode.limits import ORDER_STEPS
from lfrig.decode.support.arrays import Array

FARTHEST_STEPS = 2  # from the middle; a lenslet camera's outer views are dim
LONGEST_SIDE_PX, SHORTEST_SIDE_PX = 400, 16
LEAST_PARALLAX_PX = 0.03
CLEAR_AGREEMENT = 0.5  # between the parallax along the rows and that along the columns
LEAST_LIKENESS = 0.3

ViewAt = Callable[[int, int], Array]
"""The stored view (H, W, C) in a row and a column, in any coding."""


@dataclass(frozen=True)
class Arrangement:
    """What is None is measured."""

    grid: tuple[int, int] | None = None
    """Rows and columns."""
    order: tuple[str, ...] | None = None
    """Of ORDER_STEPS, done in that order to the stored grid. With none it is taken as it is."""

    def grid_for(self, count: int) -> tuple[int, int]:
        """Of that many views, stored row by row."""
        rows, columns = self.grid or (isqrt(count), isqrt(count))
        if rows * columns == count:
            return rows, columns
        if self.grid:
            raise RigError(f"holds {count} views, not {rows}x{columns}. Mend --grid.")
        raise RigError(f"holds {count} views, which make no square. Give their rows and columns, as in --grid 3x5.")

    def places(self, subject: object, shape: tuple[int, ...], view_at: ViewAt) -> Array:
        """(V, U, 2): the stored row and column of each view, once the grid runs as lfrig's do."""
        places = np.moveaxis(np.indices(shape[:2]), 0, -1)
        for step in _measured_order(subject, shape, view_at) if self.order is None else self.order:
            places = places.swapaxes(0, 1) if step == "transpose" else np.flip(places, ORDER_STEPS.index(step))
        return places


MEASURED = Arrangement()


def outer_places(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """The views that are compared: left, right, top and bottom."""
    rows, columns = shape[:2]
    (top, bottom), (left, right) = (
        (max(n // 2 - FARTHEST_STEPS, 0), min(n // 2 + FARTHEST_STEPS, n - 1)) for n in (rows, columns)
    )
    return [(rows // 2, left), (rows // 2, right), (top, columns // 2), (bottom, columns // 2)]


def _measured_order(subject: object, shape: tuple[int, ...], view_at: ViewAt) -> tuple[str, ...]:
    """In a right grid, a thing moves along x from column to column, and the same way along y from row to row."""
    left, right, top, bottom = (_for_matching(view_at(*place)) for place in outer_places(shape))
    if min(shape[:2]) < 2 or min(left.shape) < SHORTEST_SIDE_PX:
        return ()
    by_column, by_row = _flow(left, right), _flow(top, bottom)
    # A repeating pattern gives wild matches, which must count no more than ordinary ones.
    usual_px = min(float(np.quantile(np.linalg.norm(flow, axis=-1), 0.9)) for flow in (by_column, by_row))
    by_column, by_row = (np.clip(flow, -usual_px, usual_px) for flow in (by_column, by_row))
    sizes = [float(np.sqrt(np.mean(np.sum(flow**2, -1)))) for flow in (by_column, by_row)]
    straight = float(np.mean(by_column[..., 0] * by_row[..., 1])) / max(sizes[0] * sizes[1], 1e-9)
    crossed = float(np.mean(by_column[..., 1] * by_row[..., 0])) / max(sizes[0] * sizes[1], 1e-9)
    agreement = max(straight, crossed, key=abs)
    if min(sizes) < LEAST_PARALLAX_PX or abs(agreement) < CLEAR_AGREEMENT:
        note(
            subject,
            "its parallax does not show the views' order, so they are taken as they are. --order overrules that",
        )
        return ()

    order = ("transpose",) * (abs(crossed) > abs(straight)) + ("flip-rows",) * (agreement < 0)
    if order:
        other = (*order[:-1], "flip-columns") if agreement < 0 else (*order, "flip-rows", "flip-columns")
        note(
            subject,
            f"its parallax shows the views out of order, so they are read with --order {','.join(order)}. Parallax "
            f"cannot tell near from far: if depth comes out inside out, give --order {','.join(other)}",
        )
    return order


def require_one_scene(first: Array, second: Array) -> None:
    """Numbered pictures need not be views at all."""
    small = [
        cv2.resize(_for_matching(view), (24, 24), interpolation=cv2.INTER_AREA).ravel() for view in (first, second)
    ]
    if min(map(np.ptp, small)) > 0 and np.corrcoef(small)[0, 1] < LEAST_LIKENESS:
        raise RigError("its pictures are not views of one scene. Name a folder that holds one light field.")


def _for_matching(view: Array) -> Array:
    """(h, w) uint8, with the cameras' gains and the coding taken out."""
    grey = np.nan_to_num(view[..., :3].mean(-1, np.float32), posinf=0)
    shrink = min(LONGEST_SIDE_PX / max(grey.shape), 1)
    grey = np.sqrt(np.maximum(cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), 0))
    return np.asarray(np.clip(128 + 45 * (grey - grey.mean()) / max(grey.std(), 1e-6), 0, 255), np.uint8)


def _flow(first: Array, second: Array) -> Array:
    """(h, w, 2), and 0 in the half of the picture that has least detail."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(0 if max(first.shape) < LONGEST_SIDE_PX / 2 else 1)
    flow = matcher.calc(first, second, np.zeros((*first.shape, 2), np.float32))
    corners = cv2.blur(cv2.cornerMinEigenVal(first, 5), (9, 9))
    return np.asarray(flow * (corners >= np.median(corners))[..., None])
