"""Measure the micro-image centres of a white frame.

A white frame is a sum of waves that are all symmetric about the centres. The local phase of two of them
therefore gives the lattice index at any place, from all the pixels around it.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from skimage.restoration import unwrap_phase

from lfrig.calibration.lenslets.cats_eye import index_pull
from lfrig.calibration.lenslets.micro_image import CENTRAL_SHARE, fit_micro_image
from lfrig.calibration.lenslets.spectrum import (
    NO_LATTICE,
    PITCH_RANGE_PX,
    STRONGEST_OVERLAPPED,
    WINDOWS_PX,
    Carriers,
    demodulate,
    find_carriers,
    too_wide_pitch_px,
)
from lfrig.calibration.smooth_fit import fit_smooth
from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import Lattice, SmoothMap, apply_affine, fit_affine
from lfrig.decode.optics.harmonics import WINDOW_PITCHES, Tiles
from lfrig.decode.optics.microlens import is_hexagonal
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

DEGREES = (1, 2, 3, 5, 7, 9)
ROUGH_DEGREE = 3
MOST_PLACES = 120  # along the frame's longer side
LEAST_PLACES = 12
WORST_RESIDUAL_PITCHES = 0.05
DIMMEST = 0.12  # of the brightest micro-images
TOO_FEW = "has too few evenly lit micro-images. Fill the field with an evenly lit white target."


@dataclass(frozen=True)
class _MapFit:
    sensor_from_index: SmoothMap
    basis_px: Array
    residual_px: float
    errors: Array


def find_lattice(white: Frame, in_scene: bool = False) -> Lattice:
    """The lattice of a white frame, square or hexagonal. `in_scene` gives a rough one from any shot."""
    grey = white.grey()
    found = (find_carriers(grey, in_scene=in_scene, window_px=window_px) for window_px in WINDOWS_PX)
    carriers = next(filter(None, found), None)
    if carriers is None and (pitch := too_wide_pitch_px(grey)):
        raise RigError(
            f"its micro-images are about {pitch:.0f} px apart, past the limit of {PITCH_RANGE_PX[1]:.0f} px. "
            "Bin the frames, or reduce them."
        )
    if carriers is None:
        raise RigError(NO_LATTICE)
    pitch_px = float(np.linalg.norm(carriers.basis_px, axis=0).mean())
    places, index = _local_indices(grey, carriers, pitch_px)

    def tiles_at(index: Array) -> Tiles:
        rough = _fit_map(index, places, ROUGH_DEGREE, pitch_px)
        tiles = Tiles.on(rough.sensor_from_index, _microlenses_among(index), white)
        if not len(tiles.centres_px):
            raise RigError(TOO_FEW)
        return tiles

    index = index - _true_centre(white, tiles_at(index), carriers)
    pull = np.zeros(2) if in_scene else index_pull(white, tiles_at(index), carriers.orders, places)
    index = index - pull
    index -= np.round(index.mean(0))
    # The map has to reach three pitches past the last place, and a high degree would swing there.
    # It would also follow what the cat's-eye model leaves over.
    field_pitches = np.ptp(places, axis=0).min() / pitch_px
    highest_degree = ROUGH_DEGREE if pull.any() or in_scene else max(ROUGH_DEGREE, field_pitches / 10)
    fit = _fit_map(index, places, highest_degree, pitch_px)
    return Lattice(
        "hexagonal" if is_hexagonal(carriers.basis_px) else "square",
        fit.sensor_from_index,
        fit.basis_px,
        _lit_lenslets(grey, fit.sensor_from_index, index, pitch_px),
        fit.residual_px,
        fit.errors,
    )


def _local_indices(grey: Array, carriers: Carriers, pitch_px: float) -> tuple[Array, Array]:
    """Places (N, 2) on the sensor, and the lattice index (N, 2) at each. Whole indices are crests of the carriers."""
    spacing_px = max(pitch_px, max(grey.shape) / MOST_PLACES)
    xs, ys = (np.linspace(0, n - 1, max(int(n / spacing_px), 2)) for n in grey.shape[::-1])
    local = np.stack([demodulate(grey, wave, xs, ys, WINDOW_PITCHES * pitch_px) for wave in carriers.waves])
    lit = _evenly_lit(np.abs(local).min(0), pitch_px / spacing_px)
    if lit.sum() < LEAST_PLACES:
        raise RigError(TOO_FEW)
    places = np.stack(np.meshgrid(xs, ys), -1)[lit]
    phases = [unwrap_phase(np.ma.array(np.angle(wave), mask=~lit), rng=0).data[lit] for wave in local]
    cycles = places @ carriers.waves.T + np.stack(phases, -1) / (2 * np.pi)
    return places, cycles @ np.linalg.inv(carriers.orders).T


def _fit_map(index: Array, places: Array, highest_degree: float, pitch_px: float) -> _MapFit:
    # Fitting in the sensor's frame keeps the polynomial's domain upright on a skewed or turned lattice.
    ideal_from_index = fit_affine(index, places)
    degrees = [degree for degree in DEGREES if degree <= highest_degree]
    fit = fit_smooth(apply_affine(ideal_from_index, index), places, degrees, negligible=0.002)
    if fit.held_out_rms > WORST_RESIDUAL_PITCHES * pitch_px:
        raise RigError(NO_LATTICE)
    errors = np.c_[places, fit.errors][fit.inliers].astype(np.float32)
    return _MapFit(fit.map.after(ideal_from_index), ideal_from_index[:2, :2], fit.held_out_rms, errors)


def _microlenses_among(index: Array) -> Array:
    """(M, 2): the whole indices inside the outline of `index` (N, 2)."""
    low, high = np.floor(index.min(0)), np.ceil(index.max(0))
    inside = np.zeros((high - low + 1).astype(int)[::-1], np.uint8)
    cv2.fillConvexPoly(inside, cv2.convexHull(np.round(index - low).astype(np.int32)), 1)
    return np.asarray(np.argwhere(inside)[:, ::-1] + low)


def _true_centre(white: Frame, tiles: Tiles, carriers: Carriers) -> Array:
    """(2,): the index of a micro-image's centre.

    The carriers' crests lie on the centres while the pupil is narrow. As it widens they turn into troughs, and
    a higher harmonic has several crests to a microlens. Each choice is tried against the model of a micro-image.
    """
    harmonics = tiles.measure(white).values[tiles.central(CENTRAL_SHARE)]
    typical = np.median(harmonics.real, 0) + 1j * np.median(harmonics.imag, 0)
    if np.abs(typical).max() > STRONGEST_OVERLAPPED:
        return np.zeros(2)
    cycles = np.indices((4, 4)).reshape(2, -1).T / 2
    choices = np.unique(np.round(cycles @ np.linalg.inv(carriers.orders).T, 9) % 1, axis=0)
    about_each = typical * np.exp(2j * np.pi * choices @ tiles.orders.T)

    # About a true centre, harmonics of one frequency are real and alike.
    frequency = np.linalg.norm(tiles.mean_waves, axis=1)
    same_ring = np.isclose(frequency, frequency[:, None], rtol=0.02)
    ring_means = about_each.real @ same_ring / same_ring.sum(0)
    asymmetry = np.linalg.norm(about_each - ring_means, axis=1)
    symmetric = np.flatnonzero(asymmetry <= 2 * asymmetry.min() + 1e-9)
    return np.asarray(choices[min(symmetric, key=lambda k: fit_micro_image(about_each[k].real[None], tiles).cost)])


def _evenly_lit(strength: Array, pitch_places: float) -> Array:
    """The largest region that is lit, less the places whose window meets its border."""
    lit = strength > DIMMEST * np.quantile(strength, 0.95)
    lit &= strength > 0.6 * ndimage.median_filter(strength, 7)
    inner = ndimage.binary_erosion(lit, np.ones((3, 3)), int(np.ceil(2.6 * pitch_places)))
    labels, _ = ndimage.label(inner)
    return np.asarray(inner & (labels == np.argmax(np.bincount(labels[inner], minlength=1))))


def _lit_lenslets(grey: Array, sensor_from_index: SmoothMap, measured: Array, pitch_px: float) -> Array:
    """(N, 2) indices of the micro-images that are lit and wholly on the sensor. Dust makes no holes."""
    low, high = np.floor(measured.min(0)).astype(int) - 8, np.ceil(measured.max(0)).astype(int) + 8
    index = np.stack(np.meshgrid(*map(np.arange, low, high + 1, strict=True)), -1)
    # The polynomial means nothing far outside the measured region.
    unit = sensor_from_index.unit_from_source
    inside = (np.abs(apply_affine(unit, index)) < 1 + 8 * np.abs(unit[:2, :2]).max(1)).all(-1)
    centres = sensor_from_index(index)
    inside &= ((centres >= pitch_px / 2 - 0.5) & (centres <= np.array(grey.shape[::-1]) - 0.5 - pitch_px / 2)).all(-1)
    core = cv2.blur(grey, (int(pitch_px / 5) * 2 + 1,) * 2)
    brightness = cv2.remap(core, centres.astype(np.float32), None, cv2.INTER_NEAREST) * inside
    lit = brightness > DIMMEST * np.quantile(brightness[inside], 0.95)
    lit &= brightness > 0.4 * ndimage.maximum_filter(brightness, 3)  # the holder's edge cuts some in half
    return np.asarray(index[ndimage.binary_fill_holes(lit)])
