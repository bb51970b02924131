"""Read a light field in any layout that lfrig knows, and save one in the layout that its name asks for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts.basiclfsr import is_basiclfsr, read_basiclfsr
from lfrig.decode.layouts.eslf import read_eslf
from lfrig.decode.layouts.mat import read_mat
from lfrig.decode.layouts.views import is_view_file, read_views, view_files, write_views
from lfrig.decode.lightfield import LightField, ViewStream
from lfrig.decode.lightfield_file import read_h5, write_h5
from lfrig.decode.outputs import Output
from lfrig.decode.sensor.images import IMAGE_SUFFIXES


def read_light_field(
    path: Path | str, views: int | None = None, stride: int | None = None, denoised: bool = False
) -> tuple[LightField, int]:
    """Any layout that `rig export` writes, with the bits per channel that it had.

    It gives all the views, or the central views x views, `stride` apart. `denoised` gives a lenslet camera's as
    `LightField.thinned` does.
    """
    path = Path(path)
    if path.is_dir():
        return read_views(path, views, stride or 1)
    if path.suffix.lower() == ".mat":
        lf = read_mat(path)
        bits = 16
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        lf, bits = read_eslf(path)
    elif is_basiclfsr(path):
        lf = read_basiclfsr(path)
        bits = 16
    else:
        return read_h5(path, views, stride, denoised=denoised), 16
    with about(path):
        return lf.select(views, stride or 1) if views else lf, bits


def write_light_field(path: Path | str, lf: LightField | ViewStream, bits: int = 16) -> None:
    """A name ending in .h5 is a light-field file; any other is a folder of PNG views."""
    path = Path(path)
    if path.suffix.lower() == ".h5":
        write_h5(path, lf)
    else:
        write_views(path, lf, bits)


@contextmanager
def light_field_writer(output: Output) -> Iterator[Callable[[LightField | ViewStream, int], None]]:
    """Yield what writes a command's light field, with its bits per channel. A refusal comes before any work."""
    if output.path.suffix.lower() == ".h5":
        output.require_light_field_file()
        yield lambda lf, bits: write_h5(output.path, lf, output.command)
    else:
        with output.folder(is_view_file) as folder:
            yield partial(write_views, folder)


def files_of(source: Path) -> list[Path]:
    """Those that hold the light field at `source`."""
    return list(view_files(source).values()) if source.is_dir() else [source]


def scenes_under(path: Path) -> list[Path]:
    """The light fields in a folder, at any depth, or the one that `path` itself is."""
    if path.is_file() or view_files(path):
        return [path]
    inside = [
        p for p in sorted(path.rglob("[!.]*")) if (view_files(p) if p.is_dir() else p.suffix.lower() in (".mat", ".h5"))
    ]
    if not inside:
        raise RigError(f"{path}: holds no folders of views, .mat or .h5 files. Name the folder that holds the scenes.")
    return inside
