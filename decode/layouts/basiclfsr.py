"""BasicLFSR's generated files: mosaics of views in YCbCr, stored transposed."""

import re
from pathlib import Path

import numpy as np
from einops import rearrange
from PIL import Image

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.lightfield_file import open_light_field
from lfrig.decode.support.arrays import Array, as_rgb_up_to_white, linear_to_ycbcr, ycbcr_to_linear
from lfrig.decode.support.hdf5 import create_h5

SIZE_MULTIPLE = 4  # its largest scale


def is_basiclfsr(path: Path) -> bool:
    with open_light_field(path) as file:
        return "Hr_SAI_y" in file


def read_basiclfsr(path: Path) -> LightField:
    """BasicLFSR itself gives the number of views only in the name of a folder above the file."""
    named = re.search(r"SR_(\d+)x\1_", str(path.absolute()))
    with open_light_field(path) as file:
        side = int(file.attrs.get("views", named[1] if named else 0))
        mosaic = np.dstack([file[name][()].T for name in ("Hr_SAI_y", "Sr_SAI_cbcr") if name in file])
    if not side or len(mosaic) % side or mosaic.shape[1] % side:
        raise RigError(f"{path}: does not say how many views it holds. Keep it under a folder such as SR_5x5_2x.")
    return LightField.all_valid(ycbcr_to_linear(rearrange(mosaic, "(v h) (u w) c -> v u h w c", v=side, u=side)))


def write_basiclfsr(path: Path, lf: LightField, scale: int) -> None:
    """As its Generate_Data_for_Test.py makes them: the views are the truth, and their reduction the input."""
    height, width = (length // SIZE_MULTIPLE * SIZE_MULTIPLE for length in lf.views.shape[2:4])
    truth = np.moveaxis(linear_to_ycbcr(as_rgb_up_to_white(lf.views[:, :, :height, :width])), -1, 0)
    reduced = _resized(truth, width // scale, height // scale)
    mosaics = {"Hr_SAI_y": truth[0], "Lr_SAI_y": reduced[0], "Sr_SAI_cbcr": _resized(reduced[1:], width, height)}
    with create_h5(path) as file:
        file.attrs["views"] = len(lf.views)
        for name, views in mosaics.items():
            file[name] = rearrange(views, "... v u h w -> ... (u w) (v h)")


def _resized(planes: Array, width: int, height: int) -> Array:
    """(..., H, W), by antialiased bicubic. Pillow's is MATLAB's imresize, but for the outer three pixels."""
    images = (Image.fromarray(plane) for plane in planes.reshape(-1, *planes.shape[-2:]))
    resized = [image.resize((width, height), Image.Resampling.BICUBIC) for image in images]
    return np.array(resized).reshape(*planes.shape[:-2], height, width)
