"""Any lenslet camera, from its files alone."""

from dataclasses import replace
from pathlib import Path

from lfrig.calibration.lenslets.flat import lenslet_camera, measure_dark, measure_lenslets, require_usable_white
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.errors import about
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import Lattice
from lfrig.decode.provenance import Registration
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.images import IMAGE_SUFFIXES, bits_of, read_image
from lfrig.decode.sensor.raw import read_frame

UNREGISTERED = "it is too dark, or too clipped, to show where its micro-images lie"


def lattice_of(white: Path | str) -> Lattice:
    frame = read_frame(white)
    with about(white):
        require_usable_white(frame)
        return measure_lenslets(frame)[0]


def decode_file(
    raw: Path | str, white: Path | str, dark: Path | str | None = None, views: int | None = None
) -> LightField:
    """Views in the sensor's own orientation, registered to the white frame and white-balanced by it."""
    frame = read_frame(raw)
    white_frame = read_frame(white)
    dark_frame = read_frame(dark) if dark else None
    with about(dark):
        offset = measure_dark(dark_frame) if dark_frame else None
    with about(white):
        camera = lenslet_camera(white_frame, offset)
    with about(raw):
        drift = micro_image_drift(frame, camera)
        lf = decode_views(frame, camera, views, move=drift.lattice and drift.lattice.correction())
    moved = drift.moved if drift.lattice or drift.lost else {"lattice": UNREGISTERED}
    registered = Registration(moved, {"lattice": drift.lattice.describe() if drift.lattice else None})
    return replace(lf, provenance=replace(lf.provenance, registered=registered))


def bits_of_frame(raw: Path) -> int:
    """The bits per channel that views of that frame are worth."""
    return bits_of(read_image(raw)) if raw.suffix.lower() in IMAGE_SUFFIXES else 16
