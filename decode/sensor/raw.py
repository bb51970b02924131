"""Read what a sensor recorded: camera raws through rawpy, and linear PNG or TIFF."""

from itertools import chain
from math import ceil
from pathlib import Path

import cv2
import numpy as np
import rawpy

from lfrig.decode.errors import RigError
from lfrig.decode.sensor.frame import CLIP_SHARE, Frame
from lfrig.decode.sensor.images import IMAGE_SUFFIXES, full_scale, read_image, require_size
from lfrig.decode.sensor.lytro import require_not_lytro
from lfrig.decode.support.arrays import Array

RAW_SUFFIXES = frozenset({".cr3", ".cr2", ".dng", ".nef", ".arw", ".orf", ".rw2", ".pef", ".raf"})
FRAME_SUFFIXES = RAW_SUFFIXES | (IMAGE_SUFFIXES - {".jpg", ".jpeg"})
PILE_SHARE, LEAST_PILE_PIXELS = 0.005, 4  # clipped pixels differ by a few counts


def read_frame(path: Path | str) -> Frame:
    """The visible pixels of a raw or image file, scaled by the file's own black and white levels."""
    path = Path(path)
    require_not_lytro(path)
    return _read_image(path) if path.suffix.lower() in IMAGE_SUFFIXES else _read_raw(path)


def _read_raw(path: Path) -> Frame:
    try:
        with rawpy.imread(str(path)) as raw:
            require_size(path, raw.sizes.raw_width, raw.sizes.raw_height)
            mosaic = raw.raw_image_visible  # a cut file opens, and fails only here
            if mosaic.ndim != 2 or raw.raw_pattern.shape not in ((1, 1), (2, 2)):
                raise RigError(f"{path}: is not a Bayer or mono raw. Use the camera's own raw file.")
            step = len(raw.raw_pattern)
            sites = _visible_sites(raw) if step == 2 else [0]
            pattern = "".join(chr(raw.color_desc[site]) for site in sites) if step == 2 else "Y"
            blacks = [raw.black_level_per_channel[site] for site in sites]
            # LibRaw's own white level is just 2^bits - 1 for a CR3; Canon's own lies well under it.
            white = min([raw.white_level, *(raw.camera_white_level_per_channel or [])])

            clip = _clip_counts(mosaic, white)

            height, width = mosaic.shape[0] // step, mosaic.shape[1] // step
            planes = np.empty((len(pattern), height, width), np.float32)
            cell_rows = (mosaic[y::step][:height, : width * step].reshape(height, width, step) for y in range(step))
            sites_counts = chain.from_iterable(map(cv2.split, cell_rows))
            for plane, counts, black in zip(planes, sites_counts, blacks, strict=True):
                gain = 1 / (white - black)
                cv2.addWeighted(counts, gain, counts, 0, -black * gain, plane, cv2.CV_32F)
    except rawpy.LibRawError as error:
        if path.suffix.lower() not in RAW_SUFFIXES:
            raise RigError(
                f"{path}: is not a camera's raw file, a PNG or a TIFF. Bare pixels, such as a Lytro .RAW holds, "
                "do not say their size: save them as a 16-bit TIFF."
            ) from error
        raise RigError(
            f"{path}: is cut short, damaged or not a raw file. Copy it from the camera's card again."
        ) from error
    return Frame(planes, pattern, (clip - max(blacks)) / (white - max(blacks)))


def _visible_sites(raw: rawpy.RawPy) -> list[int]:
    """LibRaw's numbers for the colours of the top left 2x2 visible pixels."""
    return [raw.raw_color(raw.sizes.top_margin + y, raw.sizes.left_margin + x) for y, x in np.ndindex(2, 2)]


def _clip_counts(mosaic: Array, declared_white: int) -> float:
    """The raw value from which a pixel counts as clipped.

    At some ISOs a 90D records well past the white level that it declares. Clipping shows as values that pile up
    under the highest one. With no pile, all that the frame holds is good, and nothing is known beyond it.
    """
    highest = int(mosaic.max())
    if highest <= declared_white:
        return CLIP_SHARE * declared_white
    at_top = np.count_nonzero(mosaic >= ceil((1 - PILE_SHARE) * highest))
    just_under = np.count_nonzero(mosaic >= ceil((1 - 2 * PILE_SHARE) * highest)) - at_top
    if at_top > 2 * just_under + LEAST_PILE_PIXELS:
        return CLIP_SHARE * highest
    return min(highest + 1.0, CLIP_SHARE * 2.0 ** highest.bit_length())


def _read_image(path: Path) -> Frame:
    image = read_image(path)
    top = full_scale(image)
    planes = np.multiply(image.transpose(2, 0, 1), np.float32(1 / top), dtype=np.float32, order="C")
    # A 10, 12 or 14-bit sensor in a 16-bit file clips at its own full scale.
    peak = float(image.max())
    ceiling = peak / top if peak in (1023, 4095, 16383) else 1.0
    return Frame(planes, "Y" if len(planes) == 1 else "RGB", CLIP_SHARE * ceiling)
