"""The networks' 3x3 convolution beside torch's, on a CPU in single precision: python benchmarks/convolution.py"""

from functools import partial

import torch
from common import timed
from torch.nn import functional as F

from lfrig.sr.networks.distg import channels_last
from lfrig.sr.ops.convolution import convolve

REPEATS = 30


def milliseconds(run, x, weight):
    """Alone, and with both gradients."""
    gradient = torch.ones_like(x)
    alone = timed(lambda: run(x, weight), REPEATS)[0]
    with_gradients = timed(lambda: torch.autograd.grad(run(x, weight), (x, weight), gradient), REPEATS)[0]
    return alone * 1000, with_gradients * 1000


for channels in (16, 32, 64):
    sizes = (1, channels, 217, 329), (channels, channels, 3, 3)
    given = [channels_last(torch.randn(size)).requires_grad_() for size in sizes]
    ours, torchs = (milliseconds(run, *given) for run in (convolve, partial(F.conv2d, padding=1)))
    for label, own_ms, torch_ms in zip(("alone", "with gradients"), ours, torchs, strict=True):
        print(f"{channels} channels, {label}: {own_ms:.1f} ms against {torch_ms:.1f}, {torch_ms / own_ms:.1f}x as fast")
