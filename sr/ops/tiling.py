"""Run a network on tiles, so that memory is bounded."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import torch
from torch import Tensor

from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.sr.ops.memory import shrinking

SMALLEST_TILE_PX = 16


def tiled(
    run: Callable[..., Tensor],
    inputs: Sequence[Tensor],
    side: int,
    halo: int,
    label: str = "",
    progress: Progress = quiet,
) -> Tensor:
    """`run(*inputs)`, in tiles of at most `side` pixels of the first input; the others may be finer.

    Tiles overlap by real pixels, never by padding: a mirrored border would reverse the parallax. With a
    halo as wide as the network's reach, the result is that of one pass. If a GPU has no room, they get smaller.
    """
    return shrinking(lambda side: _in_tiles(run, inputs, side, halo, label, progress), side, SMALLEST_TILE_PX)


def _in_tiles(
    run: Callable[..., Tensor], inputs: Sequence[Tensor], side: int, halo: int, label: str, progress: Progress
) -> Tensor:
    height, width = inputs[0].shape[-2:]

    def spans(length: int) -> list[tuple[int, int]]:
        return list(pairwise(torch.linspace(0, length, -(-length // side) + 1).round().int().tolist()))

    def part(x: Tensor, scale: int, top: int, bottom: int, left: int, right: int) -> Tensor:
        return x[..., top * scale : bottom * scale, left * scale : right * scale]

    whole = None
    for (top, bottom), (left, right) in track(list(product(spans(height), spans(width))), label, progress):
        y, x = max(top - halo, 0), max(left - halo, 0)
        window = (y, min(bottom + halo, height), x, min(right + halo, width))
        result = run(*(part(tensor, tensor.shape[-1] // width, *window) for tensor in inputs))
        scale = result.shape[-1] // (window[3] - x)
        if whole is None:
            whole = result.new_empty(*result.shape[:-2], height * scale, width * scale)
        part(whole, scale, top, bottom, left, right).copy_(
            part(result, scale, top - y, bottom - y, left - x, right - x)
        )
    assert whole is not None
    return whole
