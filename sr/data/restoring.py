"""Samples for the restorer: the evidence of a rendered rig shot, and its truth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.support.arrays import Array
from lfrig.sr.data.rig_shots import RigShot
from lfrig.sr.networks.restorer import Evidence
from lfrig.sr.ops.pixels import encoded
from lfrig.sr.restoration.evidence import evidence_from


class RestoringSample(NamedTuple):
    """Each part is laid out as those of `Evidence` are. A batch has one more axis in front."""

    evidence: Evidence
    sharp: Tensor
    """YCbCr at x2."""
    fine_luma: Tensor
    """At x4."""
    blur_px: Tensor

    def to(self, device: torch.device) -> RestoringSample:
        evidence, *truth = self
        return RestoringSample(Evidence(*(part.to(device) for part in evidence)), *(part.to(device) for part in truth))

    def flipped(self, rng: np.random.Generator) -> RestoringSample:
        """A random one of the eight orientations."""
        axes = [axis for pair in [(1, 3), (2, 4)] if rng.integers(2) for axis in pair]
        order = (0, 2, 1, 4, 3) if rng.integers(2) else (0, 1, 2, 3, 4)
        evidence, *truth = self
        return RestoringSample(
            Evidence(*(part.flip(axes).permute(order) for part in evidence)),
            *(part.flip(axes).permute(order) for part in truth),
        )


@dataclass(frozen=True)
class RestoringScenes:
    bank: list[Array]
    has_truth = True
    reuse = 20

    def sample(self, rng: np.random.Generator, side: int, scale: int, validation: bool = False) -> RestoringSample:
        shot = RigShot(rng, self.bank, side)
        evidence = evidence_from(shot.measurements(scale).levelled())
        fine = shot.truth(np.zeros((1, 2)), 4).transpose(0, 1)
        return RestoringSample(
            Evidence(*(part[0].half().contiguous() for part in evidence)),
            F.pixel_unshuffle(encoded(F.avg_pool2d(fine, 2)), 2).reshape(3, 2, 2, side, side),
            F.pixel_unshuffle(encoded(fine)[:, :1], 4).reshape(1, 4, 4, side, side),
            shot.blur_px.reshape(1, 1, 1, side, side),
        )
