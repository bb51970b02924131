"""Any lenslet camera, from its files alone."""

from dataclasses import replace
from pathlib import Path

from lfrig.calibration.flat import lenslet_camera, measure_dark, measure_lenslets, require_sound_white
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.errors import about
from lfrig.decode.geometry import Lattice
from lfrig.decode.lenslet import decode_views
from lfrig.decode.lightfield import LightField
from lfrig.decode.raw import read_frame

UNREGISTERED = "it is too dark, or too clipped, to show where its micro-images lie"


def lattice_of(white: Path | str) -> Lattice:
    frame = read_frame(white)
    with about(white):
        require_sound_white(frame)
        return measure_lenslets(frame)[0]


def decode_file(
    raw: Path | str, white: Path | str, dark: Path | str | None = None, views: int | None = None
) -> LightField:
    """Views in the sensor's own orientation, registered to the white frame and white-balanced by it."""
    frame, white_frame, dark_frame = read_frame(raw), read_frame(white), read_frame(dark) if dark else None
    with about(dark):
        offset = measure_dark(dark_frame) if dark_frame else None
    with about(white):
        camera = lenslet_camera(white_frame, offset)
    with about(raw):
        drift = micro_image_drift(frame, camera)
        lf = decode_views(frame, camera, views, move=drift.lattice and drift.lattice.correction())
    moved = drift.moved if drift.lattice or drift.lost else {"lattice": UNREGISTERED}
    registration = {"lattice": drift.lattice and drift.lattice.describe()}
    return replace(lf, geometry=lf.geometry | {"registration": registration, "moved": moved})
