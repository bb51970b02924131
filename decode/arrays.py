"""The array type and the colour arithmetic that every part shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)  # ITU-R BT.709
# ITU-R BT.601, studio range, as in MATLAB's rgb2ycbcr and so in the papers.
YCBCR = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]], np.float32) / 255
YCBCR_BLACK = np.array([16, 128, 128], np.float32) / 255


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


def linear_to_ycbcr(linear: Array) -> Array:
    """(..., C) float32, where C is 3, or 1 for luma alone."""
    mix = YCBCR.T if linear.shape[-1] == 3 else YCBCR[:1].sum(1, keepdims=True)
    encoded = linear_to_srgb(linear).astype(np.float32, copy=False).reshape(-1, len(mix))
    return np.asarray(encoded @ mix + YCBCR_BLACK[: len(mix)]).reshape(linear.shape)


def ycbcr_to_linear(ycbcr: Array, ceiling: float = np.inf) -> Array:
    """A colour that would fall under 0, or over the encoded `ceiling`, gives up chroma and keeps its luma."""
    mix = YCBCR.T if ycbcr.shape[-1] == 3 else YCBCR[:1].sum(1, keepdims=True)
    parts = ycbcr.reshape(-1, len(mix)) - YCBCR_BLACK[: len(mix)]
    encoded = parts @ np.linalg.inv(mix)
    outside = np.unique(np.flatnonzero((encoded < 0) | (encoded > ceiling)) // len(mix))
    grey = np.clip(parts[outside, :1] / YCBCR[0].sum(), 0, ceiling)
    chroma = encoded[outside] - grey
    room = np.where(chroma < 0, grey, ceiling - grey) / np.maximum(np.abs(chroma), 1e-6)
    encoded[outside] = grey + chroma * room.min(1, keepdims=True, initial=1)
    return srgb_to_linear(encoded).reshape(ycbcr.shape)
