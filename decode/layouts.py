"""Read a light field in any layout that lfrig knows, and save one in the layout that its name asks for."""

from pathlib import Path

from lfrig.decode.errors import RigError, about
from lfrig.decode.foreign import read_foreign
from lfrig.decode.lightfield import LightField, ViewStream
from lfrig.decode.lightfield_file import read_h5, write_h5
from lfrig.decode.view_folder import read_views, view_files, write_views


def read_light_field(path: Path | str, views: int | None = None, stride: int | None = None) -> tuple[LightField, int]:
    """Any layout that `rig export` writes, with the bits per channel that it had."""
    path = Path(path)
    if path.is_dir():
        return read_views(path, views, stride or 1)
    if foreign := read_foreign(path):
        with about(path):
            return (foreign[0].select(views, stride or 1) if views else foreign[0]), foreign[1]
    return read_h5(path, views, stride), 16


def write_light_field(path: Path | str, lf: LightField | ViewStream, bits: int = 16) -> None:
    """A name ending in .h5 is a light-field file; any other is a folder of PNG views."""
    path = Path(path)
    if path.suffix.lower() == ".h5":
        write_h5(path, lf)
    else:
        write_views(path, lf, bits)


def require_apart(out: Path, *inputs: Path | None) -> None:
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise RigError(f"{out}: is also an input, and would be overwritten. Choose another name for -o.")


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
