"""The all-in-focus picture of a pair, checked against what both arms saw, and the pinhole views that follow from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.depth import DepthMap
from lfrig.decode.support.arrays import Array
from lfrig.sr.networks.restorer import Restored, Restorer
from lfrig.sr.ops.pixels import box, decoded, encoded, half_precision, resize, spread, warp
from lfrig.sr.ops.stereo import seen_from
from lfrig.sr.restoration.evidence import Measurements, evidence_from, small_stops, through
from lfrig.sr.restoration.optics import HEXAGONAL_BLEND_PX2, RigOptics, disc_quadrature, filtered, moment_taps
from lfrig.sr.restoration.trust import trust_in_depth, trust_in_fit

FINEST_SCALE = 4  # diffraction leaves little beyond it, so x8 only adds what the HR image has in focus
CHECK_RINGS = 3
FALLEN_BACK_TRUST = 0.5


@dataclass(frozen=True)
class Restoration:
    """It stands in for the HR image wherever one is asked for."""

    ycbcr: Tensor
    """(3, sH, sW): the all-in-focus centre view."""
    disparity: Tensor
    """(1, 1, H, W) in view pixels for each step of one sensor pixel."""
    trust: Tensor
    """(1, 1, H, W): 1 where the result explains what both arms saw, and 0 where the views alone stand in for it."""
    shot: Measurements
    pinholes: Pinholes
    predicted: Tensor
    """The moments that the lf arm would have seen, had the restorer been right."""

    @cached_property
    def picture(self) -> Array:
        """(sH, sW, 3) linear."""
        return decoded(self.ycbcr[None])[0].movedim(0, -1).cpu().numpy()

    @property
    def depth(self) -> DepthMap:
        return DepthMap(self.disparity[0, 0].cpu().numpy(), self.trust[0, 0].cpu().numpy())

    @property
    def fallen_back(self) -> float:
        """The share of the picture that could not be restored."""
        return float((self.trust < FALLEN_BACK_TRUST).float().mean())

    def views(self, steps: Array) -> Tensor:
        """(N, 3, H, W) YCbCr: what pinholes at `steps` (N, 2) would see, at the views' own size.

        The centre is carried to each along the disparity. Whatever the lf arm saw that this does not explain, such as
        gloss or a surface that the centre cannot see, is then added.
        """
        optics = self.shot.optics
        stops = small_stops(optics, steps)
        seen, explained = (
            through(optics, torch.cat([self.shot.moments, self.predicted]), stops).transpose(0, 1).chunk(2, 1)
        )
        return encoded(seen + self.trust * (self.pinholes.at(steps) - explained))


@dataclass(frozen=True)
class Pinholes:
    """Views of a picture that has a depth, at the size of the lf arm's."""

    gathered: Tensor
    """(1, C, 4H, 4W) linear: what a microlens centred on each pixel would gather."""
    disparity: Tensor

    @classmethod
    def of(cls, sharp: Tensor, disparity: Tensor) -> Pinholes:
        """From the picture (1, C, 2H, 2W). Interpolating this again blurs it about as the objective does."""
        padded = F.pad(resize(sharp, 2), (1, 1, 1, 1), "replicate")
        across = padded[..., 2:] + padded[..., :-2]
        return cls((across[..., 2:, :] + across[..., :-2, :]) / 4, disparity)

    def at(self, steps: Array, focus_disparity: float = 0.0) -> Tensor:
        """(N, C, H, W), for `steps` (N, 2)."""
        offsets = torch.tensor(steps, dtype=torch.float32, device=self.disparity.device)
        disparity = seen_from(self.disparity.expand(len(offsets), -1, -1, -1) - focus_disparity, offsets)
        return warp(self.gathered, disparity * offsets[..., None, None])


@torch.no_grad()
def restored(shot: Measurements, network: Restorer) -> Restoration:
    finer = shot.hr if shot.scale > FINEST_SCALE else None
    if finer is not None:
        shot = replace(shot, hr=resize(finer, FINEST_SCALE / shot.scale))
    shot = shot.levelled()
    optics = shot.optics
    evidence = evidence_from(shot)
    with half_precision(shot.hr.device, on_cpu=True):
        found: Restored = network(evidence)
    disparity = found.blur_px / optics.pupil_steps
    pinholes = Pinholes.of(decoded(found.picture), disparity)
    predicted, predicted_hr = _as_the_arms_see(optics, pinholes)

    centre = evidence.centre.flatten(1, 3)
    predicted_centre = through(optics, predicted, small_stops(optics, np.zeros((1, 2))))[:, 0]
    seen = [centre[0], F.avg_pool2d(shot.hr, shot.scale)]
    trust = trust_in_fit(seen, [predicted_centre, predicted_hr], shot.noise)
    centre_ycbcr = encoded(centre)
    trust *= trust_in_depth(evidence, found.picture[:, :1], centre_ycbcr[:, :1], shot.noise)

    ycbcr = found.picture
    if shot.scale == FINEST_SCALE:
        ycbcr = torch.cat([found.fine_luma, resize(found.picture[:, 1:], 2)], 1)
    ycbcr = torch.lerp(resize(centre_ycbcr, shot.scale), ycbcr, spread(trust, shot.scale))
    if finer is not None:
        defocus_px = (disparity - optics.hr.focus_disparity) * optics.hr.diameter
        ycbcr = _with_finer_detail(ycbcr, encoded(finer[None]), trust * torch.exp(-defocus_px.square()))
    return Restoration(ycbcr[0], disparity, trust, shot, pinholes, predicted)


def _as_the_arms_see(optics: RigOptics, pinholes: Pinholes) -> tuple[Tensor, Tensor]:
    """The views' moments (3, B, H, W), and the HR image at their size (3, H, W)."""
    points, weights = disc_quadrature(CHECK_RINGS)
    views = pinholes.at(points * optics.pupil_steps / 2).transpose(0, 1)
    moments = filtered(views, moment_taps(optics.views, optics.pupil, CHECK_RINGS))
    if optics.hexagonal:
        moments = _blurred(moments, HEXAGONAL_BLEND_PX2)

    stop = optics.hr
    through_stop = pinholes.at(points * stop.diameter / 2 + stop.centre, stop.focus_disparity)
    hr = torch.tensordot(through_stop.new_tensor(weights), through_stop, 1)
    return moments, _blurred(hr[None], max(stop.blur_px2, 0))[0]


def _blurred(images: Tensor, variance_px2: float) -> Tensor:
    """(B, C, H, W), by a little."""
    return torch.lerp(images, box(images, 3), min(variance_px2 * 3 / 2, 1))


def _with_finer_detail(ycbcr: Tensor, finer: Tensor, sharpness: Tensor) -> Tensor:
    factor = finer.shape[-1] // ycbcr.shape[-1]
    detail = finer - resize(resize(finer, 1 / factor), factor)
    return resize(ycbcr, factor) + detail * spread(sharpness, finer.shape[-1] // sharpness.shape[-1])
