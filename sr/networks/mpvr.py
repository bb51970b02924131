"""MPVR: multi-stream feature fusion, then reconstruction from reorganised views. It needs no HR image."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from lfrig.decode.support.progress import Progress, quiet
from lfrig.sr.networks.base import Network
from lfrig.sr.networks.distg import Attention, Convolution, act, channels_last, conv
from lfrig.sr.ops.pixels import resize
from lfrig.sr.ops.tiling import tiled

TILE_FEATURES = 2.5e7  # numbers in one layer's output
HALO_PX = 16
VIEWS = "(b v u) h w c"
STREAMS = {"spatial": VIEWS, "angular": "(b h w) v u c", "epi_h": "(b v h) u w c", "epi_v": "(b u w) v h c"}
"""The plane that each stream convolves."""


def _three(channels: int, dilation: int = 1) -> nn.Sequential:
    stack = nn.Sequential(
        *(layer for _ in range(3) for layer in (conv(channels, channels, dilation), nn.LeakyReLU(0.1, True)))
    )
    for weight in stack.parameters():
        nn.init.kaiming_normal_(weight, 0.1)
    return stack


class Fusion(nn.Module):
    """Equation 2: f(CA(SFE + AFE) + CA(EPI-H + EPI-V)), as a residual."""

    def __init__(self, channels: int, without: Sequence[str]) -> None:
        super().__init__()
        removed = {part.replace("-", "_") for part in without} | ({"epi_h", "epi_v"} if "epi" in without else set())
        kept = [name for name in STREAMS if name not in removed]
        self.streams = nn.ModuleDict({name: _three(channels, 2 if name == "spatial" else 1) for name in kept})
        self.attention = nn.ModuleList([] if "attention" in without else [Attention(channels), Attention(channels)])
        self.fuse = nn.Conv2d(channels, channels, 1, bias=False)

    def forward(self, x: Tensor, side: int) -> Tensor:
        sizes = {"v": side, "u": side, "h": x.shape[2], "w": x.shape[3]}
        sums = [torch.zeros_like(x), torch.zeros_like(x)]
        for name, stream in self.streams.items():
            planes = rearrange(x.permute(0, 2, 3, 1), f"{VIEWS} -> {STREAMS[name]}", **sizes)
            found = stream(channels_last(planes.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
            sums[name.startswith("epi")] += rearrange(found, f"{STREAMS[name]} -> {VIEWS}", **sizes).permute(0, 3, 1, 2)
        for k, attention in enumerate(self.attention):
            assert isinstance(attention, Attention)
            sums[k] = attention.weigh(sums[k], side * side)
        fused: Tensor = self.fuse(sums[0] + sums[1])
        return x + fused


class Residual(nn.Module):
    def __init__(self, channels: int, layer: type[nn.Conv2d] | type[nn.Conv3d] = Convolution) -> None:
        super().__init__()
        self.first, self.second = (layer(channels, channels, 3, padding=1, bias=False) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.second(act(self.first(x)))
        return residual.add_(x)


class MPVR(Network):
    name = protocol = "mpvr"
    hybrid = False
    recordable = True
    loss = "l1-epi"
    removable_parts = ("spatial", "angular", "epi", "epi-h", "epi-v", "attention", "reorganisation")
    subpixel_layers = ("up.4", "skip")
    bundled_shapes: ClassVar = {"scale": (2, 4), "views": (5,)}

    def __init__(
        self, scale: int = 2, views: int = 5, channels: int = 64, blocks: int = 4, without: Sequence[str] = ()
    ) -> None:
        super().__init__(scale=scale, views=views, channels=channels, blocks=blocks, without=list(without))
        c = channels
        self.lift = conv(1, c)
        self.fusions = nn.ModuleList(Fusion(c, without) for _ in range(blocks))
        self.before, self.after = (nn.Sequential(*(Residual(c) for _ in range(3))) for _ in range(2))
        self.along = nn.Sequential(*(Residual(c, nn.Conv3d) for _ in range(3)))
        self.middle = conv(c, c)
        leaky = partial(nn.LeakyReLU, 0.1, True)
        self.up = nn.Sequential(
            conv(c, c), leaky(), conv(c, c), leaky(), conv(c, c // 4 * scale**2), nn.PixelShuffle(scale)
        )
        self.out = nn.Sequential(conv(c // 4, c // 4), leaky(), conv(c // 4, 1))
        self.skip = conv(c, scale**2)  # not in the paper: a short path that makes the first steps count
        nn.init.zeros_(self.skip.weight)

    def forward(self, lr: Tensor, hr: Tensor | None = None) -> Tensor:
        side, scale = lr.shape[1], self.scales[0]
        views = lr.flatten(0, 2)[:, None]
        x = channels_last(self.lift((views - 0.5) * 4))
        for fusion in self.fusions:
            x = fusion(x, side)
        x = self.before(x)

        # Equation 3: each row of views is rebuilt as one stack, through 3-D blocks.
        if "reorganisation" not in self.settings["without"]:
            rows = rearrange(x, "(n u) c h w -> n c u h w", u=side).contiguous(memory_format=torch.channels_last_3d)
            x = channels_last(rearrange(self.along(rows), "n c u h w -> (n u) c h w"))
        x = self.after(self.middle(x) + x)
        residual: Tensor = self.out(self.up(x)) + F.pixel_shuffle(self.skip(x), scale)
        return resize(lr, scale) + residual.float().reshape(*lr.shape[:3], *residual.shape[-2:]) / 8

    def whole(self, lr: Tensor, hr: Tensor | None, progress: Progress = quiet) -> Tensor:
        side = int((TILE_FEATURES / lr.shape[1] ** 2 / self.settings["channels"]) ** 0.5)
        return tiled(self, [lr], side, HALO_PX, "MPVR", progress)
