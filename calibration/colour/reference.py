"""The SpyderCheckr 24's colours."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from lfrig.decode.support.arrays import Array

COLUMNS, ROWS = 4, 6
"""Upright, the logo is on top, white is at the top left and the greys run down column A."""

PATCH_NAMES = [f"{column}{row + 1}" for column in "ABCD" for row in range(ROWS)]

# Datacolor's published CIELAB values, A1..A6 to D1..D6. They match its sRGB table only when read as D50.
SPYDERCHECKR_LAB = np.array([
    [96.04, 2.16, 2.60], [80.44, 1.17, 2.05], [65.52, 0.69, 1.86],
    [49.62, 0.58, 1.56], [33.55, 0.35, 1.40], [16.91, 1.43, -0.81],
    [47.12, -32.50, -28.75], [50.49, 53.45, -13.55], [83.61, 3.36, 87.02],
    [41.05, 60.75, 31.17], [54.14, -40.80, 34.75], [24.75, 13.78, -49.48],
    [60.94, 38.21, 61.31], [37.80, 7.30, -43.04], [49.81, 48.50, 15.76],
    [28.88, 19.36, -24.48], [72.45, -23.57, 60.47], [71.65, 23.74, 72.28],
    [70.19, -31.85, 1.98], [54.38, 8.84, -25.71], [42.03, -15.78, 22.93],
    [48.82, -5.11, -23.08], [65.10, 18.14, 18.68], [36.13, 14.15, 15.78],
])  # fmt: skip

D50_XY = (0.3457, 0.3585)


@cache
def colour_science() -> Any:
    """The library takes a second to load, so it loads when first needed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import colour
    return colour


def lab_to_linear(lab: Array) -> Array:
    """CIELAB (D50) to linear sRGB, by Bradford. Colours outside the gamut keep their negative values."""
    colour = colour_science()
    xyz = colour.Lab_to_XYZ(lab, D50_XY)
    return np.asarray(colour.XYZ_to_sRGB(xyz, D50_XY, "Bradford", apply_cctf_encoding=False))


def delta_e(linear_a: Array, linear_b: Array) -> Array:
    """CIEDE2000 between linear sRGB colours (..., 3), 1 being white."""
    colour = colour_science()
    labs = [
        colour.XYZ_to_Lab(colour.sRGB_to_XYZ(rgb, D50_XY, "Bradford", apply_cctf_decoding=False), D50_XY)
        for rgb in (linear_a, linear_b)
    ]
    return np.asarray(colour.delta_E(*labs, method="CIE 2000"))
