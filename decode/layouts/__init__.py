"""Read a light field in any layout that lfrig knows, and save one in the layout that its name asks for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

import h5py

from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts.arrangement import MEASURED, Arrangement
from lfrig.decode.layouts.basiclfsr import holds_only_enlargement, read_basiclfsr
from lfrig.decode.layouts.mat import read_mat
from lfrig.decode.layouts.names import is_view_file
from lfrig.decode.layouts.picture import holds_light_field, read_picture
from lfrig.decode.layouts.views import read_views, view_files, write_views
from lfrig.decode.lightfield import LightField, ViewStream
from lfrig.decode.lightfield_file import open_light_field, read_h5, write_h5
from lfrig.decode.outputs import Output
from lfrig.decode.sensor.images import IMAGE_SUFFIXES
from lfrig.decode.sensor.lytro import require_not_lytro

ARRAY_SUFFIXES = (".mat", ".h5", ".hdf5")
OTHER_FILE_SUFFIXES = IMAGE_SUFFIXES | {".mat", ".hdf5", ".npy", ".npz", ".gif", ".lfp", ".lfr", ".exr", ".mp4"}


def read_light_field(
    path: Path | str,
    views: int | None = None,
    stride: int | None = None,
    denoised: bool = False,
    arrangement: Arrangement = MEASURED,
) -> tuple[LightField, int]:
    """Any layout that lfrig knows, with the bits per channel that it had. What it assumes or mends is a `Note`.

    It gives all the views, or the central views x views, `stride` apart. `denoised` gives a lenslet camera's as
    `LightField.thinned` does.
    """
    path = Path(path)
    match _layout_of(path):
        case "views":
            return read_views(path, views, stride or 1, arrangement)
        case "own" if arrangement.grid or arrangement.order:
            raise RigError(f"{path}: is lfrig's own file, and says how its views lie. Leave out --grid and --order.")
        case "own":
            return read_h5(path, views, stride, denoised=denoised), 16
        case "picture":
            lf, bits = read_picture(path, arrangement)
        case "basiclfsr":
            lf, bits = read_basiclfsr(path, arrangement), 16
        case _:
            lf, bits = read_mat(path, arrangement)
    with about(path):
        return lf.select(views, stride or 1) if views else lf, bits


def read_truth(path: Path, views: int, stride: int = 1, arrangement: Arrangement = MEASURED) -> LightField:
    """A light field to score or to train against."""
    if _layout_of(path) == "basiclfsr" and holds_only_enlargement(path, arrangement):
        raise RigError(
            f"{path}: its Hr_SAI_y is only an enlargement of Lr_SAI_y, so it holds no truth. "
            "Use BasicLFSR's data_for_test files."
        )
    lf = read_light_field(path, views, stride, arrangement=arrangement)[0]
    if not lf.valid_views.all():
        raise RigError(f"{path}: some of its central {views}x{views} views are empty. Use fewer --views.")
    return lf


def _layout_of(path: Path) -> Literal["views", "picture", "mat", "basiclfsr", "own"]:
    if path.is_dir():
        return "views"
    require_not_lytro(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return "picture"
    if path.suffix.lower() == ".mat":
        return "mat"
    if path.suffix.lower() not in ARRAY_SUFFIXES and not h5py.is_hdf5(path):
        raise RigError(
            f"{path}: is not a light field that lfrig reads: a folder of views, or an .h5, .mat, PNG or TIFF file. "
            "Run `rig decode` on a lenslet camera's raw."
        )
    with open_light_field(path) as file:
        return "basiclfsr" if "Hr_SAI_y" in file else "mat" if "LF" in file else "own"


def write_light_field(path: Path | str, lf: LightField | ViewStream, bits: int = 16) -> None:
    """A name ending in .h5 is a light-field file; any other is a folder of PNG views."""
    path = Path(path)
    if path.suffix.lower() == ".h5":
        write_h5(path, lf)
    else:
        _require_folder_name(path)
        write_views(path, lf, bits)


@contextmanager
def light_field_writer(output: Output) -> Iterator[Callable[[LightField | ViewStream, int], None]]:
    """Yield what writes a command's light field, with its bits per channel. A refusal comes before any work."""
    if output.path.suffix.lower() == ".h5":
        output.require_light_field_file()
        yield lambda lf, bits: write_h5(output.path, lf, output.command)
    else:
        _require_folder_name(output.path)
        with output.folder(is_view_file) as folder:
            yield partial(write_views, folder)


def _require_folder_name(path: Path) -> None:
    if path.suffix.lower() in OTHER_FILE_SUFFIXES and not path.is_dir():
        raise RigError(
            f"{path}: a light field is written as an .h5 file or a folder of views, not as {path.suffix}. "
            "Write an .h5, then convert it with `rig export`."
        )


def files_of(source: Path) -> list[Path]:
    """Those that hold the light field at `source`."""
    return view_files(source) if source.is_dir() else [source]


def scenes_under(path: Path) -> list[Path]:
    """The light fields in a folder, at any depth, or the one that `path` itself is."""
    if path.is_file():
        return [path]
    path.stat()  # a missing folder is reported as that
    if inside := _scenes_in(path):
        return inside
    raise RigError(f"{path}: holds no light field: no folder of views, ESLF, .mat or .h5. Name the scenes' folder.")


def _scenes_in(folder: Path) -> list[Path]:
    if view_files(folder):
        return [folder]
    scenes = []
    for path in sorted(folder.glob("[!.]*")):
        if path.is_dir():
            scenes += _scenes_in(path)
        elif path.suffix.lower() in ARRAY_SUFFIXES or (
            path.suffix.lower() in IMAGE_SUFFIXES and holds_light_field(path)
        ):
            scenes.append(path)
    return scenes
