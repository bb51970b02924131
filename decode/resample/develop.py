"""The last step of both arms' kernels: a run of samples from camera colour to output colour.

The loops have no branches, only choices between values, so that they compile to vector instructions.
"""

import numpy as np

from lfrig.decode.lightfield import CLIPPED, INVALID, OUT_OF_GAMUT
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import inlined

# The rows of the work array: three sums for each of three channels, then the three output colours.
SIGNAL_SUM, WHITE_SUM, SATURATED_SUM, SUMS, WORK_ROWS = 0, 3, 6, 9, 12
ZERO = np.float32(0)
ONE = np.float32(1)
GAMUT_MARGIN = np.float32(0.002)  # noise alone takes black this far under zero
CLIPPED_WEIGHT = np.float32(0.05)  # a sample is clipped once saturated pixels hold this much of its weight
LEAST_SHARE = np.float32(0.02)  # a micro-image's edge can cut off nearly all the pixels of one colour
UNLIT = np.float32(1e-9)

Six = tuple[np.float32, ...]


@inlined
def _rows(work: Array, first: int, channels: int) -> tuple[Array, Array, Array]:
    """Red, green and blue. A mono camera's one channel stands for all three."""
    return work[first], work[first + 1 % channels], work[first + 2 % channels]


@inlined
def _weights(matrix: Array, row: int) -> Six:
    """A row of the matrix, filled up with zeros."""
    own = matrix[row % len(matrix)]
    green, blue = (own[1], own[2]) if len(own) > 1 else (ZERO, ZERO)
    first_root, second_root, third_root = (own[3], own[4], own[5]) if len(own) > 3 else (ZERO, ZERO, ZERO)
    return own[0], green, blue, first_root, second_root, third_root


@inlined
def _dot(a: Six, b: Six) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4] + a[5] * b[5]


@inlined
def _root(a: np.float32, b: np.float32) -> np.float32:
    return np.float32(np.sqrt(max(a, ZERO) * max(b, ZERO)))


@inlined
def develop(work: Array, count: int, dimmest: np.float32, matrix: Array, out: Array, flags: Array) -> None:
    """Divide signal by white, apply `matrix`, and write `count` samples to the flat `out` and `flags`.

    `matrix` has 1 column for mono, 3 for RGB, or 6 for R, G, B, sqrt(RG), sqrt(GB), sqrt(RB).
    """
    channels = min(matrix.shape[1], 3)
    signal_r, signal_g, signal_b = _rows(work, SIGNAL_SUM, channels)
    white_r, white_g, white_b = _rows(work, WHITE_SUM, channels)
    saturated_r, saturated_g, saturated_b = _rows(work, SATURATED_SUM, channels)
    out_r, out_g, out_b = _rows(work, SUMS, 3)
    to_red, to_green, to_blue = _weights(matrix, 0), _weights(matrix, 1), _weights(matrix, 2)
    for n in range(count):
        light = (white_r[n] + white_g[n] + white_b[n]) * np.float32(1 / 3)
        is_valid = (light >= dimmest) & (min(white_r[n], white_g[n], white_b[n]) >= LEAST_SHARE * light)
        kept = ONE if is_valid else ZERO
        r = kept * signal_r[n] / max(white_r[n], UNLIT)
        g = kept * signal_g[n] / max(white_g[n], UNLIT)
        b = kept * signal_b[n] / max(white_b[n], UNLIT)

        # Green saturates first, which would leave highlights magenta: lift it to the other channels.
        brightest = max(r, g, b, ZERO)
        r = brightest if saturated_r[n] > CLIPPED_WEIGHT else r
        g = brightest if saturated_g[n] > CLIPPED_WEIGHT else g
        b = brightest if saturated_b[n] > CLIPPED_WEIGHT else b
        is_clipped = max(saturated_r[n], saturated_g[n], saturated_b[n]) > CLIPPED_WEIGHT

        terms = (r, g, b, _root(r, g), _root(g, b), _root(r, b))
        red, green, blue = _dot(to_red, terms), _dot(to_green, terms), _dot(to_blue, terms)
        is_outside = min(red, green, blue) < -GAMUT_MARGIN
        found = (np.float32(CLIPPED) if is_clipped else ZERO) + (np.float32(OUT_OF_GAMUT) if is_outside else ZERO)
        flags[n] = np.int32(found if is_valid else np.float32(INVALID))
        out_r[n], out_g[n], out_b[n] = max(red, ZERO), max(green, ZERO), max(blue, ZERO)

    if len(matrix) == 1:
        for n in range(count):
            out[n] = out_r[n]
    else:
        for n in range(count):
            out[np.uint64(3 * n)] = out_r[n]
            out[np.uint64(3 * n + 1)] = out_g[n]
            out[np.uint64(3 * n + 2)] = out_b[n]
