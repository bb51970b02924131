"""Light-field and pair files: plain HDF5, laid out as docs/formats.md describes."""

import json
from contextlib import AbstractContextManager
from pathlib import Path

import cv2
import h5py
import numpy as np

from lfrig.decode.errors import about
from lfrig.decode.lightfield import LightField, Pair, ViewStream
from lfrig.decode.lightfield_reader import LightFieldReader, Window
from lfrig.decode.optics.microlens import view_table
from lfrig.decode.sensor.images import THUMBNAIL_PX, encode_jpeg
from lfrig.decode.support.arrays import Array, linear_to_display
from lfrig.decode.support.hdf5 import create_h5, open_h5
from lfrig.decode.support.threads import mapped

FORMAT = 1
WHITE_LEVEL = 8192  # three stops of headroom, and steps finer than the sensor's read noise


def open_light_field(path: Path) -> AbstractContextManager[h5py.File]:
    return open_h5(path, FORMAT)


def is_pair(path: Path) -> bool:
    """Whether it is a rig's pair, wherever it has been copied to."""
    if not path.is_file() or path.suffix.lower() != ".h5":
        return False
    with open_light_field(path) as file:
        return any(name.startswith("hr_x") for name in file)


def views_stored(path: Path) -> int:
    """Along one side of the grid."""
    with open_light_field(path) as file:
        return len(file["lf"])


def write_h5(path: Path, content: LightField | ViewStream | Pair, written_by: str | None = None) -> None:
    """`written_by` is the command that may replace the file."""
    stream, hr = (content.lf.stream(), content.hr) if isinstance(content, Pair) else (content.stream(), {})
    lf = stream.about
    # Halve the white level until the brightest highlight fits: nothing that the sensor kept is cut.
    peak = max([stream.peak, *(float(image.pixels.max()) for image in hr.values())])
    white_level = WHITE_LEVEL
    while peak * white_level > np.iinfo(np.uint16).max and white_level > 1:
        white_level //= 2

    with create_h5(path) as file:
        geometry = json.dumps(lf.provenance.describe())
        file.attrs.update(format_version=FORMAT, white_level=white_level, view_step=lf.view_step, geometry=geometry)
        if written_by:
            file.attrs["written_by"] = written_by
        # Pixels are contiguous and uncompressed, so that a view or a patch costs only its own bytes.
        _write_views(file.create_dataset("lf", stream.shape, np.uint16), stream, white_level)
        file["valid_views"] = lf.valid_views.astype(np.uint8)
        if lf.optics:
            table = view_table(lf.optics, len(lf.valid_views), lf.view_step)
            file["view_places"], file["view_quality"] = table.places, table.quality
        if lf.flags is not None:
            _write_flags(file, "lf_flags", lf.flags)
        for scale, image in hr.items():
            file[f"hr_x{scale}"] = _quantised(image.pixels, white_level)
            _write_flags(file, f"hr_x{scale}_flags", image.flags)
        if isinstance(content, Pair):
            file["thumbnail_jpeg"] = np.frombuffer(_thumbnail(hr[min(hr)].pixels), np.uint8)
            file["hr_defocus_px"] = content.hr_defocus_px.astype(np.float32)


def _write_views(stored: h5py.Dataset, stream: ViewStream, white_level: int) -> None:
    """Each is written while the next is made."""

    def write(place_and_view: tuple[tuple[int, ...], Array]) -> None:
        place, view = place_and_view
        if stream.about.valid_views[place] or view.any():  # what is never written reads as black
            stored[place] = _quantised(view, white_level)

    list(mapped(write, zip(np.ndindex(stream.shape[:2]), stream.views, strict=True), threads=1))


def read_h5(
    path: Path,
    views: int | None = None,
    stride: int | None = None,
    window: Window | None = None,
    denoised: bool = False,
) -> LightField:
    """All views, or only the views x views asked for.

    Without a stride, views decoded from a lenslet frame span its pupil; any others are the central ones.
    `denoised` gives them as `LightField.thinned` does.
    """
    with open_light_field(path) as file, about(path):
        return LightFieldReader(file).views(views, stride, window, denoised)


def read_h5_hr(path: Path | str, scale: int, window: Window | None = None) -> Array | None:
    """(sH, sW, 3) linear, if the file has an HR image at that scale."""
    with open_light_field(Path(path)) as file, about(path):
        return LightFieldReader(file).hr(scale, window) if f"hr_x{scale}" in file else None


def _thumbnail(pixels: Array) -> bytes:
    shrink = min(THUMBNAIL_PX / max(pixels.shape), 1)
    return encode_jpeg(
        linear_to_display(cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)), 80
    )


def _quantised(pixels: Array, white_level: int) -> Array:
    rows = pixels.reshape(len(pixels), -1)
    return np.asarray(cv2.multiply(rows, float(white_level), dtype=cv2.CV_16U)).reshape(pixels.shape)


def _write_flags(file: h5py.File, name: str, flags: Array) -> None:
    chunks = (1,) * (flags.ndim - 2) + flags.shape[-2:]
    file.create_dataset(name, data=flags, chunks=chunks, compression="gzip", compression_opts=1)
