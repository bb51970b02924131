"""Ordinary image files, as RGB or mono arrays."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
from PIL import ExifTags, Image

from lfrig.decode.errors import RigError, counted, note
from lfrig.decode.support.arrays import Array, srgb_to_linear

TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
IMAGE_SUFFIXES = TIFF_SUFFIXES | {".png", ".pgm", ".ppm", ".bmp", ".jpg", ".jpeg"}

THUMBNAIL_PX = 240
MOST_PIXELS = 250_000_000
BRIGHTEST_FLOAT = 4.0  # highlights may pass white, but floats that are mostly beyond this are counts
UNFLIP = {2: (1,), 3: (0, 1), 4: (0,), 6: (0,), 7: (0, 1), 8: (1,)}

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # its faults come back as RigErrors


def require_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise RigError(f"{path}: is {width}x{height}, past the limit of {MOST_PIXELS // 10**6} megapixels. Crop it.")


def read_image(path: Path) -> Array:
    """(H, W, C) as stored, with C 1 or 3. Alpha is dropped."""
    first, *others = read_pages(path)
    if others:
        raise RigError(
            f"{path}: is a stack of {len(others) + 1} pages, and one picture is needed. Save one page alone."
        )
    return first


def read_pages(path: Path) -> list[Array]:
    """Each is as `read_image` gives it. Only a TIFF has more than one; its thumbnails are left out."""
    # OpenCV keeps the 16 bits of a colour PNG, which imageio's Pillow plug-in cuts to 8.
    is_tiff = path.suffix.lower() in TIFF_SUFFIXES
    orientation = _orientation(path) if is_tiff else 1
    _require_allowed_size(path)
    data = np.fromfile(path, np.uint8)
    pages = []
    if data.size:
        pages = (
            list(cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED)[1])
            if is_tiff
            else [cv2.imdecode(data, cv2.IMREAD_UNCHANGED)]
        )
    if not pages or pages[0] is None or pages[0].dtype not in (np.uint8, np.uint16, np.float32, np.float64):
        raise RigError(f"{path}: is cut short, or is not an 8-bit, 16-bit or float image. Copy it again.")

    def as_stored(page: Array) -> Array:
        # OpenCV obeys a TIFF's orientation flag, which a camera that looks down sets at random.
        page = np.flip(page.swapaxes(0, 1) if orientation > 4 else page, UNFLIP.get(orientation, ()))
        page = np.ascontiguousarray(page[..., None] if page.ndim == 2 else page[..., 2::-1])
        return finite(page.astype(np.float32, copy=False), path) if page.dtype.kind == "f" else page

    largest = max(pages, key=np.size).shape
    return [as_stored(page) for page in pages if page.shape == largest]


def read_photograph(path: Path) -> Array:
    """(H, W, C) linear, turned as its EXIF says."""
    image, orientation = read_image(path), _orientation(path)
    image = np.flip(image, UNFLIP.get(orientation, ()))
    return as_linear(image.swapaxes(0, 1) if orientation > 4 else image, path)[0]


@contextmanager
def _header(path: Path) -> Iterator[Image.Image | None]:
    """None if Pillow cannot read it; OpenCV then judges the file."""
    # `Image.open` would apply Pillow's own lower limit, which belongs to the user's process.
    kind = Image.registered_extensions().get(path.suffix.lower(), "")
    with path.open("rb") as file:
        header = None
        with suppress(KeyError, OSError, SyntaxError, ValueError):
            header = Image.OPEN[kind][0](file, str(path))
        yield header


def _require_allowed_size(path: Path) -> None:
    """Before it is unpacked."""
    with _header(path) as header:
        if header:
            require_size(path, *header.size)


def _orientation(path: Path) -> int:
    with _header(path) as header, suppress(OSError, SyntaxError, ValueError):
        return int(header.getexif().get(ExifTags.Base.Orientation, 1)) if header else 1
    return 1


def finite(pixels: Array, subject: object) -> Array:
    """(..., H, W, C), with each NaN or infinity replaced by the nearest number. A picture that has none is black."""
    if np.isfinite(pixels).all():
        return pixels
    from scipy.ndimage import distance_transform_edt  # slow to load

    pictures = pixels.reshape(-1, *pixels.shape[-3:]).copy()
    bad = np.asarray(~np.isfinite(pictures).all(-1))
    for picture, holes in zip(pictures, bad, strict=True):
        if holes.any():
            nearest = distance_transform_edt(holes, return_distances=False, return_indices=True)
            picture[:] = 0 if holes.all() else picture[tuple(nearest)]
    note(subject, f"{counted(int(bad.sum()), 'pixel')} held NaN or infinity, and took the value of a neighbour")
    return pictures.reshape(pixels.shape)


def bits_used(pixels: Array) -> int | None:
    """How many bits its counts take up. None for floats that are not counts.

    Cameras put 10, 12 or 14 bits in a 16-bit file, and MATLAB users put counts in doubles. Neither file says so.
    """
    if pixels.dtype == np.uint8:
        return 8
    if pixels.dtype.kind == "f" and np.quantile(pixels.ravel()[:: pixels.size // 100_000 + 1], 0.99) <= BRIGHTEST_FLOAT:
        return None
    peak = float(pixels.max())
    return next((bits for bits in (8, 10, 12, 14) if peak < 2**bits), 16)


def as_linear(pixels: Array, subject: object, floats_are_linear: bool = True) -> tuple[Array, int]:
    """Someone's sRGB-encoded pictures as linear float32, and the bits that a PNG needs to hold them."""
    bits = bits_used(pixels)
    if bits is None:
        floats = pixels.astype(np.float32, copy=False)
        return floats if floats_are_linear else srgb_to_linear(floats), 16
    if pixels.dtype != f"uint{bits}":
        note(subject, f"no value passes {2**bits - 1}, so it is read as {bits}-bit")
    if pixels.dtype.kind == "u":
        return _decoding_table(bits).take(pixels), 8 if bits == 8 else 16
    return srgb_to_linear(pixels.astype(np.float32) / np.float32(2**bits - 1)), 8 if bits == 8 else 16


@cache
def _decoding_table(bits: int) -> Array:
    return np.asarray(srgb_to_linear(np.linspace(0, 1, 2**bits)), np.float32)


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
    return _decoding_table(8 * image.itemsize).take(image)


def encode_png(image: Array) -> bytes:
    """(H, W, C), uint8 or uint16."""
    return bytes(cv2.imencode(".png", image[..., ::-1])[1])


def encode_jpeg(image: Array, quality: int = 95) -> bytes:
    """(H, W, C) uint8, with colour kept at full resolution."""
    return iio.imwrite("<bytes>", image.squeeze(), extension=".jpg", quality=quality, subsampling=0)
