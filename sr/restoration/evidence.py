"""From what both arms saw to what the restorer is shown. Nothing here is learnt."""

from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.depth.synthetic_aperture import REACH_PX, PupilMoments, stop_filter
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support import arrays
from lfrig.decode.support.arrays import Array
from lfrig.sr.networks.layers import join, soft
from lfrig.sr.networks.restorer import DEPTHS, Evidence
from lfrig.sr.ops.pixels import box, luminance, resize
from lfrig.sr.restoration.filters import filters_for
from lfrig.sr.restoration.optics import RigOptics, filtered, hr_stop, nominal_optics

# The noise of a view's sample is this at ISO 100, times the root of the light. Filters are fitted for steps of it.
USUAL_NOISE, USUAL_LIGHT = 0.008, 0.2
NOISE_STEP, NOISIEST_STEP = 2.5, 3
DARKEST = 0.003  # under this, read noise outweighs shot noise
NOISE_STRIDE = 3  # views this far apart share no noise
SHARED_NOISE = 2.2  # neighbouring views are interpolated from the same sensor pixels, so averaging gains this much less
DENOISED_NOISE = 0.25  # of a view that is averaged with its neighbours, as a share of a sample's
MEDIAN_OF_NORMAL = 0.6745

VIEW_SOFTNESS = 0.08  # of the pupil's width: the least that the views' own blur can be reduced to without much noise
SIDE_VIEWS_AT = 0.27  # likewise
LEVEL_WINDOW_PX = 15
MOST_GAIN = 1.1  # between the arms. A wider gap is clipping or movement, which the restorer must see


@dataclass(frozen=True)
class Measurements:
    """One shot, in linear light."""

    optics: RigOptics
    moments: Tensor
    """(3, B, H, W), as `PupilMoments` takes them."""
    hr: Tensor
    """(3, sH, sW)."""
    noise: float
    """Of a view's sample, over the root of the light."""

    @classmethod
    def of(cls, lf: LightField, hr: Array, device: torch.device) -> Self:
        """`lf` must be a pair's, and `hr` (sH, sW, C) its HR image."""
        lenslets, arm = lf.provenance.lenslets, lf.provenance.hr_arm
        assert lenslets and arm
        taken = PupilMoments.of(lf, optics=nominal_optics(lenslets))
        moments = torch.from_numpy(taken.moments).to(device).movedim(-1, 0).expand(3, -1, -1, -1).contiguous()
        image = torch.tensor(hr, dtype=torch.float32, device=device).movedim(-1, 0).expand(3, -1, -1).contiguous()
        return cls(RigOptics(taken.pupil, hr_stop(arm)), moments, image, _noise_of(lf))

    @property
    def scale(self) -> int:
        return self.hr.shape[-1] // self.moments.shape[-1]

    def levelled(self) -> Self:
        """With the HR image on the views' brightness in each part. The filters would magnify any difference."""
        expected = through(self.optics, self.moments, [self.optics.hr])[:, 0]
        both = torch.cat([expected, F.avg_pool2d(self.hr, self.scale)])[None]
        in_views, in_hr = (box(box(both, LEVEL_WINDOW_PX), LEVEL_WINDOW_PX).clamp(min=0) + DARKEST).chunk(2, 1)
        gain = (in_views / in_hr).clamp(1 / MOST_GAIN, MOST_GAIN)
        return replace(self, hr=self.hr * F.interpolate(gain, scale_factor=self.scale)[0])


def through(optics: RigOptics, moments: Tensor, stops: list[Stop]) -> Tensor:
    """(C, B, H, W) -> (C, N, H, W): the picture through each stop, whatever its depth."""
    side = 2 * REACH_PX + 1
    taps = np.stack([stop_filter(optics.pupil, stop).T.reshape(-1, side, side) for stop in stops])
    return filtered(moments, torch.from_numpy(taps))


def small_stops(optics: RigOptics, steps: Array) -> list[Stop]:
    """The nearest to pinholes at `steps` (N, 2) that the views alone allow."""
    return [Stop((u, v), softness=VIEW_SOFTNESS * optics.pupil_steps) for u, v in steps.tolist()]


def evidence_from(shot: Measurements) -> Evidence:
    """A batch of one."""
    optics, moments = shot.optics, shot.moments
    grey = luminance(moments)[None]
    hr = resize(shot.hr, 2 / shot.scale)
    phases = F.pixel_unshuffle(hr[:, None], 2)
    stops = small_stops(optics, view_steps(3).reshape(-1, 2) * SIDE_VIEWS_AT * optics.pupil_steps)
    centre = through(optics, moments, stops[4:5])[:, 0]
    views, expected_hr = through(optics, grey, [*stops, optics.hr]).split([len(stops), 1], 1)
    noise_step = _noise_step(shot.noise, float(views.mean()))

    filters = filters_for(optics, noise_step, 2)
    candidates = filtered(moments, filters.of_views[:, :4].flatten(0, 1))
    candidates += filtered(phases, filters.of_hr[:, :4].flatten(0, 1))
    misfits = filtered(grey, filters.of_views[:, 4:].flatten(0, 1))
    misfits += filtered(luminance(phases)[None], filters.of_hr[:, 4:].flatten(0, 1))

    # Shot noise grows with the light, so misfits are measured against it.
    root_light = (box(views[:, 4:5], 3).clamp(min=0) + DARKEST).sqrt()
    power = misfits.square_().unflatten(1, (DEPTHS, -1)).sum(2) / (root_light * shot.noise) ** 2
    near = box(power, 3)
    near, wide = (torch.log(pooled + 1e-4) for pooled in (near, box(near, 5)))
    least_near, least_wide = near.amin(1, keepdim=True), wide.amin(1, keepdim=True)
    disagreement = (F.avg_pool2d(luminance(hr)[None, None], 2) - expected_hr) / root_light

    hr_share = optics.hr.diameter / optics.pupil_steps
    constants = [log(shot.noise / USUAL_NOISE), log(noise_step), 2 * (1 - hr_share), float(optics.hexagonal)]
    facts = [
        least_near / 2,
        least_wide / 2,
        (wide.mean(1, keepdim=True) - least_wide) / 2,
        soft(disagreement, 100),
        grey.new_tensor(constants)[None, :, None, None].expand(-1, -1, *grey.shape[2:]),
    ]

    def blocks(planes: Tensor, side: int) -> Tensor:
        return planes.reshape(1, planes.numel() // (grey[0, 0].numel() * side**2), side, side, *grey.shape[2:])

    return Evidence(
        candidates=blocks(_by_depth(candidates), 2),
        near_misfits=blocks(near - least_near, 1),
        wide_misfits=blocks(wide - least_wide, 1),
        hr=blocks(phases, 2),
        centre=blocks(centre, 1),
        views=blocks(views, 3),
        facts=blocks(torch.cat(facts, 1), 1),
        fine=blocks(_fine_candidates(shot, grey, noise_step) if shot.scale == 4 else grey[:, :0], 4),
    )


def _by_depth(candidates: Tensor) -> Tensor:
    """(colours, depths x phases, H, W) -> (depths, colours, phases x H x W)."""
    # They come channels last, and torch is quick to transpose only a plain matrix.
    return torch.stack([colour.flatten(1).contiguous().view(DEPTHS, -1) for colour in candidates], 1)


def _fine_candidates(shot: Measurements, grey: Tensor, noise_step: float) -> Tensor:
    filters = filters_for(shot.optics, noise_step, 4)
    phases = F.pixel_unshuffle(luminance(shot.hr)[None, None], 4)
    candidates = filtered(grey, filters.of_views.flatten(0, 1)).add_(filtered(phases, filters.of_hr.flatten(0, 1)))
    return join(candidates, phases)


def _noise_step(noise: float, light: float) -> float:
    """The noise beside the picture's contrast, as the nearest multiple of the usual that has filters."""
    multiple = noise / USUAL_NOISE * sqrt(USUAL_LIGHT / max(light, DARKEST))
    return float(NOISE_STEP ** min(max(round(log(multiple, NOISE_STEP)), 0), NOISIEST_STEP))


def _noise_of(lf: LightField) -> float:
    """From the fourth difference of 3x3 views near the centre, in which a scene leaves next to nothing."""
    stride = min(len(lf.views) // 2, NOISE_STRIDE) if lf.is_dense else 1
    views = arrays.luminance(lf.select(3, stride).views)
    second = np.array([1, -2, 1], np.float32) / np.sqrt(np.float32(6))
    difference = np.tensordot(np.outer(second, second), views, 2)
    relative = np.abs(difference) / np.sqrt(np.maximum(views[1, 1], 0) + DARKEST)
    noise = float(np.median(relative)) / MEDIAN_OF_NORMAL * SHARED_NOISE
    return max(noise, USUAL_NOISE / 2)
