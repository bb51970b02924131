"""Least-squares colour correction from the chart."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lfrig.calibration.colour.chart_finder import PATCH_GRID
from lfrig.calibration.colour.reference import PATCH_NAMES, ROWS, delta_e
from lfrig.decode.errors import RigError
from lfrig.decode.support.arrays import LUMINANCE, Array

Method = Literal["matrix", "root-polynomial"]

LEAST_PATCHES = 14
GLARE_DELTA_E = 5.0
WORST_DELTA_E = 8.0
SPECKS = 0.1  # of a patch's area
LEAST_GREY_SLOPE = 0.62  # of the greys' logarithms: linear frames give 1, and gamma-encoded ones 0.45
LIGHT_ROUNDS = 12


@dataclass(frozen=True)
class ColourFit:
    matrix: Array
    """(3, terms): linear sRGB from white-balanced camera colour. The white target keeps its brightness."""
    before: Array
    """(24, 3): the patches as the camera saw them, at the reference's brightness."""
    after: Array
    """(24, 3): corrected, and with the unevenness of the light taken out."""
    held_out_delta_e: float
    unevenness: float
    """The light's range across the chart, as a share of its mean."""


def patch_colours(samples: Array) -> Array:
    """(24, C) from `Chart.samples`; NaN for a patch that is clipped anywhere but in specks."""
    clipped = np.isnan(samples).any(2).mean(1) > SPECKS
    return np.where(clipped[:, None], np.nan, np.median(np.nan_to_num(samples), 1))


def unusable_patches(arms: list[Array], reference: Array) -> dict[str, str]:
    """Patches to leave out of both arms' fits, so that the arms are pulled the same way."""
    reasons = {PATCH_NAMES[k]: "clipped" for k in np.flatnonzero(np.isnan(np.hstack(arms)).any(1))}
    if len(reasons) > len(PATCH_NAMES) - LEAST_PATCHES:
        raise RigError(f"has {len(reasons)} clipped patches. Shorten the shutter and take a new chart shot.")
    for measured in (arm for arm in arms if arm.shape[1] == 3):
        while (used := _used(reasons)).sum() > LEAST_PATCHES + 4:
            predicted = _held_out(measured, reference, used, "matrix")
            errors = delta_e(predicted, reference[used])
            # Glare only ever adds light.
            suspect = errors * (predicted.sum(1) > reference[used].sum(1))
            if suspect.max() < max(GLARE_DELTA_E, 3 * np.median(errors)):
                break
            reasons[PATCH_NAMES[np.flatnonzero(used)[np.argmax(suspect)]]] = "glare"
    return reasons


def fit_colour(measured: Array, reference: Array, left_out: dict[str, str], method: Method = "matrix") -> ColourFit:
    """`measured` (24, C) is white-balanced camera colour, and `reference` (24, 3) linear sRGB."""
    used = _used(left_out)
    before = measured * np.ones(3) * reference[used].mean() / measured[used].mean()
    if measured.shape[1] == 1:
        return ColourFit(np.ones((3, 1)), before, before, float(delta_e(before[used], reference[used]).mean()), 0.0)

    _require_linear(measured, reference, used)
    matrix, light = _solve(measured, reference, used, method)
    held_out = float(delta_e(_held_out(measured, reference, used, method), reference[used]).mean())
    if held_out > WORST_DELTA_E:
        raise RigError(
            f"gives colours that miss the reference by a mean dE2000 of {held_out:.1f}. "
            "Light the chart evenly with a white lamp, away from glare, and take a new chart shot."
        )
    after = _terms(np.nan_to_num(measured) / light[:, None], method) @ matrix.T
    return ColourFit(matrix / (LUMINANCE @ matrix.sum(1)), before, after, held_out, float(np.ptp(light)))


def _used(left_out: dict[str, str]) -> Array:
    return np.array([name not in left_out for name in PATCH_NAMES])


def _require_linear(measured: Array, reference: Array, used: Array) -> None:
    greys = np.flatnonzero(used[: ROWS - 1])
    if len(greys) >= 3:
        slope = np.polyfit(np.log(reference[greys, 1]), np.log(np.maximum(measured[greys, 1], 1e-6)), 1)[0]
        if slope < LEAST_GREY_SLOPE:
            raise RigError("is gamma-encoded, or veiled by flare. Use raws or linear files, and shade the objective.")


def _terms(rgb: Array, method: Method) -> Array:
    """Finlayson's root polynomial of degree 2 scales with exposure, as a matrix does."""
    if method == "matrix":
        return rgb
    rgb = np.maximum(rgb, 0)
    return np.concatenate([rgb, np.sqrt(rgb[:, [0, 1, 0]] * rgb[:, [1, 2, 2]])], 1)


def _solve(measured: Array, reference: Array, used: Array, method: Method) -> tuple[Array, Array]:
    """The matrix, and the light on each patch: a plane, fitted in turn with it."""
    places = np.c_[np.ones(len(PATCH_GRID)), PATCH_GRID - PATCH_GRID.mean(0)]
    light = np.ones(len(places))
    wanted_luminance = reference[used] @ LUMINANCE
    weights = np.sqrt(wanted_luminance)  # flare upsets the dark patches' ratios
    for _ in range(LIGHT_ROUNDS):
        terms = _terms(np.maximum(measured[used], 0) / light[used, None], method)
        matrix = np.linalg.lstsq(terms, reference[used])[0].T
        ratio = terms @ matrix.T @ LUMINANCE / wanted_luminance
        plane = np.linalg.lstsq(places[used] * weights[:, None], ratio * light[used] * weights)[0]
        light = np.maximum(places @ plane / plane[0], 0.1)
    return matrix, light


def _held_out(measured: Array, reference: Array, used: Array, method: Method) -> Array:
    """(N, 3): each used patch, corrected by a fit to the others."""
    predicted = []
    for k in np.flatnonzero(used):
        matrix, light = _solve(measured, reference, used & (np.arange(len(used)) != k), method)
        predicted.append(matrix @ _terms(measured[k : k + 1] / light[k], method).ravel())
    return np.array(predicted)
