"""Any lenslet camera, from its files alone."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lfrig.calibration.lenslets.flat import lenslet_camera, measure_dark, measure_lenslets, require_usable_white
from lfrig.calibration.lenslets.no_white import camera_without_white, decode_without_white, lattice_in_scene
from lfrig.calibration.quality.foreign_frames import is_rendered, require_unfocused, require_white_and_scene
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.errors import RigError, about, counted, note
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import Lattice
from lfrig.decode.provenance import Registration
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.coding import Coding
from lfrig.decode.sensor.frame import Dark, Frame, without_dark
from lfrig.decode.sensor.images import IMAGE_SUFFIXES, bits_of, read_pages
from lfrig.decode.sensor.raw import read_frame
from lfrig.decode.support.arrays import Array

UNREGISTERED = "it is too dark, or too clipped, to show where its micro-images lie"
UNCLIPPED = 1.001  # just above all that a file can hold
AS_THE_PIXELS_SHOW = Coding()


def lattice_of(white: Path | str, coding: Coding = AS_THE_PIXELS_SHOW) -> Lattice:
    (frame,) = _frames({"white": Path(white)}, coding, None).values()
    with about(white):
        require_usable_white(frame)
        return measure_lenslets(frame)[0]


def decode_file(
    raw: Path | str,
    white: Path | str | None = None,
    dark: Path | str | None = None,
    views: int | None = None,
    coding: Coding = AS_THE_PIXELS_SHOW,
    page: int | None = None,
) -> LightField:
    """Views in the sensor's own orientation, registered to the white frame and white-balanced by it.

    `page`, from 1, chooses among a TIFF stack's frames. A stack of white or dark frames is averaged.
    """
    given = {"raw": raw, "white": white, "dark": dark}
    frames = _frames({role: Path(path) for role, path in given.items() if path}, coding, page)
    frame = frames["raw"]
    with about(dark):
        offset = measure_dark(frames["dark"]) if dark else None
    if white is None:
        return _without_white(Path(raw), frame, offset, views)

    with about(white):
        require_white_and_scene(frames["white"], frame)
        camera = lenslet_camera(frames["white"], offset)
    with about(raw):
        camera.response.require_match(frame)
        require_unfocused(frame, camera)
        drift = micro_image_drift(frame, camera)
        lf = decode_views(frame, camera, views, move=drift.lattice and drift.lattice.correction())
    moved = drift.moved if drift.lattice or drift.lost else {"lattice": UNREGISTERED}
    registered = Registration(moved, {"lattice": drift.lattice.describe() if drift.lattice else None})
    return replace(lf, provenance=replace(lf.provenance, registered=registered))


def _without_white(raw: Path, frame: Frame, dark: Dark | None, views: int | None) -> LightField:
    with about(raw):
        if dark and dark.offset.shape != frame.planes.shape:
            raise RigError("differs from the dark frame in size or format. Use files from one camera.")
        lattice, doubt_px = lattice_in_scene(without_dark(frame, dark))
        camera = camera_without_white(frame, lattice, dark)
        require_unfocused(frame, camera)
        lf = decode_without_white(frame, camera, views)
    covered = np.prod(np.ptp(camera.centres, axis=0) + lattice.pitch_px) / np.prod(frame.size)
    note(
        raw,
        f"with no white frame, the lattice is good to about {doubt_px:.2f} px, and the views cover {covered:.0%} of "
        "the frame. Vignetting, dust and the sensor's colour cast stay in them",
    )
    return replace(lf, provenance=replace(lf.provenance, registered=Registration({}, {"lattice": None})))


def _frames(paths: dict[str, Path], coding: Coding, page: int | None) -> dict[str, Frame]:
    """By role. A camera's raws say all about themselves; pictures share one coding."""
    images = {
        role: _picture(path, page) if role == "raw" else _mean_picture(path)
        for role, path in paths.items()
        if path.suffix.lower() in IMAGE_SUFFIXES
    }
    lit = [(paths[role], image) for role, image in images.items() if role != "dark"]
    if not lit and (coding != AS_THE_PIXELS_SHOW or page):
        raise RigError("--bayer, --bits, --encoding and --page are for PNG and TIFF files. Leave them out for raws.")
    coding = coding.settled(lit) if lit else coding
    frames = {role: coding.frame(images[role]) if lit and role in images else read_frame(paths[role]) for role in paths}
    if "white" in images and is_rendered(frames["white"], frames.get("raw")):
        return {role: replace(frame, clip_level=UNCLIPPED) for role, frame in frames.items()}
    return frames


def _picture(path: Path, page: int | None) -> Array:
    pages = read_pages(path)
    if (page is None and len(pages) > 1) or (page or 1) > len(pages):
        raise RigError(f"{path}: has {counted(len(pages), 'page')}. Choose one with --page, from 1 to {len(pages)}.")
    return pages[(page or 1) - 1]


def _mean_picture(path: Path) -> Array:
    pages = read_pages(path)
    if len(pages) == 1:
        return pages[0]
    note(path, f"its {len(pages)} pages are averaged")
    return np.asarray(np.mean(pages, 0, np.float32))


def bits_of_frame(raw: Path) -> int:
    """The bits per channel that views of that frame are worth."""
    return bits_of(read_pages(raw)[0]) if raw.suffix.lower() in IMAGE_SUFFIXES else 16
