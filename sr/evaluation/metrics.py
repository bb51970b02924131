"""The papers' scores, on luma in [0, 1] with peak and data range 1, and no border cut."""

import torch
from torch import Tensor

WINDOW_REACH_PX, WINDOW_SIGMA_PX = 5, 1.5
CACHED_PIXELS = 2**16  # so many images are scored at once as stay in the processor's cache


def psnr(a: Tensor, b: Tensor) -> Tensor:
    """(..., H, W) -> (...) dB."""
    return -10 * torch.log10((a - b).square().mean((-2, -1)).clamp(min=1e-12))


def side_views(scores: Tensor) -> Tensor:
    """(V, U) -> (V * U - 1,), without the centre."""
    flat = scores.flatten()
    return torch.cat([flat[: len(flat) // 2], flat[len(flat) // 2 + 1 :]])


def ssim(a: Tensor, b: Tensor, data_range: float = 1.0) -> Tensor:
    """(..., H, W) -> (...), after Wang et al. 2004."""
    height, width = a.shape[-2:]
    at_once = max(CACHED_PIXELS // (height * width), 1)
    chunks = zip(*(images.reshape(-1, height, width).split(at_once) for images in (a, b)), strict=True)
    return torch.cat([_ssim(x, y, data_range) for x, y in chunks]).reshape(a.shape[:-2])


def _ssim(a: Tensor, b: Tensor, data_range: float) -> Tensor:
    moments = torch.stack([a, b, a * a, b * b, a * b])
    x, y, xx, yy, xy = _windowed(_windowed(moments, -2), -1)
    c1, c2 = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    index = (2 * x * y + c1) * (2 * (xy - x * y) + c2) / ((x * x + y * y + c1) * (xx - x * x + yy - y * y + c2))
    return torch.mean(index, (1, 2))


def _windowed(values: Tensor, axis: int) -> Tensor:
    """Gaussian means along one axis, wherever the window fits. It is cut down to fit an image as thin as an EPI."""
    reach = min(WINDOW_REACH_PX, (values.shape[axis] - 1) // 2)
    taps = torch.exp(-0.5 * (torch.arange(-reach, reach + 1) / WINDOW_SIGMA_PX) ** 2)
    length = values.shape[axis] - 2 * reach
    total = torch.zeros_like(values.narrow(axis, 0, length))
    for start, weight in enumerate((taps / taps.sum()).tolist()):
        total.add_(values.narrow(axis, start, length), alpha=weight)
    return total


def epi_ssim(a: Tensor, b: Tensor, data_range: float = 1.0) -> Tensor:
    """The mean SSIM of all horizontal and vertical EPIs of (V, U, H, W). It has no official definition."""
    return torch.stack(
        [ssim(a.permute(order), b.permute(order), data_range).mean() for order in [(0, 2, 1, 3), (1, 3, 0, 2)]]
    ).mean()
