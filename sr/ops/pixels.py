"""Resizing, warping and colour, on tensors whose last two axes are y and x."""

from collections.abc import Callable
from functools import cache
from math import gcd

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.support import arrays
from lfrig.decode.support.arrays import Array
from lfrig.sr.ops.interpolation import interpolate


def linear_to_ycbcr(linear: Array, device: torch.device | None = None) -> Tensor:
    """(..., H, W, C) -> (..., C, H, W), where C is 3, or 1 for luma alone."""
    pixels = torch.from_numpy(np.require(linear, np.float32, ["C", "W"])).to(device)
    return arrays.linear_to_ycbcr(pixels, torch).movedim(-1, -3).contiguous()


def ycbcr_to_linear(ycbcr: Tensor, ceiling: float = torch.inf) -> Array:
    return arrays.ycbcr_to_linear(ycbcr.movedim(-3, -1).float(), ceiling, torch).cpu().numpy()


def encoded(linear: Tensor) -> Tensor:
    """(B, C, H, W) linear light -> YCbCr, or luma alone."""
    with single_precision(linear):
        return arrays.linear_to_ycbcr(linear.float().movedim(1, -1), torch).movedim(-1, 1)


def decoded(ycbcr: Tensor) -> Tensor:
    """The reverse of `encoded`."""
    return arrays.ycbcr_to_linear(ycbcr.float().movedim(1, -1), torch.inf, torch).movedim(-1, 1)


def luminance(linear: Tensor) -> Tensor:
    """(3, ...) -> (...)."""
    red, green, blue = arrays.LUMINANCE.tolist()
    return torch.mul(linear[0], red).add_(linear[1], alpha=green).add_(linear[2], alpha=blue)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Other CPUs, and GPUs such as a T4 or a V100, emulate it, which is slower than single precision."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def half_precision(device: torch.device, on_cpu: bool = False) -> torch.autocast:
    """For running a network. `on_cpu` also uses bfloat16, on CPUs that have it; results then agree to about 70 dB."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.float16)
    return torch.autocast("cpu", torch.bfloat16, enabled=on_cpu and has_fast_bfloat16(device))


def single_precision(x: Tensor) -> torch.autocast:
    """For geometry inside a mixed-precision network: products of slopes underflow in half precision."""
    return torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False)


def resize(x: Tensor, factor: float) -> Tensor:
    """Antialiased bicubic: MATLAB's imresize, but for the outer three pixels."""
    if factor == 1:
        return x
    height, width = x.shape[-2:]
    if max(height, width) * max(factor, 1) <= 256:  # on patches two small products are far faster
        with single_precision(x):
            return _resizer(height, factor, x.device).T @ (x.float() @ _resizer(width, factor, x.device))
    planes = _planar(x.reshape(1, -1, height, width).float())
    planes = interpolate(planes, factor, "bicubic")
    return planes.reshape(*x.shape[:-2], *planes.shape[-2:])


@cache  # nothing may leave this file's caches: a CUDA graph goes on reading their memory
def _resizer(length: int, factor: float, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        identity = torch.eye(length, device=device)[None, None]
        return F.interpolate(identity, (length, int(length * factor)), mode="bicubic", antialias=True)[0, 0]


def spread(x: Tensor, factor: float) -> Tensor:
    """(B, C, H, W), bilinearly: for smooth fields such as shifts and weights."""
    return x if factor == 1 else interpolate(_planar(x), factor, "bilinear")


def _planar(x: Tensor) -> Tensor:
    """A network's results come channels last. With few channels, that makes resampling up to five times slower."""
    return x.contiguous()


def box(x: Tensor, side: int) -> Tensor:
    """The mean over a window, on (B, C, H, W)."""
    return _over_windows(x.float(), side, torch.sum) / side**2


def extremes(x: Tensor, side: int) -> Tensor:
    """(B, 1, H, W) -> (B, 2, H, W): the greatest and the least in a window."""
    return torch.cat([_over_windows(x, side, torch.amax), _over_windows(x, side, torch.amin)], 1)


def _over_windows(x: Tensor, side: int, combine: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Down, and then across. On few channels this is ten times as fast as torch's pooling or convolution."""
    padded = F.pad(x, (side // 2,) * 4, "replicate")
    down = combine(padded.unfold(2, side, 1), -1)
    return combine(down.unfold(3, side, 1), -1)


def slopes(x: Tensor) -> Tensor:
    """(B, 1, H, W) -> (B, 2, H, W): d/dx and d/dy."""
    p = F.pad(x, (1, 1, 1, 1), "replicate")
    return torch.cat([p[..., 1:-1, 2:] - p[..., 1:-1, :-2], p[..., 2:, 1:-1] - p[..., :-2, 1:-1]], 1) / 2


def warp(image: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """`image` (B, C, H, W) sampled at each pixel plus `flow` (B, 2, H, W), which is (x, y) in pixels.

    A coarser flow gives a result of its own size. One of (B, 2, 1, 1) moves the whole image.
    """
    height, width = (flow if flow.shape[-2:] != (1, 1) else image).shape[-2:]
    across, down, per_pixel = _sampling_grid(height, width, image.device)
    grid = (torch.addcmul(across, flow.float(), per_pixel) + down).permute(0, 2, 3, 1)
    # A CPU gives each picture of a batch to one thread, so a single picture goes in as a batch of bands.
    bands = gcd(height, torch.get_num_threads()) if len(grid) == 1 and not image.is_cuda else 1
    grid = torch.unflatten(grid, 1, (bands, -1)).flatten(0, 1)
    moved = F.grid_sample(image.float().expand(len(grid), -1, -1, -1), grid, mode, "border", align_corners=False)
    return torch.unflatten(moved, 0, (-1, bands)).movedim(1, 2).flatten(2, 3)


@cache
def _sampling_grid(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """In `grid_sample`'s units: the columns' centres (2, 1, W), the rows' (2, H, 1), and one pixel (2, 1, 1)."""
    with torch.inference_mode(False):
        per_pixel = torch.tensor([2 / width, 2 / height], device=device)[:, None, None]
        x, y = ((torch.arange(n, device=device) + 0.5) * 2 / n - 1 for n in (width, height))
        return torch.stack([x, 0 * x])[:, None], torch.stack([0 * y, y])[..., None], per_pixel


def grid_offsets(rows: int, columns: int) -> Tensor:
    """(V, U, 2): each view's (u, v), the outermost being 1 from the centre."""
    v, u = (torch.arange(n) - (n - 1) / 2 for n in (rows, columns))
    return torch.stack(torch.meshgrid(u, v, indexing="xy"), -1) / max((max(rows, columns) - 1) / 2, 1)
