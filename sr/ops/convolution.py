"""The networks' 3x3 convolution. On a CPU in single precision it takes Winograd's way, which is faster than torch's."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

from lfrig.decode.support.arrays import Array
from lfrig.sr.ops.lanes import LANES
from lfrig.sr.ops.pool import in_shares, suits_kernels
from lfrig.sr.ops.winograd import TERMS, TILE_PX, WEIGHT_TERMS, convolve_tiles, weights_gradient

# Under any of these, making the terms costs more than they save.
FEWEST_CHANNELS = 12
FEWEST_PIXELS = 4096  # in all the batch
NARROWEST_TILES = 2

TERMS_OF_WEIGHTS = torch.from_numpy(np.kron(WEIGHT_TERMS, WEIGHT_TERMS)).float()
"""(TERMS, 9)."""


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, dilation: int = 1) -> Tensor:
    """(B, C, H, W) -> (B, K, H, W), with zeros beyond the edge. `weight` is (K, C, 3, 3)."""
    if not _suits_winograd(x, weight, dilation):
        return F.conv2d(x, weight, bias, padding=dilation, dilation=dilation)
    result: Tensor = _Winograd.apply(x, weight, bias, dilation)
    return result


def _suits_winograd(x: Tensor, weight: Tensor, dilation: int) -> bool:
    if not suits_kernels(x) or torch.is_autocast_enabled("cpu"):  # bfloat16 is left to torch
        return False
    count, channels, height, width = x.shape
    if weight.shape[1:] != (channels, 3, 3):  # the kernel checks no bounds, and torch will say what is wrong
        return False
    is_wide = min(height, width) >= NARROWEST_TILES * TILE_PX * dilation
    return is_wide and channels >= FEWEST_CHANNELS and count * height * width >= FEWEST_PIXELS


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.dilation = dilation
        return _convolved(_pixels(x), weight, bias, dilation)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        dilation = context.dilation
        needs_x, needs_weight, needs_bias, _ = context.needs_input_grad
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        of_x = convolve(gradient, weight.transpose(0, 1).flip(2, 3), None, dilation) if needs_x else None
        of_weight = _weights_gradient(x, gradient, dilation) if needs_weight else None
        of_bias = gradient.sum((0, 2, 3)) if needs_bias else None
        return of_x, of_weight, of_bias, None


def _pixels(x: Tensor) -> Array:
    """(B, H, W, C)."""
    return x.detach().permute(0, 2, 3, 1).contiguous().numpy()


def _convolved(x: Array, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    results, channels = weight.shape[:2]
    spare = -results % LANES
    by_tap = F.pad(weight.detach().permute(2, 3, 1, 0), (0, spare)).reshape(9, -1)
    terms = (TERMS_OF_WEIGHTS @ by_tap).reshape(TERMS, channels, -1).numpy()
    offsets = F.pad(weight.new_zeros(results) if bias is None else bias.detach(), (0, spare)).numpy()
    out = torch.empty(len(x), results + spare, *x.shape[1:3], memory_format=torch.channels_last)
    pixels = _pixels(out)
    corners = _corners(*x.shape[:3], dilation)
    in_shares(lambda share: convolve_tiles(share, dilation, x, terms, offsets, pixels), corners)
    return out[:, :results].detach()  # autograd forbids changing a function's result in place if that is a view


def _weights_gradient(x: Tensor, gradient: Tensor, dilation: int) -> Tensor:
    if torch.is_grad_enabled():  # its own gradient is wanted, which the kernel cannot give
        shape = (gradient.shape[1], x.shape[1], 3, 3)
        by_torch: Tensor = conv2d_weight(x, shape, gradient, padding=dilation, dilation=dilation)
        return by_torch
    pixels, gradient_pixels = _pixels(x), _pixels(gradient)
    corners = _corners(*pixels.shape[:3], dilation)
    shares = in_shares(lambda share: weights_gradient(share, dilation, pixels, gradient_pixels), corners)
    terms = torch.from_numpy(np.sum(shares, 0))
    by_tap = torch.tensordot(TERMS_OF_WEIGHTS.T, terms, 1)
    return torch.unflatten(by_tap, 0, (3, 3)).permute(3, 2, 0, 1)


@lru_cache(32)
def _corners(count: int, height: int, width: int, dilation: int) -> Array:
    """(tiles, 3): picture, row and column. Dilated tiles interleave."""
    rows, columns = (np.flatnonzero(np.arange(size) % (TILE_PX * dilation) < dilation) for size in (height, width))
    return np.stack(np.meshgrid(np.arange(count), rows, columns, indexing="ij"), -1).reshape(-1, 3)
