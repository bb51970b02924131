"""Fit the pupil's size, the microlenses' diffraction and the relay's blur to a white frame's harmonics."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.optimize import least_squares

from lfrig.decode.errors import RigError
from lfrig.decode.optics.harmonics import Tiles
from lfrig.decode.optics.microlens import MicroImage, gaussian_transfer
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

CENTRAL_SHARE = 0.2  # of the field; farther out the lens barrel may cut the pupil
WIDEST_FILL = 1.14  # the pupil's width in pitches; half a stop too wide is 1.19
HARMONIC_ERROR = 5e-4  # what a good model leaves over
TRIED_FILLS = np.arange(0.3, 2.4, 0.02)
TRIED_BLURS_PITCHES = (0.03, 0.08, 0.16)
REFINED_STARTS = 4
# Where few harmonics reach the sensor they cannot settle everything, so each has a usual value and a spread.
USUAL_FIRST_ZERO_PITCHES = (0.2, 0.2)
USUAL_BLUR_PX = (0.7, 2.0)
USUAL_CONTRAST = (1.0, 0.05)  # stray light and an unknown black level lower it


@dataclass(frozen=True)
class MicroImageFit:
    micro_image: MicroImage
    cost: float
    """The sum of squared misses, in HARMONIC_ERRORs."""


def measure_micro_image(white: Frame, tiles: Tiles) -> MicroImage:
    """From the middle of a white frame, with its dark frame taken off."""
    central = tiles.central(CENTRAL_SHARE)
    channels = [tiles.measure(white, channel).values[central] for channel in np.unique(white.channels)]
    return fit_micro_image(np.median(np.real(channels), 1), tiles).micro_image


def changed_harmonics(micro_image: MicroImage, tiles: Tiles, growth: float = 0.0, blur_px2: float = 0.0) -> Array:
    """(H,): the harmonics once the pupil is wider by the share `growth`, and the blur has gained that variance."""
    wider = replace(micro_image, pupil_radius_px=micro_image.pupil_radius_px * (1 + growth))
    return np.asarray(wider.harmonics(tiles.mean_waves, tiles.basis_px) * gaussian_transfer(blur_px2, tiles.mean_waves))


def require_no_overlap(micro_image: MicroImage, pitch_px: float) -> None:
    fill = 2 * micro_image.pupil_radius_px / pitch_px
    if fill > WIDEST_FILL:
        raise RigError(
            f"its micro-images overlap: the pupil is {fill - 1:.0%} wider than the pitch. Stop down the objective "
            f"by about {2 * np.log2(fill):.1f} stops, until they just touch, and take a new white frame."
        )


def fit_micro_image(measured: Array, tiles: Tiles) -> MicroImageFit:
    """`measured` is (C, H): each colour's harmonics about the micro-images' centres. Only diffraction has a colour."""
    waves, basis, pitch_px = tiles.mean_waves, tiles.basis_px, tiles.pitch_px
    first_zero_px = np.multiply(USUAL_FIRST_ZERO_PITCHES, pitch_px)
    usual, spread = np.transpose([USUAL_CONTRAST, USUAL_BLUR_PX, *[first_zero_px] * len(measured)])

    def model(parameters: Array) -> MicroImage:
        radius_px, _, blur_px, *first_zeros_px = map(float, parameters)
        return MicroImage(radius_px, tuple(first_zeros_px), blur_px)

    def misses(parameters: Array) -> Array:
        contrast = parameters[1]
        channels = [model(parameters).in_channel(c).harmonics(waves, basis) for c in range(len(measured))]
        harmonics = (contrast * np.array(channels) - measured) / HARMONIC_ERROR
        return np.concatenate([harmonics.ravel(), (parameters[1:] - usual) / spread])

    # The pupil's transform changes sign again and again as it widens, so the fit starts from a search.
    starts = [
        np.r_[fill * pitch_px / 2, 1, blur * pitch_px, usual[2:]]
        for fill in TRIED_FILLS
        for blur in TRIED_BLURS_PITCHES
    ]
    costs = np.reshape([np.square(misses(start)).sum() for start in starts], (len(TRIED_FILLS), -1))
    best_blurs = costs.argmin(1)
    profile = costs.min(1)
    valleys = np.flatnonzero(profile == minimum_filter1d(profile, 3))
    deepest = valleys[np.argsort(profile[valleys])[:REFINED_STARTS]]
    fits = [
        least_squares(misses, starts[k * costs.shape[1] + best_blurs[k]], bounds=(0, np.inf), x_scale="jac")
        for k in deepest
    ]
    fit = min(fits, key=lambda fit: fit.cost)
    return MicroImageFit(model(fit.x), float(2 * fit.cost))
