"""Measure the micro-image centres of a white frame.

A white frame is a sum of waves whose crests all meet at the centres. The local phase of the two
fundamentals therefore gives the lattice index at any place, from all the pixels around it.
"""

import cv2
import numpy as np
from scipy import ndimage
from skimage.restoration import unwrap_phase

from lfrig.calibration.cats_eye import phase_pull
from lfrig.calibration.smooth_fit import fit_smooth
from lfrig.calibration.spectrum import NO_LATTICE, demodulate, find_basis
from lfrig.decode.arrays import Array
from lfrig.decode.errors import RigError
from lfrig.decode.frame import Frame
from lfrig.decode.geometry import Lattice, SmoothMap, apply_affine, fit_affine

DEGREES = (1, 2, 3, 5, 7, 9)
WINDOW_PITCHES = 0.8  # a Gaussian this wide passes under 1e-5 of the neighbouring waves
MOST_PLACES = 120  # along the frame's longer side
DIMMEST = 0.12  # of the brightest micro-images


def find_lattice(white: Frame, cats_eye: bool = True) -> Lattice:
    """The lattice of a white frame, square or hexagonal. A scene gives a rough one, with `cats_eye` off."""
    grey = white.grey()
    basis = find_basis(grey)
    if basis is None:
        raise RigError(NO_LATTICE)
    pitch_px = float(np.linalg.norm(basis, axis=0).mean())
    hexagonal = abs(basis[:, 0] @ basis[:, 1]) > 0.25 * pitch_px**2
    waves = np.linalg.inv(basis)

    spacing = max(pitch_px, max(grey.shape) / MOST_PLACES)
    xs, ys = (np.linspace(0, n - 1, max(int(n / spacing), 2)) for n in white.size)
    local = np.stack([demodulate(grey, wave, xs, ys, WINDOW_PITCHES * pitch_px) for wave in waves])
    strength = np.abs(local).min(0)
    sound = _evenly_lit(strength, pitch_px / spacing)
    if sound.sum() < 12:
        raise RigError("has too few evenly lit micro-images. Fill the field with an evenly lit white target.")

    places = np.stack(np.meshgrid(xs, ys), -1)[sound]
    phases = [unwrap_phase(np.ma.array(np.angle(wave), mask=~sound), rng=0).data[sound] for wave in local]
    index = places @ waves.T + np.stack(phases, -1) / (2 * np.pi)
    pull = phase_pull(grey, fit_affine(index, places)[:2, :2], places) if cats_eye else np.zeros(2)
    index -= pull
    index -= np.round(index.mean(0))
    # Fitting in the sensor's frame keeps the polynomial's domain upright on a skewed or turned lattice.
    ideal_from_index = fit_affine(index, places)
    # The map has to reach three pitches past the last place, and a high degree would swing there.
    # It would also follow what the cat's-eye model leaves over.
    highest = 3 if pull.any() or not cats_eye else max(3, np.ptp(places, axis=0).min() / pitch_px / 10)
    degrees = [degree for degree in DEGREES if degree <= highest]
    fit = fit_smooth(apply_affine(ideal_from_index, index), places, degrees, negligible=0.002)
    if fit.held_out_rms > 0.05 * pitch_px:
        raise RigError(NO_LATTICE)
    sensor_from_index = fit.map.after(ideal_from_index)
    lit = _lit_lenslets(grey, sensor_from_index, index, pitch_px)
    return Lattice(
        "hexagonal" if hexagonal else "square",
        sensor_from_index,
        ideal_from_index[:2, :2],
        lit,
        fit.held_out_rms,
        np.c_[places, fit.errors][fit.inliers].astype(np.float32),
    )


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
    index = np.stack(np.meshgrid(*map(np.arange, low, high + 1)), -1)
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
