"""Read other tools' single-file layouts. All of them hold sRGB-encoded values."""

import json
import re
from pathlib import Path

import h5py
import numpy as np

from lfrig.decode.arrays import Array, srgb_to_linear, ycbcr_to_linear
from lfrig.decode.errors import RigError
from lfrig.decode.images import IMAGE_SUFFIXES, display_to_linear, full_scale, read_image
from lfrig.decode.lightfield import LightField
from lfrig.decode.lightfield_file import open_h5

ILLUM_VIEWS = 14  # LFToolbox's default, for an ESLF with no .json beside it


def read_foreign(path: Path) -> tuple[LightField, int] | None:
    """The light field and its bits per channel, or None for one of lfrig's own files."""
    if path.suffix.lower() == ".mat":
        return _whole(_mat(path)), 16
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return _eslf(path)
    with open_h5(path) as file:
        return (_whole(_basiclfsr(path, file)), 16) if "Hr_SAI_y" in file else None


def _whole(views: Array) -> LightField:
    return LightField(np.ascontiguousarray(views, np.float32), np.ones(views.shape[:2], bool))


def _mat(path: Path) -> Array:
    """BasicLFSR's source files: `LF` is (V, U, H, W, C). MATLAB's v7.3 is HDF5 with every axis reversed."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                encoded = file["LF"][()].T
        else:
            with path.open("rb") as stream:
                encoded = loadmat(stream)["LF"]
    except (KeyError, ValueError, IndexError, MatReadError) as error:
        raise RigError(
            f"{path}: is not a MATLAB file with an array called LF. Use BasicLFSR's source files."
        ) from error
    if encoded.ndim not in (4, 5):
        raise RigError(f"{path}: its LF has shape {encoded.shape}, not (V, U, H, W, C). Use BasicLFSR's source files.")
    encoded = encoded.reshape(*encoded.shape[:4], -1)[..., :3]
    return np.asarray(srgb_to_linear(encoded.astype(np.float32) / full_scale(encoded)))


def _basiclfsr(path: Path, file: h5py.File) -> Array:
    """BasicLFSR's generated files: mosaics of views, stored transposed. Only their folder gives the count."""
    named = re.search(r"SR_(\d+)x\1_", str(path.absolute()))
    side = int(file.attrs.get("views", named[1] if named else 0))
    mosaic = np.dstack([file[name][()].T for name in ("Hr_SAI_y", "Sr_SAI_cbcr") if name in file])
    if not side or len(mosaic) % side or mosaic.shape[1] % side:
        raise RigError(f"{path}: does not say how many views it holds. Keep it under a folder such as SR_5x5_2x.")
    return ycbcr_to_linear(mosaic.reshape(side, len(mosaic) // side, side, -1, mosaic.shape[2]).swapaxes(1, 2))


def _eslf(path: Path) -> tuple[LightField, int]:
    """One square of pixels for each lenslet. Views outside the pupil are dark."""
    if "eslf" not in path.name.lower():
        raise RigError(
            f"{path}: is a picture, not a light field. Run `rig decode` on a lenslet frame; name an ESLF *.eslf.png."
        )
    image, sidecar, rows, columns = read_image(path), Path(f"{path}.json"), ILLUM_VIEWS, ILLUM_VIEWS
    if sidecar.is_file():
        try:
            rows, columns = map(int, json.loads(sidecar.read_bytes())["DecodeOptions"]["LFSize"][:2])
        except (ValueError, KeyError, TypeError) as error:
            raise RigError(f"{sidecar}: has no DecodeOptions.LFSize. Mend it, or remove it for 14x14 views.") from error
    if min(rows, columns) < 1 or len(image) % rows or image.shape[1] % columns:
        raise RigError(
            f"{path}: does not divide into {rows}x{columns} views. Give DecodeOptions.LFSize in {sidecar.name}."
        )
    views = (
        display_to_linear(image).reshape(len(image) // rows, rows, -1, columns, image.shape[2]).transpose(1, 3, 0, 2, 4)
    )
    brightness = views.mean((2, 3, 4))
    return LightField(
        np.ascontiguousarray(views), brightness >= 0.4 * brightness.max()
    ), 8 if image.itemsize == 1 else 16
