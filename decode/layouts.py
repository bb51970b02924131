"""Read a light field in any layout that lfrig knows, and save one in the layout that its name asks for."""

from pathlib import Path

import h5py
import numpy as np

from lfrig.decode.arrays import srgb_to_linear
from lfrig.decode.errors import RigError, about
from lfrig.decode.images import full_scale
from lfrig.decode.lightfield import LightField, ViewStream, centred
from lfrig.decode.lightfield_file import read_h5, write_h5
from lfrig.decode.view_folder import read_views, view_files, write_views


def read_light_field(
    path: Path | str, views: int | None = None, stride: int | None = None
) -> tuple[LightField, int]:
    """An .h5 file, a BasicLFSR .mat file or a folder of views, with the bits per channel that it had."""
    path = Path(path)
    if path.is_dir():
        return read_views(path, views, stride or 1)
    if path.suffix.lower() == ".mat":
        with about(path):
            return _read_mat(path, views, stride or 1), 16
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
        p
        for p in sorted(path.rglob("[!.]*"))
        if (view_files(p) if p.is_dir() else p.suffix.lower() in (".mat", ".h5"))
    ]
    if not inside:
        raise RigError(
            f"{path}: holds no folders of views, .mat or .h5 files. Name the folder that holds the scenes."
        )
    return inside


def _read_mat(path: Path, views: int | None, stride: int) -> LightField:
    """`LF` is (V, U, H, W, C), sRGB-encoded. MATLAB's v7.3 files are HDF5 with every axis reversed."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                encoded = file["LF"][()].T
        else:
            encoded = loadmat(path)["LF"]
    except (KeyError, ValueError, MatReadError) as error:
        raise RigError(
            "is not a MATLAB file with an array called LF. Use BasicLFSR's source files."
        ) from error
    if encoded.ndim not in (4, 5):
        raise RigError(
            f"its LF has shape {encoded.shape}, not (V, U, H, W, C). Use BasicLFSR's source files."
        )
    encoded = encoded[centred(encoded.shape, views, stride)] if views else encoded
    encoded = encoded.reshape(*encoded.shape[:4], -1)[..., :3]
    pixels = srgb_to_linear(encoded.astype(np.float32, order="C") / full_scale(encoded))
    return LightField(pixels, np.ones(pixels.shape[:2], bool), view_step=stride)
