"""The disentangling block of DistgSSR (Wang et al. 2022).

Features are a batch of views, (B * A * A, C, H, W), channels last. The paper's macro-pixel layout needs
dilated convolutions and transposed copies for the same arithmetic, and runs at half the speed.
"""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from lfrig.sr.ops.convolution import convolve

BLOCK_REACH = 3  # pixels


def act(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.1, inplace=True)


class Convolution(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.bias, self.dilation[0])


def conv(channels_in: int, channels_out: int, dilation: int = 1, bias: bool = False) -> nn.Conv2d:
    return Convolution(channels_in, channels_out, 3, padding=dilation, dilation=dilation, bias=bias)


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


class Attention(nn.Sequential):
    """Channel attention, pooled over all the views of each light field."""

    def __init__(self, channels: int) -> None:
        super().__init__(
            nn.Linear(channels, channels // 4), nn.ReLU(), nn.Linear(channels // 4, channels), nn.Sigmoid()
        )

    def weigh(self, x: Tensor, views: int) -> Tensor:
        weights: Tensor = self(x.mean((2, 3)).unflatten(0, (-1, views)).mean(1))
        return x * weights.repeat_interleave(views, 0)[..., None, None]


class Block(nn.Module):
    """Spatial, angular and two EPI extractors (the EPI pair shares weights), then a fusion."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.taps = side | 1
        self.spatial1, self.spatial2 = conv(channels, channels), conv(channels, channels)
        self.angular1 = nn.Linear(side * side * channels, channels // 4, bias=False)
        self.angular2 = nn.Linear(channels // 4, side * side * channels // 4, bias=False)
        self.epi1 = nn.Conv2d(side * channels, channels // 2, (1, self.taps), bias=False)
        self.epi2 = nn.Linear(channels // 2, side * channels // 2, bias=False)
        self.fuse1 = nn.Linear(channels * 9 // 4, channels, bias=False)
        self.fuse2 = conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        a = self.side
        grid = rearrange(x, "(b v u) c h w -> b v u h w c", v=a, u=a)
        spatial = rearrange(act(self.spatial2(act(self.spatial1(x)))), "(b v u) c h w -> b v u h w c", v=a, u=a)
        angular = act(self.angular2(act(self.angular1(rearrange(grid, "b v u h w c -> b h w (v u c)")))))
        across = self._epi(rearrange(grid, "b v u h w c -> (b v) h w (u c)"), self.epi1.weight, (0, self.taps // 2))
        down = self._epi(
            rearrange(grid, "b v u h w c -> (b u) h w (v c)"), self.epi1.weight.transpose(2, 3), (self.taps // 2, 0)
        )
        parts = [
            spatial,
            rearrange(angular, "b h w (v u c) -> b v u h w c", v=a, u=a),
            rearrange(across, "(b v) h w (u c) -> b v u h w c", v=a, u=a),
            rearrange(down, "(b u) h w (v c) -> b v u h w c", v=a, u=a),
        ]
        fused: Tensor = self.fuse2(rearrange(act(self.fuse1(torch.cat(parts, -1))), "b v u h w c -> (b v u) c h w"))
        return fused.add_(x)

    def _epi(self, lines: Tensor, weight: Tensor, padding: tuple[int, int]) -> Tensor:
        mixed = F.conv2d(lines.permute(0, 3, 1, 2), weight, padding=padding)
        return act(self.epi2(act(mixed).permute(0, 2, 3, 1)))


class Group(nn.Module):
    def __init__(self, channels: int, side: int, blocks: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(Block(channels, side) for _ in range(blocks)))
        self.out = conv(channels, channels)
        self.reach = blocks * BLOCK_REACH + 1

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.out(self.blocks(x))
        return y.add_(x)
