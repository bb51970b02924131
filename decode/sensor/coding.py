"""What a PNG or TIFF of a sensor cannot say: its colour mosaic, its bits and its encoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from lfrig.decode.errors import RigError, note
from lfrig.decode.sensor.frame import CLIP_SHARE, Frame
from lfrig.decode.sensor.images import bits_used
from lfrig.decode.support.arrays import Array, srgb_to_linear

BAYER_ORDERS = ("RGGB", "BGGR", "GRBG", "GBRG")
MOSAIC_CONTRAST = 0.04  # between the four sites' means; a mono sensor's odd and even lines differ far less
DARK_BANDS, BRIGHT_BANDS = [(0.03, 0.1), (0.1, 0.25)], [(0.25, 0.5), (0.5, 1.0)]  # as shares of the highlights
LEAST_BAND_PIXELS = 300
GAMMA_NOISE_RATIO = 2.5  # in linear light noise never falls as the light grows; gamma makes it fall steeply
ROUNDING_COUNTS = 1.0


@dataclass(frozen=True)
class Coding:
    """What is None is worked out from the pixels."""

    bayer: str | None = None
    """The colours of the top left 2x2 pixels, or "none" for a mono sensor."""
    bits: int | None = None
    encoding: str | None = None
    """"linear" or "srgb"."""

    def settled(self, lit: Sequence[tuple[Path, Array]]) -> Coding:
        """From a camera's pictures (H, W, C) that are not dark. One coding holds for all, so that they compare."""
        bayer = self.bayer or _mono(lit)
        if bayer.upper() in BAYER_ORDERS and any(image.shape[-1] != 1 for _, image in lit):
            raise RigError(f"{lit[0][0]}: has three colours at each pixel, so it is no mosaic. Leave out --bayer.")
        bits = self._bits(lit)
        return Coding(bayer, bits, self.encoding or _encoding(*lit[0], bayer, bits))

    def _bits(self, lit: Sequence[tuple[Path, Array]]) -> int | None:
        path, brightest = max(lit, key=lambda each: each[1].max())
        if self.bits and brightest.max() >= 2**self.bits:
            raise RigError(f"{path}: has values up to {brightest.max():g}, beyond {self.bits} bits. Raise --bits.")
        bits = self.bits or bits_used(brightest)
        if bits and not self.bits and brightest.dtype != f"uint{bits}":
            note(path, f"no value passes {2**bits - 1}, so the frames are read as {bits}-bit. --bits overrules that")
        return bits

    def frame(self, image: Array) -> Frame:
        """`image` is (H, W, C). The coding must be settled."""
        light = image.astype(np.float32) / np.float32(2**self.bits - 1 if self.bits else 1)
        clip_level = CLIP_SHARE
        if self.encoding == "srgb":
            light, clip_level = srgb_to_linear(light), float(srgb_to_linear(np.array(CLIP_SHARE)))
        if self.bayer and self.bayer.upper() in BAYER_ORDERS:
            return Frame(_sites(light[..., 0]), self.bayer.upper(), clip_level)
        planes = np.ascontiguousarray(light.transpose(2, 0, 1))
        return Frame(planes, "Y" if len(planes) == 1 else "RGB", clip_level)


def _sites(mosaic: Array) -> Array:
    """(H, W) -> (4, H / 2, W / 2)."""
    height, width = (length // 2 * 2 for length in mosaic.shape)
    return np.stack([mosaic[top:height:2, left:width:2] for top, left in np.ndindex(2, 2)])


def _mono(lit: Sequence[tuple[Path, Array]]) -> str:
    """Raises RigError if a picture looks like a mosaic. Its greens show, but not which of the others is red."""
    for path, image in lit:
        means = _sites(image[..., 0]).mean((1, 2), np.float64)
        # A mosaic is a checkerboard. Micro-images whose pitch is even make stripes, which cancel here.
        checker = abs(means[0] + means[3] - means[1] - means[2]) / 2
        if image.shape[-1] == 1 and checker > MOSAIC_CONTRAST * means.mean():
            orders = BAYER_ORDERS[:2] if abs(means[1] - means[2]) < abs(means[0] - means[3]) else BAYER_ORDERS[2:]
            raise RigError(
                f"{path}: looks like a Bayer mosaic, and the file does not say its colours. "
                f"Give --bayer {orders[0]} or --bayer {orders[1]}, as the camera's manual says; or --bayer none."
            )
    return "none"


def _encoding(path: Path, image: Array, bayer: str, bits: int | None) -> str:
    plane = image[::2, ::2, 0] if bayer.upper() in BAYER_ORDERS else image[..., image.shape[-1] // 2]
    dark, bright = (_least_noise(plane.astype(np.float32), bands) for bands in (DARK_BANDS, BRIGHT_BANDS))
    if bits and dark and bright and dark > max(GAMMA_NOISE_RATIO * bright, ROUNDING_COUNTS):
        note(path, "its shadows are far noisier than its highlights, so it is read as sRGB. --encoding overrules that")
        return "srgb"
    if bits == 8 and image.shape[-1] == 3:
        note(path, "it is read as linear. If it looks right in a picture viewer, give --encoding srgb")
    return "linear"


def _least_noise(plane: Array, bands: Sequence[tuple[float, float]]) -> float | None:
    """In counts, from the flattest pixels of each band of brightness. Edges only ever add to it."""
    second = np.array([1, -2, 1], np.float32)
    roughness = np.abs(cv2.sepFilter2D(plane, -1, second, second)) / 6
    level = cv2.blur(plane, (3, 3))
    slope = np.hypot(cv2.Sobel(level, -1, 1, 0), cv2.Sobel(level, -1, 0, 1))
    highlights = np.quantile(level[::3, ::3], 0.999)
    noises = []
    for low, high in bands:
        inside = (level > low * highlights) & (level < high * highlights)
        inside = cv2.erode(inside.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0  # regions, and not their edges
        if inside.sum() >= LEAST_BAND_PIXELS:
            flat = inside & (slope <= np.quantile(slope[inside], 0.3))
            noises.append(float(roughness[flat].mean() * np.sqrt(np.pi / 2)))
    return min(noises, default=None)
