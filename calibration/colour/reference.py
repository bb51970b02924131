"""The SpyderCheckr 24's colours."""

import numpy as np
from skimage.color import deltaE_ciede2000, lab2xyz, xyz2lab, xyz_tristimulus_values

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

# Linear sRGB from XYZ over that of the D50 white, adapted by Bradford's method.
SRGB_FROM_D50 = np.array(
    [[3.021888, -1.617193, -0.404852], [-0.943528, 1.916078, 0.027548], [0.069452, -0.229002, 1.159625]]
)
D50_WHITE = xyz_tristimulus_values(illuminant="D50", observer="2")


def lab_to_linear(lab: Array) -> Array:
    """CIELAB (D50) to linear sRGB. Colours outside the gamut keep their negative values."""
    return np.asarray(lab2xyz(lab, "D50") / D50_WHITE @ SRGB_FROM_D50.T)


def delta_e(linear_a: Array, linear_b: Array) -> Array:
    """CIEDE2000 between linear sRGB colours (..., 3), 1 being white."""
    xyz = np.stack(np.broadcast_arrays(linear_a, linear_b)) @ np.linalg.inv(SRGB_FROM_D50).T * D50_WHITE
    return np.asarray(deltaE_ciede2000(*xyz2lab(xyz, "D50")))
