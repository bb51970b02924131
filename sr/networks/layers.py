"""Parts that `warp` and the restorer share."""

import torch
from torch import Tensor, nn

from lfrig.sr.networks.distg import act, conv


class Residual(nn.Module):
    def __init__(self, channels: int, dilation: int = 1) -> None:
        super().__init__()
        self.first, self.second = conv(channels, channels, dilation, bias=True), conv(channels, channels)
        self.second.weight.data *= 0.2

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.second(act(self.first(x)))
        return residual.add_(x)


def head(channels_in: int, channels_out: int) -> nn.Conv2d:
    """A last layer that starts near zero."""
    layer = conv(channels_in, channels_out, bias=True)
    for parameter in layer.parameters():
        parameter.data *= 0.02
    return layer


def join(*parts: Tensor) -> Tensor:
    """Their channels together, laid out last."""
    return torch.cat([part.movedim(1, -1) for part in parts], -1).movedim(-1, 1)


def soft(x: Tensor, gain: float) -> Tensor:
    """Magnify small differences without letting large ones swamp the network."""
    size = x.abs() * gain
    return torch.copysign(torch.log(size + torch.sqrt(size * size + 1)), x)  # torch's asinh is not vectorised
