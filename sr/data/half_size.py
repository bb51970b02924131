"""A pair one size down, which has a truth for its side views: its own restored views.

Merely reducing those would give inputs with no noise, ghosts or defocus, and would favour networks that expect none.
So the restored light field is shot again, through the pair's own optics, by microlenses `scale` times as wide.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.support.arrays import Array
from lfrig.sr.data.samples import Sample
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.ops.pixels import decoded, encoded, grid_offsets, luminance, warp
from lfrig.sr.restoration.evidence import DARKEST, DENOISED_NOISE, Measurements
from lfrig.sr.restoration.optics import disc_quadrature, filtered, moment_taps, view_taps
from lfrig.sr.restoration.restored import Restoration, restored

RINGS = 4  # of points in the pupil


@dataclass(frozen=True)
class ShotAgain:
    original: Restoration
    """With its parallax widened, so that the smaller views have as much as the pair's own."""
    steps: Array
    """(V, U, 2): the views that are wanted."""
    scale: int
    gathered: Tensor
    """(3, P, h, w) linear: what the wider microlenses gather through each point of the pupil."""
    hr: Tensor
    """(3, sh, sw) linear."""
    rng: np.random.Generator

    @classmethod
    def of(cls, restoration: Restoration, steps: Array, scale: int, rng: np.random.Generator) -> ShotAgain:
        optics, stop = restoration.shot.optics, restoration.shot.optics.hr
        original = replace(restoration, pinholes=replace(restoration.pinholes, disparity=restoration.disparity * scale))
        points, weights = disc_quadrature(RINGS)
        over_pupil = decoded(_views(original, points * optics.pupil_steps / 2, scale))

        in_stop = points * stop.diameter / 2 + stop.centre
        over_stop = over_pupil if optics.hr_sees_whole_pupil else decoded(_views(original, in_stop, scale))
        refocusing = over_stop.new_tensor(-stop.focus_disparity * scale * in_stop)[..., None, None]
        hr = torch.tensordot(over_stop.new_tensor(weights), warp(over_stop, refocusing), 1)
        return cls(original, steps, scale, F.avg_pool2d(over_pupil, scale).transpose(0, 1), hr, rng)

    def truth(self) -> Tensor:
        """(V, U, 3, sh, sw) YCbCr."""
        return self._as_grid(_views(self.original, self.steps.reshape(-1, 2), self.scale))

    def as_shot(self) -> Sample:
        places = tuple(map(tuple, self.steps.reshape(-1, 2).tolist()))
        views = self._seen(view_taps(self.original.shot.optics.views, places, RINGS), DENOISED_NOISE)
        return self._sample(encoded(views.clamp(min=0).transpose(0, 1)), encoded(self.hr[None])[0])

    def restored(self, restorer: Restorer) -> Sample:
        shot = self.original.shot
        moments = self._seen(moment_taps(shot.optics.views, shot.optics.pupil, RINGS), noise_share=1)
        again = restored(Measurements(shot.optics, moments, self.hr, shot.noise), restorer)
        return self._sample(again.views(self.steps.reshape(-1, 2)), again.ycbcr)

    def _seen(self, taps: Tensor, noise_share: float) -> Tensor:
        """(3, N, h, w), with that share of the noise of one of the pair's samples."""
        clean = filtered(self.gathered, taps)
        root_light = (luminance(self.gathered.mean(1)).clamp(min=0) + DARKEST).sqrt()
        chance = clean.new_tensor(self.rng.standard_normal(clean.shape[1:], np.float32))
        return clean + chance * root_light * (self.original.shot.noise * noise_share)

    def _sample(self, views: Tensor, hr: Tensor) -> Sample:
        lr, truth = (grid[:, :, 0].contiguous() for grid in (self._as_grid(views), self.truth()))
        return Sample(lr, hr[:1].cpu(), grid_offsets(*lr.shape[:2]), truth)

    def _as_grid(self, views: Tensor) -> Tensor:
        return torch.unflatten(views, 0, self.steps.shape[:2]).cpu()


def _views(restoration: Restoration, steps: Array, scale: int) -> Tensor:
    """Cut to a multiple of the scale."""
    views = restoration.views(steps)
    height, width = (n // scale * scale for n in views.shape[-2:])
    return views[..., :height, :width]
