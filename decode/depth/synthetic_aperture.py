"""What an ideal camera would see through a stop in the pupil, worked out from a lenslet camera's views.

The stored views are blurred across the pupil and hold ghosts of the neighbouring microlenses, so things in focus
seem to have parallax and true parallax reads short. Both faults are linear and known from the optics. A small
filter over all the views and a few pixels undoes them, for surfaces at any working distance.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander2d

from lfrig.decode.lightfield import INVALID, LightField
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.microlens import ViewOptics, gaussian_transfer
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.threads import shared_cache

DEGREE = 5  # of the polynomials over the pupil; diffraction leaves the views no finer structure
REACH_PX = 2
OFFSETS_PX = view_steps(2 * REACH_PX + 1).reshape(-1, 2).astype(int)
# The filters are fitted on waves of these frequencies, in cycles per view pixel, at these disparities.
FREQUENCIES = (np.arange(-9, 9) + 0.5) / 12
DISPARITIES = np.linspace(-0.42, 0.3, 13)
USUAL_DISPARITY = 0.15  # those within this count the most
USED_BLUR_PX = 0.7  # every use of the result smooths it by at least this
NOISE_TO_DETAIL = 1e-3  # the ratio of their variances in one view


@dataclass(frozen=True)
class Pupil:
    """Which views there are, and what they see. With no optics they are taken as pinholes."""

    steps: tuple[tuple[float, float], ...]
    optics: ViewOptics | None


@dataclass(frozen=True)
class PupilMoments:
    """A light field, reduced to a few weighted sums of its views."""

    pupil: Pupil
    moments: Array
    """(B, H, W, C)."""

    @classmethod
    def of(cls, lf: LightField, mix: Array | None = None, optics: ViewOptics | None = None) -> Self:
        """`mix` (C,) makes one channel of the colours. `optics` serve if the light field carries none."""
        steps = view_steps(len(lf.views), lf.view_step)[lf.valid_views]
        pupil = Pupil(tuple(map(tuple, steps.tolist())), lf.optics or optics)
        weights = np.zeros((len(view_weights(pupil)), *lf.valid_views.shape), np.float32)
        weights[:, lf.valid_views] = view_weights(pupil)
        moments = np.tensordot(weights, lf.views, 2)
        if lf.flags is not None:
            # Where dust or the lens barrel leaves a view unlit, the central view stands in.
            unlit = np.bitwise_or.reduce(lf.flags[lf.valid_views]) & INVALID > 0
            stand_ins = np.tensordot(weights, lf.flags[:, :, unlit] & INVALID, 2)
            moments[:, unlit] += stand_ins[..., None] * lf.centre[unlit]
        return cls(pupil, moments if mix is None else moments @ mix[:, None].astype(np.float32))

    def through(self, *stops: Stop) -> Array:
        """(K, H, W, C): the picture through each stop."""
        filters = np.stack([stop_filter(self.pupil, stop) for stop in stops], 1)
        _, height, width, _ = self.moments.shape
        padded = np.pad(self.moments, [(0, 0), (REACH_PX, REACH_PX), (REACH_PX, REACH_PX), (0, 0)], "edge")
        pictures = np.zeros((len(stops), *self.moments.shape[1:]), np.float32)
        for (left, top), weights in zip(OFFSETS_PX + REACH_PX, filters, strict=True):
            pictures += np.tensordot(weights, padded, 1)[:, top : top + height, left : left + width]
        return pictures


@lru_cache(64)
def view_weights(pupil: Pupil) -> Array:
    """(B, N): polynomials that count each view by its light, combined so that the moments' noise is white."""
    steps = np.array(pupil.steps)
    brightness = pupil.optics.brightness(steps) if pupil.optics else np.ones(len(steps))
    amplitude = np.sqrt(np.maximum(brightness / brightness.max(), 0))
    u, v = steps.T / max(np.abs(steps).max(), 1)
    low_enough = np.indices((DEGREE + 1,) * 2).sum(0).ravel() <= DEGREE
    polynomials = legvander2d(u, v, [DEGREE, DEGREE])[:, low_enough]
    directions, strengths, _ = np.linalg.svd(polynomials * amplitude[:, None], full_matrices=False)
    return np.asarray(directions[:, strengths > 1e-6 * strengths[0]].T * amplitude)


@dataclass(frozen=True)
class _Waves:
    spatial: Array
    angular: Array
    best_taps: Array
    """(taps, 2Q): times the wanted transfer of each wave, real parts and then imaginary ones, it gives the filter."""


@shared_cache(8)
def _waves(pupil: Pupil) -> _Waves:
    """Least squares over surfaces whose detail falls as 1 / frequency, as most pictures' does."""
    steps = np.array(pupil.steps)
    weights = view_weights(pupil)
    half_plane = np.array([(x, y) for x in FREQUENCIES for y in FREQUENCIES if y > 0])
    frequencies = np.vstack([np.zeros(2), half_plane, half_plane[np.hypot(*half_plane.T) < 0.25] / 4])
    angular = frequencies[:, None] * DISPARITIES[:, None]
    if pupil.optics:
        in_views = pupil.optics.response(steps, frequencies, angular)
    else:
        in_views = np.exp(2j * np.pi * angular @ steps.T)
    in_moments = in_views @ weights.T
    at_offsets = np.exp(2j * np.pi * frequencies @ OFFSETS_PX.T)
    design = (at_offsets[:, None, :, None] * in_moments[:, :, None]).reshape(angular.size // 2, -1)

    aliased = frequencies - np.round(frequencies)
    microlens = np.abs(np.sinc(frequencies).prod(1))
    smoothing = gaussian_transfer(USED_BLUR_PX**2, aliased)
    detail = microlens * smoothing / np.maximum(np.hypot(*frequencies.T), FREQUENCIES[1] - FREQUENCIES[0])
    power = np.outer(detail**2, 1 / (1 + (DISPARITIES / USUAL_DISPARITY) ** 2)).ravel()
    amplitude = np.tile(np.sqrt(power / power.sum()), 2)
    weighted = _real_and_imaginary(design).T * amplitude
    normal = weighted @ weighted.T + NOISE_TO_DETAIL * np.eye(len(weighted))
    best_taps = np.linalg.inv(normal) @ (weighted * amplitude)
    return _Waves(frequencies.repeat(len(DISPARITIES), 0), angular.reshape(-1, 2), best_taps)


def _real_and_imaginary(values: Array) -> Array:
    """The taps are real, so each complex equation is two real ones."""
    return np.concatenate([values.real, values.imag])


@lru_cache(1024)
def stop_filter(pupil: Pupil, stop: Stop) -> Array:
    """(offsets, B)."""
    waves = _waves(pupil)
    wanted = _real_and_imaginary(stop.transfer(waves.spatial, waves.angular))
    taps = (waves.best_taps @ wanted).reshape(len(OFFSETS_PX), -1)
    # An even light must come out exactly, or brightness would pass for parallax.
    even_light = taps.sum(0) @ view_weights(pupil).sum(1)
    return np.asarray(taps / even_light, np.float32)
