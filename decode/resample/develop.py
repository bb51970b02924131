"""The last step of both arms' kernels: a run of samples from camera colour to output colour.

Each loop runs along the samples and does one thing, so that it compiles to vector instructions.
"""

import numpy as np

from lfrig.decode.lightfield import CLIPPED, INVALID, OUT_OF_GAMUT
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import inlined

# The rows of the work array: three sums for each of three channels, then room for the steps below.
SIGNAL_SUM, WHITE_SUM, SATURATED_SUM, TERMS, TOTAL, BRIGHTEST, FLAGS, MIXED, WORK_ROWS = 0, 3, 6, 9, 15, 16, 17, 18, 21
ZERO = np.float32(0)
ONE = np.float32(1)
GAMUT_MARGIN = np.float32(0.002)  # noise alone takes black this far under zero
CLIPPED_WEIGHT = np.float32(0.05)  # a sample is clipped once saturated pixels hold this much of its weight
LEAST_SHARE = np.float32(0.02)  # a micro-image's edge can cut off nearly all the pixels of one colour


@inlined
def develop(work: Array, count: int, dimmest: np.float32, matrix: Array, out: Array, flags: Array) -> None:
    """Divide signal by white, apply `matrix`, and write `count` samples to the flat `out` and `flags`.

    `matrix` has 1 column for mono, 3 for RGB, or 6 for R, G, B, sqrt(RG), sqrt(GB), sqrt(RB).
    """
    channels = min(matrix.shape[1], 3)
    total, brightest, found = work[TOTAL], work[BRIGHTEST], work[FLAGS]
    red, green, blue = work[WHITE_SUM], work[WHITE_SUM + 1 % channels], work[WHITE_SUM + 2 % channels]
    for n in range(count):
        mean = (red[n] + green[n] + blue[n]) * np.float32(1 / 3)
        total[n] = ONE if (mean >= dimmest) & (min(red[n], green[n], blue[n]) >= LEAST_SHARE * mean) else ZERO
        brightest[n] = found[n] = ZERO
    for c in range(channels):
        term, signal, white = work[TERMS + c], work[SIGNAL_SUM + c], work[WHITE_SUM + c]
        for n in range(count):
            term[n] = total[n] * signal[n] / max(white[n], np.float32(1e-9))
            brightest[n] = max(brightest[n], term[n])
    for c in range(channels):
        # Green saturates first, which would leave highlights magenta: lift it to the other channels.
        term, saturated = work[TERMS + c], work[SATURATED_SUM + c]
        for n in range(count):
            term[n] = brightest[n] if saturated[n] > CLIPPED_WEIGHT else term[n]
            found[n] = np.float32(CLIPPED) if saturated[n] > CLIPPED_WEIGHT else found[n]
    for c in range(matrix.shape[1] - 3):
        root, first, second = work[TERMS + 3 + c], work[TERMS + c], work[TERMS + (c + 1) % 3]
        for n in range(count):
            root[n] = np.sqrt(max(first[n], ZERO) * max(second[n], ZERO))
    for k in range(len(matrix)):
        mixed = work[MIXED + k]
        for n in range(count):
            mixed[n] = ZERO
        for c in range(matrix.shape[1]):
            term, weight = work[TERMS + c], matrix[k, c]
            for n in range(count):
                mixed[n] += weight * term[n]

    red, green, blue = work[MIXED], work[MIXED + 1 % len(matrix)], work[MIXED + 2 % len(matrix)]
    for n in range(count):
        outside = np.float32(OUT_OF_GAMUT) if min(red[n], green[n], blue[n]) < -GAMUT_MARGIN else ZERO
        flags[n] = np.int32(found[n] + outside if total[n] > ZERO else np.float32(INVALID))
    if len(matrix) == 1:
        for n in range(count):
            out[n] = max(red[n], ZERO)
    else:
        for n in range(count):
            out[3 * n] = max(red[n], ZERO)
            out[3 * n + 1] = max(green[n], ZERO)
            out[3 * n + 2] = max(blue[n], ZERO)
