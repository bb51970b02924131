"""Torch's `interpolate`, at several times its speed on a CPU. Torch gives the weights, and a kernel applies them."""

from functools import lru_cache
from math import ceil
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import kernel
from lfrig.sr.ops.lanes import LANES, load, load_one, store, zeros
from lfrig.sr.ops.pool import in_shares, suits_kernels

type Mode = Literal["bicubic", "bilinear"]

REACH_PX = {"bicubic": 2, "bilinear": 1}  # on the coarser of the two grids


class Taps(NamedTuple):
    """Along one axis, for each block of results."""

    starts: Array
    """The first pixel that the block draws on."""
    weights: Array
    """(blocks, pixels, results in a block)."""


def interpolate(x: Tensor, factor: float, mode: Mode) -> Tensor:
    """(B, C, H, W). Bicubic is antialiased."""
    if x.requires_grad or not suits_kernels(x):
        return _by_torch(x, factor, mode)
    height, width = x.shape[-2:]
    down, across = _taps(height, factor, mode, 1), _taps(width, factor, mode, LANES)
    out = x.new_empty(*x.shape[:2], int(height * factor), int(width * factor))
    planes, results = x.flatten(0, 1).numpy(), out.flatten(0, 1).numpy()
    in_shares(lambda rows: _interpolate_rows(rows, planes, down, across, results), np.arange(out.shape[2]))
    return out


def _by_torch(x: Tensor, factor: float | tuple[float, float], mode: Mode) -> Tensor:
    return F.interpolate(x, scale_factor=factor, mode=mode, antialias=mode == "bicubic")


@lru_cache(64)
def _taps(length: int, factor: float, mode: Mode, block: int) -> Taps:
    reach = REACH_PX[mode] * max(1, 1 / factor)
    span = min(ceil((block - 1) / factor + 2 * reach), length)
    first_centres = (np.arange(0, int(length * factor), block) + 0.5) / factor - 0.5
    starts = np.clip(np.floor(first_centres - reach).astype(int) + 1, 0, length - span)

    # A comb of that period has one tooth under each block, so its interpolation gives that tooth's weights.
    combs = (torch.arange(length) % span == torch.arange(span)[:, None]).float()
    responses = _by_torch(combs[None, None], (1, factor), mode)[0, 0]
    by_block = F.pad(responses, (0, -responses.shape[1] % block)).reshape(span, -1, block).numpy()
    comb_of = (starts[:, None] + np.arange(span)) % span
    return Taps(starts, by_block[comb_of, np.arange(len(starts))[:, None]])


@kernel
def _interpolate_rows(rows: Array, planes: Array, down: Taps, across: Taps, out: Array) -> None:
    blocks, span, _ = across.weights.shape
    line = np.empty(planes.shape[2], np.float32)
    result = np.empty(blocks * LANES, np.float32)
    for plane in range(len(planes)):
        for row in rows:
            line[:] = 0
            for tap in range(down.weights.shape[1]):
                weight, source = down.weights[row, tap, 0], planes[plane, down.starts[row] + tap]
                for x in range(len(line)):
                    line[x] += weight * source[x]

            for block in range(blocks):
                total = zeros()
                for tap in range(span):
                    weights = load(across.weights, (block * span + tap) * LANES)
                    total = total + load_one(line, across.starts[block] + tap) * weights
                store(result, block * LANES, total)
            target = out[plane, row]
            for x in range(len(target)):
                target[x] = result[x]
