"""The array type and the colour arithmetic that every part shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)  # ITU-R BT.709


def luminance(image: Array) -> Array:
    """(..., C) linear, colour or mono -> (...)."""
    return image[..., 0] if image.shape[-1] == 1 else image @ LUMINANCE


def linear_to_srgb(linear: Array) -> Array:
    """IEC 61966-2-1. The curve carries on above 1, so that highlights survive a round trip."""
    linear = np.maximum(linear, 0)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def srgb_to_linear(encoded: Array) -> Array:
    encoded = np.maximum(encoded, 0)
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def linear_to_display(linear: Array, bits: int = 8) -> Array:
    """sRGB-encoded integers, cut off at white."""
    encoded = linear_to_srgb(np.minimum(linear, 1))
    return np.asarray(encoded * (2**bits - 1) + 0.5).astype(f"uint{bits}")
