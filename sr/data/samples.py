"""A training sample, and the ways to make one from a light field."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.sr.ops.pixels import grid_offsets, resize, single_precision, warp
from lfrig.sr.ops.stereo import estimate_disparity


class Sample(NamedTuple):
    """Luma. A batch has one more axis in front."""

    lr: Tensor
    """(V, U, H, W)."""
    hr: Tensor
    """(1, sH, sW)."""
    offsets: Tensor
    """(V, U, 2)."""
    truth: Tensor
    """(V, U, sH, sW), or empty where the side views have no truth."""

    def to(self, device: torch.device) -> Sample:
        return Sample(*(part.to(device, non_blocking=True) for part in self))

    def batched(self) -> Sample:
        return Sample(*(part[None] for part in self))

    def first(self) -> Sample:
        """Of a batch."""
        return Sample(*(part[0] for part in self))

    def flipped(self, rng: np.random.Generator) -> Sample:
        """A random one of the eight orientations. Space and angle turn together, or parallax would reverse."""
        lr, hr, offsets, truth = self
        grids = [lr, truth] if truth.numel() else [lr]
        for axis in (0, 1):
            if rng.integers(2):
                grids = [grid.flip(axis, axis + 2) for grid in grids]
                hr = hr.flip(axis + 1)
                offsets = offsets.flip(axis) * torch.tensor([1, -1] if axis == 0 else [-1, 1])
        if rng.integers(2):
            grids = [grid.permute(1, 0, 3, 2) for grid in grids]
            hr = hr.mT
            offsets = offsets.transpose(0, 1).flip(2)
        truth = grids[1].contiguous() if truth.numel() else truth
        return Sample(grids[0].contiguous(), hr.contiguous(), offsets, truth)


def reduced(truth: Tensor, scale: int) -> Sample:
    """The papers' simulation: bicubic reduction of (V, U, H, W), the HR image being the true centre view."""
    truth = truth[..., : truth.shape[-2] // scale * scale, : truth.shape[-1] // scale * scale]
    return Sample(
        resize(truth, 1 / scale), truth[len(truth) // 2, len(truth) // 2][None], grid_offsets(*truth.shape[:2]), truth
    )


def corner(batch: Sample) -> Sample:
    """The top left quarter of each patch."""
    side, scale = batch.lr.shape[-1] // 2, batch.hr.shape[-1] // batch.lr.shape[-1]
    return batch._replace(lr=batch.lr[..., :side, :side], hr=batch.hr[..., : side * scale, : side * scale])


def is_bicubic(batch: Sample) -> Tensor:
    """(B,): whether the centre view is the HR image's bicubic reduction, as in the papers' simulated data."""
    centre = batch.lr[:, batch.lr.shape[1] // 2, batch.lr.shape[2] // 2]
    return (resize(batch.hr[:, 0], centre.shape[-1] / batch.hr.shape[-1]) - centre).abs().amax((1, 2)) < 1e-4


def parallax_shifts(batch: Sample) -> Tensor:
    """(B, V * U, 2): the whole pixels by which to move each view, so that reduction keeps the median disparity."""
    scale = batch.hr.shape[-1] // batch.lr.shape[-1]
    views, offsets = batch.lr.flatten(1, 2), batch.offsets.flatten(1, 2)
    with single_precision(views):
        typical = estimate_disparity(views[:, views.shape[1] // 2, None], views, offsets).flatten(1).median(1).values
    per_step = max(batch.lr.shape[1] // 2, 1)
    return (typical * (scale - 1) / per_step).round()[:, None, None] * offsets * per_step


def sheared(views: Tensor, shifts: Tensor, scale: int) -> Tensor:
    """(B, V, U, H, W), moved by `shifts` and cut to a multiple of the scale."""
    height, width = (n // scale * scale for n in views.shape[-2:])
    moved = warp(views.flatten(0, 2)[:, None], shifts.flatten(0, 1)[..., None, None]).reshape(views.shape)
    return moved[..., :height, :width]


def one_size_down(batch: Sample, shifts: Tensor | None = None) -> Sample:
    """The same problem at 1/s of the size, for which the captured views are the truth.

    Shrinking also shrinks the parallax, and would flatter a network that ignores it. So each light field is
    first sheared, by whole pixels, until its median disparity is what it was.

    A rig's views are reduced as a microlens twice as wide would sample them, which aliases. Only views that were
    themselves made by bicubic reduction are reduced that way again.
    """
    scale = batch.hr.shape[-1] // batch.lr.shape[-1]
    truth = sheared(batch.lr, parallax_shifts(batch) if shifts is None else shifts, scale)
    height, width = truth.shape[-2:]
    hr = batch.hr[..., : height * scale, : width * scale]
    pooled = torch.unflatten(F.avg_pool2d(truth.flatten(1, 2), scale), 1, truth.shape[1:3])
    lr = torch.where(is_bicubic(batch)[:, None, None, None, None], resize(truth, 1 / scale), pooled)
    return Sample(lr, resize(hr, 1 / scale), batch.offsets, truth)
