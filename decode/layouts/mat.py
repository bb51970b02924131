"""BasicLFSR's source files: `LF` is (V, U, H, W, C), sRGB-encoded."""

from pathlib import Path

import h5py
import numpy as np

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.sensor.images import full_scale
from lfrig.decode.support.arrays import Array, as_rgb_up_to_white, linear_to_srgb, srgb_to_linear
from lfrig.decode.support.files import atomic


def read_mat(path: Path) -> LightField:
    from scipy.io import loadmat  # slow to load
    from scipy.io.matlab import MatReadError

    try:
        if h5py.is_hdf5(path):  # MATLAB's v7.3, which has every axis reversed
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
    return LightField.all_valid(srgb_to_linear(encoded.astype(np.float32) / full_scale(encoded)))


def write_mat(path: Path, lf: LightField, hr: dict[int, Array]) -> None:
    """`hr` holds the HR image (sH, sW, C) at each scale."""
    from scipy.io import savemat

    arrays = {"LF": lf.views} | {f"HR_x{scale}": image for scale, image in hr.items()}
    with atomic(path) as partial, partial.open("wb") as file:
        savemat(file, {name: linear_to_srgb(as_rgb_up_to_white(array)) for name, array in arrays.items()})
