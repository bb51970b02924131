"""For each depth, the best linear filters over the views and the HR image.

They are Wiener filters for a flat picture whose detail falls as 1 / frequency, as most pictures' does. No picture
is needed to fit them: the covariance of any two measured pixels follows from the optics.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lfrig.decode.depth.synthetic_aperture import view_weights
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.microlens import disc_transform, gaussian_transfer
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.threads import shared_cache
from lfrig.sr.cache import made_once
from lfrig.sr.networks.restorer import BLURS_PX
from lfrig.sr.restoration.optics import HEXAGONAL_BLEND_PX2, RigOptics, disc_quadrature, moment_taps

VIEW_TAPS, HR_TAPS = 5, 7  # across, in view pixels
RINGS = 9
PERIOD_PX = 24  # pictures are taken to repeat at this distance, far beyond the filters' reach
HIGHEST_CYCLES = 2  # per view pixel; diffraction leaves little beyond

# What a picture is like. Amplitudes are in units of the noise of a view's sample at ISO 100.
DETAIL = 2.6
COARSEST_CYCLES = 0.03
LEVEL = 1e4  # the power of the mean over that of the coarsest detail: an even light must come out exactly

# How far the model may be off.
ARMS_APART_PX = 0.04
HR_CAUTION = 2.0  # on its noise; a wrong depth or a wrong blur rings most through the HR image
OPTICS_ERROR = 0.01  # of each moment's contrast
HEXAGONAL_ALIASING = 0.4


@dataclass(frozen=True)
class Filters:
    """Each gives, for every depth, the phases of the sharp picture. At x2 the misfits follow."""

    of_views: Tensor
    """(E, outputs, B, K, K)."""
    of_hr: Tensor
    """(E, outputs, s * s, L, L)."""


@shared_cache(128)
def filters_for(optics: RigOptics, noise: float, scale: int) -> Filters:
    """`noise` is a multiple of that at ISO 100. They are fitted once for each machine."""
    with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
        tensors = made_once("filters", (optics, noise, scale), lambda: vars(fitted_filters(optics, noise, scale)))
    return Filters(**tensors)


def fitted_filters(optics: RigOptics, noise: float, scale: int) -> Filters:
    model = _Model(optics, scale)
    moments, phases = len(view_weights(optics.pupil)), scale**2

    # The measurements are every moment and every HR phase, at each tap.
    places = [_taps(range(moments), VIEW_TAPS), _taps(range(moments, moments + phases), HR_TAPS)]
    measured = torch.cat(places)
    wanted = _taps(range(moments + phases, moments + 2 * phases), 1)
    among_measured, with_wanted = (model.lookup(measured, other) for other in (measured, wanted))

    hr_noise = HR_CAUTION * optics.hr_noise(scale)
    noise_levels = torch.where(measured[:, 0] < moments, noise, noise * hr_noise)
    patterns = _misfit_patterns(optics, measured, moments) if scale == 2 else None
    outputs = []
    for blur_px, spacing_px in zip(BLURS_PX, np.gradient(BLURS_PX), strict=True):
        covariances = model.covariances((blur_px + spacing_px * np.array([-0.3, 0.3])) / optics.pupil_steps)
        normal = covariances.take(among_measured)
        normal.diagonal().add_(noise_levels.double() ** 2)
        factor = torch.linalg.cholesky(normal)
        found = torch.cholesky_solve(covariances.take(with_wanted), factor)
        outputs.append(found if patterns is None else torch.cat([found, _misfit_filters(factor, patterns)], 1))

    of_views, of_hr = torch.stack(outputs).mT.float().split([len(part) for part in places], 2)
    return Filters(
        of_views.unflatten(2, (moments, VIEW_TAPS, VIEW_TAPS)).contiguous(),
        of_hr.unflatten(2, (phases, HR_TAPS, HR_TAPS)).contiguous(),
    )


def _taps(channels: range, side: int) -> Tensor:
    """(N, 3): the channel, y and x of each."""
    offsets = torch.arange(side) - side // 2
    return torch.as_tensor(torch.cartesian_prod(torch.tensor(channels), offsets, offsets))


def _misfit_patterns(optics: RigOptics, measured: Tensor, moments: int) -> Tensor:
    """(N, MISFITS): what a wrong depth adds to one pixel. It is parallax, a curve across the pupil, and defocus."""
    u, v = np.array(optics.pupil.steps).T / (optics.pupil_steps / 2)
    over_views = view_weights(optics.pupil) @ np.c_[u, v, u * u + v * v, u * u - v * v, 2 * u * v]
    by_channel: Tensor = torch.block_diag(torch.from_numpy(over_views), torch.ones(4, 1, dtype=torch.float64))
    return by_channel[measured[:, 0]] * (measured[:, 1:] == 0).all(1, keepdim=True)


def _misfit_filters(factor: Tensor, patterns: Tensor) -> Tensor:
    """How much of each pattern the measurements hold, beyond what a picture at this depth explains.

    The results are whitened, then given one common size, so that their power compares between depths as a
    likelihood does.
    """
    weighted = torch.cholesky_solve(patterns, factor)
    information = torch.linalg.cholesky(patterns.T @ weighted)
    whitened: Tensor = torch.linalg.solve_triangular(information, weighted.T, upper=False).T
    return torch.div(whitened, information.diagonal().log().mean().exp())


class _Model:
    """The channels are the views' moments, the HR image's phases, then the sharp picture's."""

    def __init__(self, optics: RigOptics, scale: int) -> None:
        self.optics = optics
        # A wave and its opposite are one, so half the plane serves. Axes are y and x, each split into the whole
        # cycles that a view's pixels cannot tell apart, and the rest.
        self.cycles_y = np.arange(HIGHEST_CYCLES * PERIOD_PX) / PERIOD_PX
        self.cycles_x = np.arange(-HIGHEST_CYCLES * PERIOD_PX, HIGHEST_CYCLES * PERIOD_PX) / PERIOD_PX
        self.waves = np.stack(np.meshgrid(self.cycles_x, self.cycles_y), -1)

        power = DETAIL**2 / ((self.waves**2).sum(-1) + COARSEST_CYCLES**2) / PERIOD_PX**2
        power[0] /= 2  # this row holds its own opposites
        power[0, len(self.cycles_x) // 2] *= LEVEL
        self.amplitude = np.sqrt(power)

        taps = moment_taps(optics.views, optics.pupil, RINGS).to(torch.complex64)
        offsets = torch.arange(taps.shape[-1]) - taps.shape[-1] // 2
        turns = torch.exp(2j * torch.pi * torch.arange(PERIOD_PX)[:, None] / PERIOD_PX * offsets)
        self.mixing = torch.einsum("bpjk,yj,xk->yxpb", taps, turns, turns).flatten(0, 1).contiguous()
        self.points = disc_quadrature(RINGS)[0] * optics.pupil_steps / 2

        phases = np.exp(2j * np.pi * self.waves @ view_steps(scale).reshape(-1, 2).T / scale)
        self.in_views = _by_alias(self.amplitude * optics.view_transfer(self.waves).prod(-1))[..., None]
        self.in_hr = phases * (self.amplitude * optics.hr_transfer(self.waves, scale).prod(-1))[..., None]
        self.in_sharp = _by_alias(phases * (self.amplitude * np.sinc(self.waves / scale).prod(-1))[..., None])
        self.moments = len(taps)
        self.channels = self.moments + 2 * scale**2

        # What the model does not know acts as noise that grows with the picture's contrast.
        self.hr_doubt = _by_alias(1 - gaussian_transfer(2 * ARMS_APART_PX**2, self.waves))[..., None].sqrt()
        # Interpolating from a hexagonal array turns the contrast that it loses into patterns that vary with the row.
        kept = gaussian_transfer(HEXAGONAL_BLEND_PX2, self.waves)
        self.view_doubt = _by_alias(HEXAGONAL_ALIASING * (1 - kept) / kept)[..., None]

    def covariances(self, disparities: Array) -> Tensor:
        """(y, x, channels, channels): of each channel with each other that far off, for a picture at any of these."""
        responses = torch.cat([self._responses(disparity) for disparity in disparities], 1)
        spectra = responses.mT @ responses.conj() / len(disparities)
        # An even light is known exactly, whatever else is not.
        of_views = spectra.diagonal(0, 1, 2)[1:, : self.moments]
        of_views += OPTICS_ERROR**2 * of_views.mean(1, keepdim=True)
        by_lag: Tensor = torch.fft.ifft2(spectra.unflatten(0, (PERIOD_PX, PERIOD_PX)), dim=(0, 1), norm="forward")
        return by_lag.real.contiguous()

    def _responses(self, disparity: float) -> Tensor:
        """(waves, independent parts, channels)."""
        along_y, along_x = (
            torch.from_numpy(np.exp(2j * np.pi * disparity * np.outer(cycles, places)).astype(np.complex64))
            for cycles, places in ((self.cycles_y, self.points[:, 1]), (self.cycles_x, self.points[:, 0]))
        )
        along_y, along_x = (along.unflatten(0, (-1, PERIOD_PX)).transpose(0, 1) for along in (along_y, along_x))
        parallax = (along_y[:, None, :, None] * along_x[None, :, None]).flatten(2, 3).flatten(0, 1)
        views = (parallax @ self.mixing) * self.in_views

        stop = self.optics.hr
        defocus = disc_transform(stop.diameter / 2, (disparity - stop.focus_disparity) * self.waves)
        seen_from = np.exp(2j * np.pi * (disparity - stop.focus_disparity) * self.waves @ stop.centre)
        hr = _by_alias(self.in_hr * (defocus * seen_from)[..., None])

        known = torch.cat([views, hr, self.in_sharp], 2)
        nothing = torch.zeros_like
        unknown = [torch.cat([nothing(views), hr * self.hr_doubt, nothing(hr)], 2)]
        if self.optics.hexagonal:
            unknown.append(torch.cat([views * self.view_doubt, nothing(hr), nothing(hr)], 2))
        return torch.cat([known, *unknown], 1)

    def lookup(self, first: Tensor, second: Tensor) -> Tensor:
        """(N, M): where the covariance of two taps lies in `covariances`."""
        y, x = ((first[:, None, axis] - second[None, :, axis]) % PERIOD_PX for axis in (1, 2))
        return ((y * PERIOD_PX + x) * self.channels + first[:, None, 0]) * self.channels + second[None, :, 0]


def _by_alias(values: Array) -> Tensor:
    """(y, x, ...) over all waves -> (waves, aliases, ...)."""
    split: Tensor = torch.from_numpy(values).unflatten(1, (-1, PERIOD_PX)).unflatten(0, (-1, PERIOD_PX))
    return split.movedim((1, 3), (0, 1)).flatten(2, 3).flatten(0, 1)
