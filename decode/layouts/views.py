"""Light fields as folders of sRGB-encoded pictures. Those that lfrig writes are `view_RR_CC.png`."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts.arrangement import MEASURED, Arrangement, outer_places, require_one_scene
from lfrig.decode.layouts.names import is_view_file, numbered_pictures, places_of
from lfrig.decode.layouts.picture import holds_light_field
from lfrig.decode.layouts.stored_views import lit_views
from lfrig.decode.lightfield import LightField, ViewStream, centred
from lfrig.decode.limits import require_room
from lfrig.decode.outputs import RECORD
from lfrig.decode.sensor.images import as_linear, bits_of, display_to_linear, encode_png, read_image
from lfrig.decode.support.arrays import Array, linear_to_display
from lfrig.decode.support.files import write_bytes, write_text
from lfrig.decode.support.threads import mapped

WRITERS = 4
MODEL_FILE = "model.json"  # beside super-resolved views
VALID_FILE = "views.json"  # it also marks a folder as lfrig's own, whose order and levels need no guess


def view_files(folder: Path) -> list[Path]:
    """None if its numbered pictures are each a whole light field."""
    pictures = numbered_pictures(folder)
    return [] if pictures and not is_view_file(pictures[0]) and holds_light_field(pictures[0]) else pictures


def read_views(
    folder: Path, views: int | None = None, stride: int = 1, arrangement: Arrangement = MEASURED
) -> tuple[LightField, int]:
    """All views, or the central views x views, and the files' bits per channel. Only those are read, and four more."""
    valid = _marked_valid(folder)
    record = folder / RECORD
    is_own = valid is not None or (record.is_file() and b"view_00_00.png" in record.read_bytes())
    if is_own and arrangement.order is None:
        arrangement = replace(arrangement, order=())
    with about(folder):
        stored = _Stored(folder, arrangement)
    places = arrangement.places(folder, stored.shape, stored.view_at)
    with about(folder):
        places = places[centred(places.shape, views, stride)] if views else places
        require_room((*places.shape[:2], *stored.view_at(*places[0, 0]).shape))
    # The outer views have a say in how many bits are used, so that a few views are read as all would be.
    wanted = [*map(tuple, places.reshape(-1, 2).tolist()), *([] if is_own else outer_places(stored.shape))]
    with ThreadPoolExecutor() as pool:
        images = list(pool.map(lambda place: stored.view_at(*place), wanted))
    if len({image.dtype for image in images}) > 1:
        linear, bits = np.stack(list(map(display_to_linear, images))), 16
    elif is_own:
        linear, bits = display_to_linear(np.stack(images)), bits_of(images[0])
    else:
        linear, bits = as_linear(np.stack(images), folder)

    pixels = linear[: places[..., 0].size].reshape(*places.shape[:2], *images[0].shape)
    if valid is None or valid.shape != stored.shape:
        return LightField(pixels, lit_views(pixels), view_step=stride), bits
    return LightField(pixels, valid[places[..., 0], places[..., 1]], view_step=stride), bits


class _Stored:
    """A folder's grid of files. Each is read once, when it is asked for."""

    def __init__(self, folder: Path, arrangement: Arrangement) -> None:
        pictures = view_files(folder)
        if not pictures:
            raise RigError(
                "holds no views: pictures whose names differ by a row and a column, or by a running number. "
                "Name the folder that holds the views themselves."
            )
        self.folder = folder
        self.files = places_of(pictures, arrangement)
        self.rows, self.columns = (range(min(each), max(each) + 1) for each in zip(*self.files, strict=True))
        self.shape = len(self.rows), len(self.columns)
        if arrangement.grid not in (None, self.shape):
            raise RigError("its names give {}x{} views. Leave out --grid.".format(*self.shape))
        self._read: dict[Path, Array] = {}
        if not is_view_file(pictures[0]):
            middle = self.view_at(self.shape[0] // 2, self.shape[1] // 2)
            require_one_scene(middle, self.view_at(self.shape[0] // 2, max(self.shape[1] // 2 - 1, 0)))

    def view_at(self, row: int, column: int) -> Array:
        place = self.rows[row], self.columns[column]
        if place not in self.files:
            raise RigError("{}: lacks the view in row {}, column {}. Add it.".format(self.folder, *place))
        path = self.files[place]
        if path not in self._read:
            self._read[path] = read_image(path)
        first, image = next(iter(self._read.copy().items()))
        if self._read[path].shape != image.shape:
            raise RigError(f"{path}: differs from {first.name} in size or channels. Replace it.")
        return self._read[path]


def _marked_valid(folder: Path) -> Array | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return np.array(json.loads((folder / VALID_FILE).read_bytes())["valid_views"], bool)
    return None


def write_views(folder: Path, lf: LightField | ViewStream, bits: int = 16) -> None:
    """Values above white are cut off; an .h5 file keeps them."""
    stream = lf.stream()
    paths = {place: folder / "view_{:02}_{:02}.png".format(*place) for place in np.ndindex(stream.shape[:2])}
    if folder.is_dir() and (others := set(view_files(folder)) - set(paths.values())):
        raise RigError(
            f"{folder}: holds views of another light field ({min(others).name}), which would mix with these. "
            "Choose another folder."
        )

    def write(path_and_view: tuple[Path, Array]) -> None:
        path, view = path_and_view
        write_bytes(path, encode_png(linear_to_display(view, bits)))

    list(mapped(write, zip(paths.values(), stream.views, strict=True), WRITERS))
    write_text(folder / VALID_FILE, json.dumps({"valid_views": stream.about.valid_views.astype(int).tolist()}))
    if enlargement := stream.about.provenance.enlargement:
        write_text(folder / MODEL_FILE, json.dumps(asdict(enlargement)))
