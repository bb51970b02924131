"""Any lenslet camera, from its files alone."""

from pathlib import Path

from lfrig.calibration.flat import lenslet_camera, measure_dark, require_sound_white
from lfrig.calibration.lattice import find_lattice
from lfrig.decode.errors import about
from lfrig.decode.geometry import Lattice
from lfrig.decode.lenslet import decode_views
from lfrig.decode.lightfield import LightField
from lfrig.decode.raw import read_frame


def lattice_of(white: Path | str) -> Lattice:
    frame = read_frame(white)
    with about(white):
        require_sound_white(frame)
        return find_lattice(frame)


def decode_file(
    raw: Path | str, white: Path | str, dark: Path | str | None = None, views: int | None = None
) -> LightField:
    """Views in the sensor's own orientation, white-balanced by the white frame."""
    frame, white_frame, dark_frame = read_frame(raw), read_frame(white), read_frame(dark) if dark else None
    with about(dark):
        offset = measure_dark(dark_frame) if dark_frame else None
    with about(white):
        camera = lenslet_camera(white_frame, offset)
    with about(raw):
        return decode_views(frame, camera, views)
