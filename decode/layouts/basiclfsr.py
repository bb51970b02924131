"""BasicLFSR's generated files: mosaics of views in YCbCr, stored transposed."""

import re
from pathlib import Path

import numpy as np
from einops import rearrange
from PIL import Image

from lfrig.decode.errors import RigError, note
from lfrig.decode.layouts.arrangement import Arrangement
from lfrig.decode.layouts.stored_views import in_order
from lfrig.decode.lightfield import LightField
from lfrig.decode.lightfield_file import open_light_field
from lfrig.decode.support.arrays import Array, as_rgb_up_to_white, linear_to_ycbcr, ycbcr_to_linear
from lfrig.decode.support.hdf5 import create_h5

SIZE_MULTIPLE = 4  # its largest scale
MOSAICS = ("Hr_SAI_y", "Lr_SAI_y", "Sr_SAI_cbcr")
ENLARGEMENT_ERROR = 1e-3  # a quarter of an 8-bit level


def read_basiclfsr(path: Path, arrangement: Arrangement) -> LightField:
    """Its truth; or the small views, if the truth is only their enlargement."""
    planes = _views_in(path, arrangement)
    luma, chroma = planes["Hr_SAI_y"], planes.get("Sr_SAI_cbcr")
    if _is_enlargement(planes):
        note(path, "its Hr_SAI_y is only an enlargement, so the views are those of Lr_SAI_y")
        luma = planes["Lr_SAI_y"]
        chroma = None if chroma is None else _resized(chroma, *luma.shape[:-3:-1])
    ycbcr = luma if chroma is None else np.concatenate([luma, chroma])
    views = ycbcr_to_linear(np.moveaxis(ycbcr, 0, -1))
    return in_order(path, views, np.ones(views.shape[:2], bool), arrangement)


def holds_only_enlargement(path: Path, arrangement: Arrangement) -> bool:
    """As the files of BasicLFSR's Generate_Data_for_inference.py do."""
    return _is_enlargement(_views_in(path, arrangement))


def _views_in(path: Path, arrangement: Arrangement) -> dict[str, Array]:
    """Each (C, V, U, H, W). BasicLFSR itself gives the number of views only in the name of a folder above the file."""
    named = re.search(r"SR_(\d+)x\1_", str(path.absolute()))
    with open_light_field(path) as file:
        rows, columns = arrangement.grid or [int(file.attrs.get("views", named[1] if named else 0))] * 2
        mosaics = {name: np.atleast_3d(file[name][()].T) for name in MOSAICS if name in file}
    if not rows or any(len(mosaic) % rows or mosaic.shape[1] % columns for mosaic in mosaics.values()):
        raise RigError(f"{path}: does not say how many views it holds. Give --grid, as in --grid 5x5.")
    return {name: rearrange(m, "(v h) (u w) c -> c v u h w", v=rows, u=columns) for name, m in mosaics.items()}


def _is_enlargement(planes: dict[str, Array]) -> bool:
    if "Lr_SAI_y" not in planes:
        return False
    large, small = (planes[name][0, planes[name].shape[1] // 2, 0] for name in ("Hr_SAI_y", "Lr_SAI_y"))
    rim = 2 * len(large) // len(small)
    misses = np.abs(_resized(np.ascontiguousarray(small), *large.shape[::-1]) - large)[rim:-rim, rim:-rim]
    return bool(misses.size and np.ptp(small) > 0 and misses.max() < ENLARGEMENT_ERROR)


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
