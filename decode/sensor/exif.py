"""The few EXIF fields that lfrig checks, from CR3 and from TIFF-based raws."""

import io
import struct
import warnings
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import IFD, Base

from lfrig.decode.support.records import Exif

CANON_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")


def read_exif(path: Path) -> Exif:
    """Fields that the file lacks, or that cannot be read, are None."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            tags = _cr3_tags(file) if file.read(12)[4:] == b"ftypcrx " else _tiff_tags(file)
            taken = str(tags.get(Base.DateTimeOriginal, "")).strip(" :\0")
            fraction = str(tags.get(Base.SubsecTimeOriginal, "")).strip(" \0") or "0"
            return Exif(
                iso=tags.get(Base.ISOSpeedRatings),
                shutter_s=float(tags[Base.ExposureTime]) if Base.ExposureTime in tags else None,
                taken=datetime.strptime(f"{taken}.{fraction[:6]}", "%Y:%m:%d %H:%M:%S.%f")
                if taken.strip("0: ")
                else None,
                serial=tags.get(Base.BodySerialNumber),
                model=tags.get(Base.Model),
            )
        except SyntaxError, ValueError, TypeError, IndexError, OSError, OverflowError, struct.error:
            return Exif()


def _tiff_tags(file: BinaryIO) -> dict[int, Any]:
    file.seek(0)
    exif = Image.Exif()
    exif.load_from_fp(file)
    return {**exif, **exif.get_ifd(IFD.Exif)}


def _cr3_tags(file: BinaryIO) -> dict[int, Any]:
    """CR3 is ISO base media; the box CMT2, in Canon's uuid box under moov, is a plain TIFF block."""
    end = file.seek(0, io.SEEK_END)
    for moov in _boxes(file, b"moov", 0, end):
        for start, stop in _boxes(file, b"uuid", *moov):
            if file.read(16) == CANON_UUID:
                for first, last in _boxes(file, b"CMT2", start + 16, stop):
                    return _tiff_tags(io.BytesIO(file.read(last - first)))
    return {}


def _boxes(file: BinaryIO, wanted: bytes, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The payload of each box of that kind, with the file placed at its start."""
    while start + 8 <= stop:
        file.seek(start)
        size, kind = struct.unpack(">I4s", file.read(8))
        if size < 8:  # only the pixels' box is long enough to need a 64-bit size, and it comes last
            return
        if kind == wanted:
            yield start + 8, min(start + size, stop)
        start += size
