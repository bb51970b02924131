"""The compiled heart of the lenslet decoder.

The micro-images of LANES lenslets are copied side by side, so that every later loop runs across lenslets
and compiles to vector instructions. The lattice's rotation is then two shears: along the rows, then down
the columns (Catmull and Smith 1980). Together they are one bilinear interpolation.
"""

from typing import NamedTuple

import numpy as np

from lfrig.decode.resample.develop import ONE, WORK_ROWS, ZERO, develop
from lfrig.decode.sensor.frame import DARK_UNIT, KernelFrame
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import inlined, kernel

LANES = 144  # rows a power of two apart would share the same few cache lines
SKIPPED = -1  # in place of a plane's channel


class FlatField(NamedTuple):
    white: Array
    dark_offset: Array
    dimmest: np.float32
    """A sample with less of the white frame's light than this is invalid."""


class Angles(NamedTuple):
    steps: Array
    """Along one side of the grid of views."""
    sensor_from_step: Array
    """(2, 2), near the identity."""
    view_of: Array
    """Where in the output each (row, column) of steps goes."""


@inlined
def _blend(
    into: Array, first: Array, second: Array, third: Array, places: Array, shift: np.float32, keep: np.float32
) -> None:
    """into = keep * into + the value at `places + shift`, which lies in [0, 2) along three samples."""
    for n in range(len(into)):
        before = max(ONE - places[n] - shift, ZERO)
        after = max(places[n] + shift - ONE, ZERO)
        into[n] = keep * into[n] + second[n] + before * (first[n] - second[n]) + after * (third[n] - second[n])


@kernel
def sample_lenslets(
    start: int,
    stop: int,
    frame: KernelFrame,
    response: FlatField,
    centres: Array,
    angles: Angles,
    walls: Array,
    matrix: Array,
    out: Array,
    flags: Array,
) -> None:
    """Fill out (views, lenslets * C) and flags (views, lenslets) for lenslets start..stop.

    A pixel at d from a centre is inside that micro-image if |walls @ d| <= 1/2.
    """
    planes, origins, channels, step, clip_level = frame
    white, dark, dimmest = response
    steps, axes, view_of = angles
    used = np.flatnonzero(channels != SKIPPED)
    # The first plane of each channel starts its sums, and any other adds to them.
    keeps = np.array([(channels[:p] == channels[p]).any() for p in range(len(planes))], np.float32)
    count = len(steps)
    (_, height, width) = planes.shape
    shear = axes[0, 1] / axes[1, 1]
    across = steps * (axes[0, 0] - shear * axes[1, 0]) / step
    half_rows = int(steps[-1] * (abs(axes[1, 0]) + axes[1, 1]) / step) + 1
    half_columns = int(across[-1] + abs(shear) * (half_rows + 1)) + 1
    rows, columns = 2 * half_rows + 2, 2 * half_columns + 2

    patch = np.zeros((3, columns, LANES), np.float32)  # one row of signal, white and saturation
    sheared = np.zeros((len(planes), 3, rows, count, LANES), np.float32)
    place_x, place_y = np.zeros(LANES, np.float32), np.zeros((len(planes), LANES), np.float32)
    left, top, inside = np.zeros(LANES, np.int32), np.zeros(LANES, np.int32), np.zeros(LANES, np.float32)
    row_start, at_pixel, dark_counts = np.zeros(LANES, np.int32), np.zeros(LANES, np.uint32), np.zeros(LANES, np.int16)
    work = np.zeros((WORK_ROWS, LANES), np.float32)

    for first in range(start, stop, LANES):
        lanes = min(LANES, stop - first)
        sums = 2
        for p in used:
            plane, lit, offset, down = planes[p].ravel(), white[p].ravel(), dark[p].ravel(), place_y[p]
            for n in range(lanes):
                y = (centres[first + n, 1] - origins[p, 1]) / step
                x = (centres[first + n, 0] - origins[p, 0]) / step - shear * (y - np.floor(y))
                left[n], top[n] = int(np.floor(x)) - half_columns, int(np.floor(y)) - half_rows
                place_x[n], down[n] = x - np.floor(x), y - np.floor(y)

            for r in range(rows):
                for n in range(LANES):
                    row_start[n] = min(max(top[n] + r, 0), height - 1) * width
                saturated = ZERO
                for c in range(columns):
                    signal, weight, full = patch[0, c], patch[1, c], patch[2, c]
                    for n in range(LANES):
                        at_pixel[n] = row_start[n] + min(max(left[n] + c, 0), width - 1)
                    for n in range(LANES):
                        pixel = at_pixel[n]
                        full[n], weight[n] = plane[pixel], lit[pixel]
                        if len(offset):
                            dark_counts[n] = offset[pixel]
                    for n in range(LANES):
                        inside[n] = ONE if weight[n] != ZERO else ZERO  # hot pixels have no weight
                    for w in range(len(walls)):
                        per_x = np.float32(walls[w, 0] * step)
                        per_y = np.float32((walls[w, 1] + walls[w, 0] * shear) * step)
                        at = np.float32((walls[w, 0] * (c - half_columns) + walls[w, 1] * (r - half_rows)) * step)
                        for n in range(LANES):
                            reach = abs(at - per_x * place_x[n] - per_y * down[n])
                            inside[n] = inside[n] if reach <= np.float32(0.5) else ZERO
                    for n in range(LANES):
                        signal[n] = (full[n] - np.float32(dark_counts[n]) * DARK_UNIT) * inside[n]
                        weight[n] *= inside[n]
                        full[n] = inside[n] if full[n] >= clip_level else ZERO
                        saturated += full[n]
                if saturated > 0 and sums == 2:  # the third sum is skipped until it is needed
                    sums = 3
                    sheared[:, 2] = 0

                for u in range(count):
                    x = half_columns + across[u] + shear * (r - half_rows)
                    c = int(x)
                    shift = np.float32(x - int(x))
                    for s in range(sums):
                        _blend(sheared[p, s, r, u], patch[s, c], patch[s, c + 1], patch[s, c + 2], place_x, shift, ZERO)

        work[:] = 0
        for v in range(count):
            for u in range(count):
                y = half_rows + (axes[1, 0] * steps[u] + axes[1, 1] * steps[v]) / step
                r = int(y)
                shift = np.float32(y - int(y))
                for p in used:
                    for s in range(sums):
                        taps = sheared[p, s]
                        into = work[3 * s + channels[p]]
                        _blend(into, taps[r, u], taps[r + 1, u], taps[r + 2, u], place_y[p], shift, keeps[p])
                view = view_of[v, u]
                develop(work, lanes, dimmest, matrix, out[view, first * len(matrix) :], flags[view, first:])
