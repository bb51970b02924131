"""Light fields as folders of sRGB-encoded `view_RR_CC.png`."""

import json
import re
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np

from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts.hci import hci_view_files
from lfrig.decode.lightfield import LightField, ViewStream, centred
from lfrig.decode.sensor.images import IMAGE_SUFFIXES, bits_of, display_to_linear, encode_png, read_image
from lfrig.decode.support.arrays import Array, linear_to_display
from lfrig.decode.support.files import write_bytes, write_text

WRITERS = 4
MODEL_FILE = "model.json"  # beside super-resolved views
GRID_NAME = re.compile(r"(?:view|lf|out)_(\d+)_(\d+)(?:_.*)?", re.IGNORECASE)  # ours, Inria's and Stanford's


def is_view_file(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and bool(GRID_NAME.fullmatch(path.stem) or hci_view_files([path]))


def view_files(folder: Path) -> dict[tuple[int, int], Path]:
    """The folder's views by (row, column), as numbered there."""
    found: dict[tuple[int, int], Path] = {}
    images = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in IMAGE_SUFFIXES]
    if numbered := hci_view_files(images):
        return numbered
    for path in images:
        if (match := GRID_NAME.fullmatch(path.stem)) and (
            first := found.setdefault((int(match[1]), int(match[2])), path)
        ) != path:
            raise RigError(f"{folder}: {first.name} and {path.name} are the same view. Remove one.")
    return found


def read_views(folder: Path, views: int | None = None, stride: int = 1) -> tuple[LightField, int]:
    """All views, or the central views x views, and the files' bits per channel."""
    files = view_files(folder)
    with about(folder):
        if not files:
            raise RigError("holds no view_RR_CC.png files. Name the folder that holds the views themselves.")
        rows, columns = (range(min(numbers), max(numbers) + 1) for numbers in zip(*files, strict=True))
        if views:
            chosen = centred((len(rows), len(columns)), views, stride)
            rows, columns = rows[chosen[0]], columns[chosen[1]]
        wanted = [(row, column) for row in rows for column in columns]
        if missing := [place for place in wanted if place not in files]:
            raise RigError("lacks the view in row {}, column {}. Add it.".format(*missing[0]))
    with ThreadPoolExecutor() as pool:
        images = list(pool.map(read_image, (files[place] for place in wanted)))
    for place, image in zip(wanted, images, strict=True):
        if image.shape != images[0].shape:
            raise RigError(f"{files[place]}: differs from {files[wanted[0]].name} in size or channels. Replace it.")
    shape = (len(rows), len(columns))
    pixels = np.stack([display_to_linear(image) for image in images]).reshape(*shape, *images[0].shape)
    bits = max(map(bits_of, images))
    return LightField(pixels, np.ones(shape, bool), view_step=stride), bits


def write_views(folder: Path, lf: LightField | ViewStream, bits: int = 16) -> None:
    """Values above white are cut off; an .h5 file keeps them."""
    stream = lf.stream()
    paths = {place: folder / "view_{:02}_{:02}.png".format(*place) for place in np.ndindex(stream.shape[:2])}
    if folder.is_dir() and (others := set(view_files(folder).values()) - set(paths.values())):
        raise RigError(
            f"{folder}: holds views of another light field ({min(others).name}), which would mix with these. "
            "Choose another folder."
        )

    def write(path: Path, view: Array) -> None:
        write_bytes(path, encode_png(linear_to_display(view, bits)))

    with ThreadPoolExecutor(WRITERS) as pool:
        pending: deque[Future[None]] = deque()
        for path, view in zip(paths.values(), stream.views, strict=True):
            pending.append(pool.submit(write, path, view))
            if len(pending) > WRITERS:
                pending.popleft().result()
        for future in pending:
            future.result()
    if enlargement := stream.about.provenance.enlargement:
        write_text(folder / MODEL_FILE, json.dumps(asdict(enlargement)))
