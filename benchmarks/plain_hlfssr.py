"""HLFSSR-Net as its paper draws it, on macro-pixel images (B, C, 3H, 3W): the untrained baseline for speed."""

import torch
from einops import rearrange
from einops.layers.torch import Rearrange
from torch import nn
from torch.nn import functional as F

WIDTH, BLOCKS, VIEWS, SCALE = 64, 4, 3, 2


def within_views(inputs, outputs, views):
    """A view's neighbouring pixels lie `views` apart in a macro-pixel image."""
    return nn.Conv2d(inputs, outputs, 3, padding=views, dilation=views, bias=False)


def leaky(*layers):
    return nn.Sequential(*(step for layer in layers for step in (layer, nn.LeakyReLU(0.1, inplace=True))))


class Disentangling(nn.Module):
    def __init__(self, views):
        super().__init__()
        quarter, half = WIDTH // 4, WIDTH // 2
        self.spatial = leaky(within_views(WIDTH, WIDTH, views), within_views(WIDTH, WIDTH, views))
        gather, scatter = nn.Conv2d(WIDTH, quarter, views, views), nn.Conv2d(quarter, quarter * views**2, 1)
        self.angular = leaky(gather, scatter).append(nn.PixelShuffle(views))
        along = nn.Conv2d(WIDTH, half, (1, views**2), (1, views), (0, views * (views - 1) // 2))
        self.epi = leaky(along, nn.Conv2d(half, half * views, 1)).append(
            Rearrange("b (u c) h w -> b c h (w u)", u=views)
        )
        self.fuse = leaky(nn.Conv2d(2 * WIDTH + quarter, WIDTH, 1)).append(within_views(WIDTH, WIDTH, views))

    def forward(self, x):
        return x + self.fuse(torch.cat([self.spatial(x), self.angular(x), self.epi(x), self.epi(x.mT).mT], 1))


class Skipped(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def group(views):
    return Skipped(*(Disentangling(views) for _ in range(BLOCKS)), within_views(WIDTH, WIDTH, views))


class PlainHLFSSR(nn.Module):
    def __init__(self):
        super().__init__()
        self.of_views = nn.Sequential(
            within_views(1, WIDTH, VIEWS),
            Skipped(*(group(VIEWS) for _ in range(4)), within_views(WIDTH, WIDTH, VIEWS)),
            nn.Conv2d(WIDTH, WIDTH * SCALE**2, 1),
            Rearrange("b (c y x) (h v) (w u) -> b c (h y v) (w x u)", y=SCALE, x=SCALE, v=VIEWS, u=VIEWS),
        )
        self.of_hr = leaky(within_views(1, WIDTH, 1))
        self.of_hr.extend([within_views(WIDTH, WIDTH, 1), group(1), within_views(WIDTH, WIDTH, 1)])
        self.mix = nn.Sequential(
            within_views(2 * WIDTH, WIDTH, VIEWS),
            group(VIEWS),
            leaky(within_views(WIDTH, WIDTH, VIEWS)),
            within_views(WIDTH, 1, VIEWS),
        )

    def forward(self, lr, hr):
        """(B, 9, H, W) and (B, 1, 2H, 2W) -> (B, 9, 2H, 2W)."""
        from_views = self.of_views(rearrange(lr, "b (v u) h w -> b 1 (h v) (w u)", v=VIEWS))
        from_hr = F.interpolate(self.of_hr(hr), scale_factor=VIEWS)
        residual = F.pixel_unshuffle(self.mix(torch.cat([from_views, from_hr], 1)), VIEWS)
        return F.interpolate(lr, scale_factor=SCALE, mode="bicubic") + residual
