"""The compiled heart of a 3x3 convolution, by Winograd's F(4x4, 3x3) (Lavin and Gray 2016).

A tile of 4x4 results depends on 6x6 pixels. Those, and the weights, are each turned into 36 terms, in which the
convolution is one product for each term: 36 in place of 144. Pictures are (B, H, W, C), and a tile's corner is its
picture, row and column. A dilated tile takes every second or fourth pixel.
"""

import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import inlined, kernel
from lfrig.sr.ops.lanes import FLOAT_BYTES, LANES, Lanes, load, load_one, load_some, store, zeros

TILE_PX, SPAN_PX = 4, 6
TERMS = SPAN_PX**2
SUMS = 6  # of LANES numbers each, which is as many as AVX2 has registers for
GROUP = 4 * SUMS  # tiles, whose terms then stay in the cache

WEIGHT_TERMS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
"""The paper's G, which turns three weights along one axis into six terms."""

type Several = tuple[Lanes, ...]


@kernel
def convolve_tiles(corners: Array, dilation: int, x: Array, weights: Array, bias: Array, out: Array) -> None:
    """`weights` is (TERMS, C, K), and `out` has K channels. K is a multiple of LANES."""
    terms = _room_for_terms(x)
    mixed = _room_for_terms(out)
    for first in range(0, len(corners), GROUP):
        group = corners[first : first + GROUP]
        _input_terms(group, dilation, x, terms)
        _mix_channels(terms, weights, mixed)
        _write_results(group, dilation, mixed, bias, out)


@kernel
def weights_gradient(corners: Array, dilation: int, x: Array, result_gradient: Array) -> Array:
    """(TERMS, C, K): those tiles' share of the gradient of the weights' terms."""
    terms = _room_for_terms(x)
    gradient_terms = _room_for_terms(result_gradient)
    channels = x.shape[3]
    sums = np.zeros((TERMS, -(-channels // SUMS) * SUMS, gradient_terms.shape[2]), np.float32)
    for first in range(0, len(corners), GROUP):
        group = corners[first : first + GROUP]
        _input_terms(group, dilation, x, terms)
        _gradient_terms(group, dilation, result_gradient, gradient_terms)
        _add_over_tiles(len(group), terms, gradient_terms, sums)
    return sums[:, :channels, : result_gradient.shape[3]]


@kernel
def _room_for_terms(picture: Array) -> Array:
    """(GROUP, TERMS, C) in whole lanes, at the start of a cache line. A little past its end may be read."""
    channels = -(-picture.shape[3] // LANES) * LANES
    size = GROUP * TERMS * channels
    room = np.zeros(size + 2 * LANES, np.float32)
    start = -np.intp(room.ctypes.data) // FLOAT_BYTES % LANES
    return room[start : start + size].reshape(GROUP, TERMS, channels)


@kernel
def _input_terms(corners: Array, dilation: int, x: Array, terms: Array) -> None:
    _, height, width, channels = x.shape
    across = terms.shape[2]
    down = SPAN_PX * across
    reach = (SPAN_PX - 1) * dilation
    for tile in range(len(corners)):
        picture, top, left = corners[tile, 0], corners[tile, 1] - dilation, corners[tile, 2] - dilation
        is_inside = 0 <= top < height - reach and 0 <= left < width - reach
        # Lanes beyond a pixel's channels take in the next pixel's. They are never used, but must be there to read.
        is_inside &= _place(x, picture, top + reach, left + reach) + across <= x.size
        for channel in range(0, channels, LANES):
            start = tile * TERMS * across + channel
            for i in range(SPAN_PX):
                row = top + i * dilation
                line = start + i * down
                if is_inside:
                    pixels = _load_six(x, _place(x, picture, row, left) + channel, dilation * channels)
                else:
                    for j in range(SPAN_PX):
                        store(terms, line + j * across, _pixel_or_zero(x, picture, row, left + j * dilation, channel))
                    pixels = _load_six(terms, line, across)
                _store_all(terms, line, across, _terms_of_input(pixels))
            for column in range(start, start + down, across):
                _store_all(terms, column, down, _terms_of_input(_load_six(terms, column, down)))


@kernel
def _mix_channels(terms: Array, weights: Array, mixed: Array) -> None:
    _, channels, results = weights.shape
    across = terms.shape[2]
    for term in range(TERMS):
        for result in range(0, results, LANES):
            of_weights = (term * channels * results + result, results)
            for tile in range(0, GROUP, SUMS):
                line = tile * TERMS + term
                sums = _products(channels, terms, (line * across, 1), TERMS * across, weights, of_weights)
                _store_all(mixed, line * results + result, TERMS * results, sums)


@kernel
def _write_results(corners: Array, dilation: int, mixed: Array, bias: Array, out: Array) -> None:
    _, height, width, across = out.shape
    down = SPAN_PX * across
    for tile in range(len(corners)):
        picture, top, left = corners[tile, 0], corners[tile, 1], corners[tile, 2]
        for channel in range(0, across, LANES):
            start = tile * TERMS * across + channel
            for column in range(start, start + down, across):
                _store_all(mixed, column, down, _results_of_terms(_load_six(mixed, column, down)))
            for i in range(TILE_PX):
                pixels = _results_of_terms(_load_six(mixed, start + i * down, across))
                for j in range(TILE_PX):
                    y, x = top + i * dilation, left + j * dilation
                    if y < height and x < width:
                        store(out, _place(out, picture, y, x) + channel, pixels[j] + load(bias, channel))


@kernel
def _gradient_terms(corners: Array, dilation: int, gradient: Array, terms: Array) -> None:
    across = terms.shape[2]
    down = SPAN_PX * across
    for tile in range(len(corners)):
        picture, top, left = corners[tile, 0], corners[tile, 1], corners[tile, 2]
        for channel in range(0, across, LANES):
            start = tile * TERMS * across + channel
            for i in range(TILE_PX):
                row = top + i * dilation
                line = start + i * down
                for j in range(TILE_PX):
                    store(
                        terms, line + j * across, _pixel_or_zero(gradient, picture, row, left + j * dilation, channel)
                    )
                _store_all(terms, line, across, _terms_of_gradient(_load_six(terms, line, across)))
            for column in range(start, start + down, across):
                _store_all(terms, column, down, _terms_of_gradient(_load_six(terms, column, down)))


@kernel
def _add_over_tiles(tiles: int, terms: Array, gradient_terms: Array, total: Array) -> None:
    _, channels, results = total.shape
    across = terms.shape[2]
    for term in range(TERMS):
        for result in range(0, results, LANES):
            of_gradient = (term * results + result, TERMS * results)
            for channel in range(0, channels, SUMS):
                of_input = (term * across + channel, TERMS * across)
                sums = _products(tiles, terms, of_input, 1, gradient_terms, of_gradient)
                for n in range(SUMS):
                    at = (term * channels + channel + n) * results + result
                    store(total, at, load(total, at) + sums[n])


@inlined
def _products(
    count: int, numbers: Array, of_numbers: tuple[int, int], apart: int, lanes: Array, of_lanes: tuple[int, int]
) -> Several:
    """SUMS sums of `count` products. Each array is read from a (start, step), and each sum's numbers lie `apart`."""
    at, step = of_numbers
    lanes_at, lanes_step = of_lanes
    s0 = s1 = s2 = s3 = s4 = s5 = zeros()
    for _ in range(count):
        shared = load(lanes, lanes_at)
        s0 = s0 + load_one(numbers, at) * shared
        s1 = s1 + load_one(numbers, at + apart) * shared
        s2 = s2 + load_one(numbers, at + 2 * apart) * shared
        s3 = s3 + load_one(numbers, at + 3 * apart) * shared
        s4 = s4 + load_one(numbers, at + 4 * apart) * shared
        s5 = s5 + load_one(numbers, at + 5 * apart) * shared
        at += step
        lanes_at += lanes_step
    return s0, s1, s2, s3, s4, s5


@inlined
def _terms_of_input(p: Several) -> Several:
    """The paper's B transposed, along one axis."""
    first, last = 4 * p[0] - 5 * p[2] + p[4], 4 * p[1] - 5 * p[3] + p[5]
    even, odd = p[4] - 4 * p[2], p[3] - 4 * p[1]
    even_step, odd_step = p[4] - p[2], p[3] - p[1]
    return first, even + odd, even - odd, even_step + 2 * odd_step, even_step - 2 * odd_step, last


@inlined
def _results_of_terms(t: Several) -> Several:
    """Its A transposed."""
    even, odd = t[1] + t[2], t[1] - t[2]
    far_even, far_odd = t[3] + t[4], t[3] - t[4]
    return t[0] + even + far_even, odd + 2 * far_odd, even + 4 * far_even, odd + 8 * far_odd + t[5]


@inlined
def _terms_of_gradient(g: Several) -> Several:
    """Its A, on the first four."""
    even, odd = g[0] + g[2], g[1] + g[3]
    far_even, far_odd = g[0] + 4 * g[2], 2 * g[1] + 8 * g[3]
    return g[0], even + odd, even - odd, far_even + far_odd, far_even - far_odd, g[3]


@inlined
def _place(x: Array, picture: int, row: int, column: int) -> int:
    _, height, width, channels = x.shape
    return int(((picture * height + row) * width + column) * channels)


@inlined
def _pixel_or_zero(x: Array, picture: int, row: int, column: int, channel: int) -> Lanes:
    _, height, width, channels = x.shape
    is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    return load_some(x, _place(x, picture, row, column) + channel, (channels - channel) * is_inside)


@inlined
def _load_six(array: Array, at: int, step: int) -> Several:
    first = load(array, at), load(array, at + step), load(array, at + 2 * step)
    return *first, load(array, at + 3 * step), load(array, at + 4 * step), load(array, at + 5 * step)


@inlined
def _store_all(array: Array, at: int, step: int, values: Several) -> None:
    for n in range(len(values)):
        store(array, at + n * step, values[n])
