"""The array type and the colour arithmetic that every part shares.

`Pixels` is an array of the library `xp`: NumPy, or torch, so that a GPU converts its own pictures.
"""

from types import ModuleType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)  # ITU-R BT.709
# ITU-R BT.601, studio range, as in MATLAB's rgb2ycbcr and so in the papers.
YCBCR = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]], np.float32) / 255
LUMA_RANGE = float(YCBCR[0].sum())
YCBCR_BLACK = np.array([16, 128, 128], np.float32) / 255


def luminance(image: Array) -> Array:
    """(..., C) linear, colour or mono -> (...)."""
    return image[..., 0] if image.shape[-1] == 1 else image @ LUMINANCE


def linear_to_srgb[Pixels](linear: Pixels, xp: ModuleType = np) -> Pixels:
    """IEC 61966-2-1. The curve carries on above 1, so that highlights survive a round trip."""
    curve = 1.055 * _power(xp.clip(linear, 0.0031308, None), 1 / 2.4, xp) - 0.055
    return cast(Pixels, xp.minimum(12.92 * xp.clip(linear, 0, None), curve))


def srgb_to_linear[Pixels](encoded: Pixels, xp: ModuleType = np) -> Pixels:
    curve = _power(xp.clip(encoded, 0.04045, None) / 1.055 + 0.055 / 1.055, 2.4, xp)
    return cast(Pixels, xp.where(xp.less(encoded, 0.04045), xp.clip(encoded, 0, None) / 12.92, curve))


def _power(base: Any, exponent: float, xp: ModuleType) -> Any:
    return xp.exp(xp.log(base) * exponent)  # these two are vectorised, and the power is not


def as_rgb_up_to_white(pixels: Array) -> Array:
    """(..., C) colour or mono -> (..., 3), as other tools' layouts hold them."""
    return np.asarray(np.minimum(pixels * np.ones(3, np.float32), 1))


def linear_to_display(linear: Array, bits: int = 8) -> Array:
    """sRGB-encoded integers, cut off at white."""
    encoded = linear_to_srgb(np.minimum(linear, 1))
    return np.asarray(encoded * (2**bits - 1) + 0.5).astype(f"uint{bits}")


def linear_to_ycbcr[Pixels](linear: Pixels, xp: ModuleType = np) -> Pixels:
    """(..., C) float32, where C is 3, or 1 for luma alone."""
    encoded: Any = linear_to_srgb(linear, xp)
    mix, black = _coding(encoded, xp)
    return cast(Pixels, (encoded.reshape(-1, len(mix)) @ mix + black).reshape(encoded.shape))


def ycbcr_to_linear[Pixels](ycbcr: Pixels, ceiling: float = np.inf, xp: ModuleType = np) -> Pixels:
    """(..., C) -> (..., C). A colour that would fall under 0, or over the encoded `ceiling`, gives up chroma.

    Clipping each channel would change the luma, which is what the networks predict and the scores measure.
    """
    given: Any = ycbcr
    ycbcr_from_rgb, black = _coding(given, xp)
    rgb_from_ycbcr = xp.linalg.inv(ycbcr_from_rgb).T

    # Channels go first, so that each step runs along the pixels.
    planes = xp.moveaxis(given, -1, 0).reshape(len(black), -1) - black[:, None]
    luma, chroma = planes[0], planes[1:]

    # Each of R, G and B is the grey of that luma, plus an offset that the chroma gives.
    grey = xp.clip(luma / LUMA_RANGE, 0, ceiling)
    offsets = rgb_from_ycbcr[:, 1:] @ chroma

    # Keep as much of the offsets as leaves all three in range.
    lowest = xp.clip(-xp.amin(offsets, 0), 1e-6, None)
    highest = xp.clip(xp.amax(offsets, 0), 1e-6, None)
    kept = xp.clip(xp.minimum(grey / lowest, (ceiling - grey) / highest), None, 1)

    linear = srgb_to_linear(grey + offsets * kept, xp)
    return cast(Pixels, xp.stack(list(linear), -1).reshape(given.shape))


def _coding(pixels: Any, xp: ModuleType) -> tuple[Any, Any]:
    """The (C, C) matrix from encoded RGB to YCbCr, and the (C,) offset, where those pixels are."""
    mix = YCBCR.T if pixels.shape[-1] == 3 else YCBCR[:1].sum(1, keepdims=True)
    return xp.asarray(mix, device=pixels.device), xp.asarray(YCBCR_BLACK[: len(mix)], device=pixels.device)
