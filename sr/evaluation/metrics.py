"""The papers' scores, on luma in [0, 1] with peak and data range 1, and no border cut."""

import torch
from torch import Tensor
from torch.nn import functional as F


def psnr(a: Tensor, b: Tensor) -> Tensor:
    """(..., H, W) -> (...) dB."""
    return -10 * torch.log10((a - b).square().mean((-2, -1)).clamp(min=1e-12))


def side_views(scores: Tensor) -> Tensor:
    """(V, U) -> (V * U - 1,), without the centre."""
    flat = scores.flatten()
    return torch.cat([flat[: len(flat) // 2], flat[len(flat) // 2 + 1 :]])


def ssim(a: Tensor, b: Tensor, data_range: float = 1.0) -> Tensor:
    """(..., H, W) -> (...). Wang et al. 2004: an 11-tap Gaussian of sigma 1.5, cut down to fit thin images."""
    moments = torch.stack([a, b, a * a, b * b, a * b], -3).reshape(-1, 5, *a.shape[-2:])
    for axis in (2, 3):
        reach = min(5, (moments.shape[axis] - 1) // 2)
        taps = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device=a.device) / 1.5) ** 2)
        moments = F.conv2d(
            moments, (taps / taps.sum()).reshape((-1, 1) if axis == 2 else (1, -1)).expand(5, 1, -1, -1), groups=5
        )
    x, y, xx, yy, xy = moments.unbind(1)
    c1, c2 = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    index = (2 * x * y + c1) * (2 * (xy - x * y) + c2) / ((x * x + y * y + c1) * (xx - x * x + yy - y * y + c2))
    return index.mean((1, 2)).reshape(a.shape[:-2])


def epi_ssim(a: Tensor, b: Tensor, data_range: float = 1.0) -> Tensor:
    """The mean SSIM of all horizontal and vertical EPIs of (V, U, H, W). It has no official definition."""
    return torch.stack(
        [ssim(a.permute(order), b.permute(order), data_range).mean() for order in [(0, 2, 1, 3), (1, 3, 0, 2)]]
    ).mean()
