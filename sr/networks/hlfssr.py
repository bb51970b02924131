"""HLFSSR-Net, and the two networks that let it train with no truth for the side views.

The paper gives no widths. 64 channels and four blocks a group make 4.01M parameters, against its 4.03M.
"""

from math import ceil
from typing import ClassVar

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from lfrig.decode.support.progress import Progress, quiet
from lfrig.sr.networks.base import Network
from lfrig.sr.networks.distg import Attention, Group, act, channels_last, conv
from lfrig.sr.ops.convolution import convolve
from lfrig.sr.ops.pixels import box, resize, spread
from lfrig.sr.ops.tiling import tiled

LF_GROUPS = 4
LF_CONVOLUTIONS, MIX_CONVOLUTIONS = 2, 3  # those outside the groups; each reaches one pixel
OUTER_TILE_PX = 340  # in view pixels; it holds a whole capture
INNER_TILE_PX = {"cpu": 240, "cuda": 720}  # in HR pixels; a GPU has the memory, and idles on small tiles
IN_FOCUS = 0.1  # the HR image's disagreement with the centre view, as a share of the local contrast
LEAST_CONTRAST = 0.03


class HLFSSR(Network):
    name = "hlfssr"
    hybrid = takes_restored = recordable = True
    label_free_recipes = ("stable", "paper", "half-size")
    subpixel_layers = ("lf_up",)
    bundled_shapes: ClassVar = {"scale": (2,)}

    def __init__(self, scale: int = 2, channels: int = 64, blocks: int = 4) -> None:
        super().__init__(scale=scale, channels=channels, blocks=blocks)
        c = channels
        self.lf_in, self.lf_out = conv(1, c), conv(c, c)
        self.lf_groups = nn.Sequential(*(Group(c, 3, blocks) for _ in range(LF_GROUPS)))
        self.lf_up = nn.Conv2d(c, c * scale**2, 1)
        self.hr_in1 = conv(1, c)
        self.hr_in2 = conv(c, c)
        self.hr_group = Group(c, 1, blocks)
        self.hr_out = conv(c, c)
        self.mix_in = conv(2 * c, c)
        self.mix_group = Group(c, 3, blocks)
        self.mix_out1, self.mix_out2 = conv(c, c), conv(c, 1)

    @property
    def views(self) -> int:
        return 3

    def forward(self, lr: Tensor, hr: Tensor) -> Tensor:
        return resize(lr, self.scales[0]) + self._residual(self._lf_features(lr), self._hr_features(hr))

    def whole(self, lr: Tensor, hr: Tensor | None, progress: Progress = quiet) -> Tensor:
        assert hr is not None
        scale = self.scales[0]
        # How far one output pixel sees, in view pixels. The mixing stage works at the HR image's resolution.
        mix_reach = ceil((self.mix_group.reach + MIX_CONVOLUTIONS) / scale)
        feature_reach = LF_GROUPS * self.mix_group.reach + LF_CONVOLUTIONS
        inner_side = INNER_TILE_PX["cuda" if lr.is_cuda else "cpu"] // scale

        def staged(lr: Tensor, hr: Tensor) -> Tensor:
            progress("HLFSSR features", 0, 1)
            features = [self._lf_features(lr), self._hr_features(hr)]
            progress("HLFSSR features", 1, 1)
            # The mixing stage holds nine views at full resolution but reaches less far, so its tiles are small.
            return tiled(self._residual, features, inner_side, mix_reach, "HLFSSR views", progress)

        return resize(lr, scale) + tiled(staged, [lr, hr], OUTER_TILE_PX, feature_reach + mix_reach)

    def finished(self, result: Tensor, lr: Tensor, hr: Tensor | None) -> Tensor:
        """The paper's losses never score the centre view. Where the HR image reduces to that view, it is the answer."""
        assert hr is not None
        scale = self.scales[0]
        centre = lr[:, 1, 1, None]
        disagreement = box((centre - resize(hr, 1 / scale)) ** 2, 5)
        contrast = box((centre - box(centre, 5)) ** 2, 5) + LEAST_CONTRAST**2
        sharp = (2 - (disagreement / contrast).sqrt() / IN_FOCUS * 2).clamp(0, 1)
        result[:, 1, 1] = torch.lerp(result[:, 1, 1], hr[:, 0], spread(sharp, scale)[:, 0])
        return result

    def _lf_features(self, lr: Tensor) -> Tensor:
        x = channels_last(self.lf_in((lr.flatten(0, 2)[:, None] - 0.5) * 4))
        features: Tensor = self.lf_out(self.lf_groups(x))
        return features.add_(x)

    def _hr_features(self, hr: Tensor) -> Tensor:
        features: Tensor = self.hr_out(self.hr_group(self.hr_in2(channels_last(act(self.hr_in1((hr - 0.5) * 4))))))
        return features

    def _residual(self, lf: Tensor, hr: Tensor) -> Tensor:
        # The convolution of the two branches' concatenation, with the HR half done once for all nine views.
        of_lf, of_hr = self.mix_in.weight.chunk(2, 1)
        enlarged = F.pixel_shuffle(self.lf_up(channels_last(lf)), self.scales[0])
        x = convolve(channels_last(enlarged), of_lf) + convolve(channels_last(hr), of_hr).repeat_interleave(9, 0)
        x = self.mix_out2(act(self.mix_out1(self.mix_group(channels_last(x)))))
        return torch.reshape(x.float() / 4, (-1, 3, 3, *x.shape[-2:]))


class CVSNet(nn.Module):
    """Synthesises the central view (B, 1, H, W) from side views (B, N, H, W).

    It takes one 2x2 group. Without the paper's reorganisation it takes the 3x3, its centre blanked.
    """

    def __init__(self, channels: int = 64, blocks: int = 2, side: int = 2) -> None:
        super().__init__()
        self.lift = conv(1, channels)
        self.groups = nn.Sequential(*(Group(channels, side, blocks) for _ in range(4)))
        self.attention = Attention(channels)
        self.collapse = nn.Conv2d(side * side * channels, channels, 1)
        self.out = conv(channels, 1)
        nn.init.zeros_(self.out.weight)

    def forward(self, views: Tensor) -> Tensor:
        count = views.shape[1]
        x = self.attention.weigh(self.groups(channels_last(self.lift((views.flatten(0, 1)[:, None] - 0.5) * 4))), count)
        residual: Tensor = self.out(act(self.collapse(rearrange(x, "(b n) c h w -> b (n c) h w", n=count))))
        return views.mean(1, keepdim=True) + residual.float() / 4


class BDNetVDSR(nn.Module):
    """Learns how simulated data was reduced: a plain deep residual on bicubic reduction."""

    def __init__(self, scale: int, channels: int = 64, layers: int = 8) -> None:
        super().__init__()
        self.scale = scale
        self.body = nn.Sequential(_stack(scale**2, channels, layers - 1), conv(channels, 1))
        nn.init.zeros_(self.body[1].get_parameter("weight"))

    def forward(self, hr: Tensor) -> Tensor:
        residual: Tensor = self.body(F.pixel_unshuffle(hr - 0.5, self.scale))
        return resize(hr, 1 / self.scale) + residual.float()


class BDNetCBD(nn.Module):
    """Learns how a real rig degrades: as in CBDNet, one network maps the noise level for a small U-Net."""

    def __init__(self, scale: int, channels: int = 64) -> None:
        super().__init__()
        self.scale = scale
        self.level = _stack(scale**2, channels // 2, 4)
        self.level_out = conv(channels // 2, 1)
        self.encode = nn.ModuleList(
            [_stack(scale**2 + 1, channels, 2), _stack(channels, channels, 3), _stack(channels, channels, 3)]
        )
        self.decode = nn.ModuleList([_stack(channels, channels, 3), _stack(channels, channels, 2)])
        self.out = conv(channels, 1)
        nn.init.zeros_(self.out.weight)

    def forward(self, hr: Tensor) -> Tensor:
        x = F.pixel_unshuffle(hr - 0.5, self.scale)
        skips = [self.encode[0](torch.cat([x, F.softplus(self.level_out(self.level(x)))], 1))]
        for stage in self.encode[1:]:
            skips.append(stage(F.avg_pool2d(skips[-1], 2, ceil_mode=True)))
        x = skips.pop()
        for stage in self.decode:
            x = stage(F.interpolate(x, skips[-1].shape[-2:], mode="bilinear") + skips.pop())
        residual: Tensor = self.out(x)
        return resize(hr, 1 / self.scale) + residual.float()


def _stack(channels_in: int, channels: int, layers: int) -> nn.Sequential:
    pairs = [(conv(channels if n else channels_in, channels, bias=True), nn.ReLU()) for n in range(layers)]
    return nn.Sequential(*(layer for pair in pairs for layer in pair))
