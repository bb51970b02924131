"""Choose the rectangle of view pixels that is lit."""

import numpy as np

from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import Lattice, ViewGrid, apply_affine
from lfrig.decode.support.arrays import Array

SMALLEST_VIEW_PX = 4


def lit_grid(lattice: Lattice) -> ViewGrid:
    """The largest grid of square pixels, one pitch wide, that only lit microlenses feed."""
    view_from_index = np.eye(2)
    if lattice.kind == "hexagonal":
        # Either the rows or the columns of a hexagonal array run along the sensor.
        first = 30 * np.round(lattice.rotation_deg / 30)
        angles = np.radians([first, first + 60])
        view_from_index = np.array([np.cos(angles), np.sin(angles)])
    reach = lattice.lit @ view_from_index.T
    low = np.floor(reach.min(0))
    width, height = (np.ceil(reach.max(0)) - low + 1).astype(int)
    index_from_view = np.eye(3)
    index_from_view[:2] = np.linalg.solve(view_from_index, np.c_[np.eye(2), low])
    grid = ViewGrid(index_from_view, int(width), int(height))

    index = np.round(apply_affine(index_from_view, grid.pixels()), 6)
    key = np.array([1, 1 << 20])
    corners = [np.c_[i(index[..., :1]), j(index[..., 1:])] for i in (np.floor, np.ceil) for j in (np.floor, np.ceil)]
    return cropped_to(grid, np.isin(np.array(corners, int) @ key, lattice.lit @ key).min(0))


def cropped_to(grid: ViewGrid, usable: Array) -> ViewGrid:
    """The largest rectangle of the grid in which `usable` (H, W) is all true."""
    columns = np.arange(grid.width)
    heights = np.zeros_like(columns)
    lefts = np.zeros_like(columns)
    rights = np.full_like(columns, grid.width)
    area = 0
    box = (0, 0, 0, 0)
    for y, row in enumerate(usable):
        # Each column keeps the tallest rectangle that ends on this row, and how far it reaches sideways.
        heights = np.where(row, heights + 1, 0)
        run_left = np.maximum.accumulate(np.where(row, 0, columns + 1))
        run_right = np.minimum.accumulate(np.where(row, grid.width, columns)[::-1])[::-1]
        lefts = np.where(row, np.maximum(lefts, run_left), 0)
        rights = np.where(row, np.minimum(rights, run_right), grid.width)
        areas = heights * (rights - lefts)
        x = int(np.argmax(areas))
        if areas[x] > area:
            area = areas[x]
            box = (int(lefts[x]), int(y + 1 - heights[x]), int(rights[x] - lefts[x]), int(heights[x]))
    if min(box[2:]) < SMALLEST_VIEW_PX:
        raise RigError("leaves almost no usable field. Light the whole array, and centre both arms on it.")
    return grid.cropped(*box)
