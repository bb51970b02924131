"""Ordinary image files, as RGB or mono arrays."""

from contextlib import suppress
from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
from PIL import ExifTags, Image

from lfrig.decode.errors import RigError
from lfrig.decode.support.arrays import Array, srgb_to_linear

TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
IMAGE_SUFFIXES = TIFF_SUFFIXES | {".png", ".pgm", ".ppm", ".bmp", ".jpg", ".jpeg"}

THUMBNAIL_PX = 240
MOST_PIXELS = 250_000_000
UNFLIP = {2: (1,), 3: (0, 1), 4: (0,), 6: (0,), 7: (0, 1), 8: (1,)}

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # its faults come back as RigErrors


def require_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise RigError(f"{path}: is {width}x{height}, past the limit of {MOST_PIXELS // 10**6} megapixels. Crop it.")


def read_image(path: Path) -> Array:
    """(H, W, C) as stored, with C 1 or 3. Alpha is dropped."""
    orientation = _checked_header(path)
    # OpenCV keeps the 16 bits of a colour PNG, which imageio's Pillow plug-in cuts to 8.
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    if image is None or image.dtype not in (np.uint8, np.uint16, np.float32):
        raise RigError(f"{path}: is cut short, or is not an 8-bit, 16-bit or float image. Copy it again.")
    # It also obeys a TIFF's orientation flag, which a camera that looks down sets at random.
    image = np.flip(image.swapaxes(0, 1) if orientation > 4 else image, UNFLIP.get(orientation, ()))
    return np.ascontiguousarray(image[..., None] if image.ndim == 2 else image[..., 2::-1])


def _checked_header(path: Path) -> int:
    """A TIFF's orientation flag, or 1. A picture past the size limit is refused here, before it is unpacked."""
    # `Image.open` would apply Pillow's own lower limit, which belongs to the user's process.
    kind = Image.registered_extensions().get(path.suffix.lower(), "")
    with suppress(KeyError, OSError, SyntaxError, ValueError), path.open("rb") as file:  # OpenCV judges a bad file
        header = Image.OPEN[kind][0](file, str(path))
        require_size(path, *header.size)
        return int(header.getexif().get(ExifTags.Base.Orientation, 1)) if kind == "TIFF" else 1
    return 1


def bits_of(image: Array) -> int:
    """The bits per channel that a PNG needs to hold it."""
    return 8 if image.itemsize == 1 else 16


def full_scale(image: Array) -> int:
    """The stored value that means 1."""
    return 1 if image.dtype.kind == "f" else int(np.iinfo(image.dtype).max)


def display_to_linear(image: Array) -> Array:
    """An image from `read_image` as linear float32. Integers are sRGB-encoded; floats are linear."""
    if image.dtype.kind == "f":
        return image
    top = full_scale(image)
    return np.take(srgb_to_linear(np.arange(top + 1) / top).astype(np.float32), image)


def encode_png(image: Array) -> bytes:
    """(H, W, C), uint8 or uint16."""
    return bytes(cv2.imencode(".png", image[..., ::-1])[1])


def encode_jpeg(image: Array, quality: int = 95) -> bytes:
    """(H, W, C) uint8, with colour kept at full resolution."""
    return iio.imwrite("<bytes>", image.squeeze(), extension=".jpg", quality=quality, subsampling=0)
