"""MATLAB files with an array `LF`, as BasicLFSR and LFToolbox write them, and the old HCI benchmark's .h5 files."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lfrig.decode.errors import RigError, about, note
from lfrig.decode.layouts.arrangement import Arrangement
from lfrig.decode.layouts.stored_views import OUTSIDE_PUPIL, in_order, lit_views
from lfrig.decode.lightfield import LightField
from lfrig.decode.limits import require_room
from lfrig.decode.sensor.images import as_linear, finite, full_scale
from lfrig.decode.support.arrays import Array, as_rgb_up_to_white, linear_to_srgb
from lfrig.decode.support.files import atomic

CHANNEL_COUNTS = (1, 3, 4)
LEAST_WEIGHT = 0.02  # of the greatest; LFToolbox's weight is the white frame's light


def read_mat(path: Path, arrangement: Arrangement) -> tuple[LightField, int]:
    """The light field, and its bits per channel."""
    with about(path):
        stored, options = _contents(path)
        stored = _with_axes_in_order(path, stored)
    stored = finite(stored, path) if stored.dtype.kind == "f" else stored
    colours = stored[..., :3]
    tasks = np.ravel(options.get("OptionalTasks", [])).tolist()
    if "ColourMatrix" in options and "ColourCorrect" not in tasks and colours.shape[-1] == 3:
        note(path, "LFToolbox has not corrected its colour, so that is done by its DecodeOptions")
        views, bits = _colour_corrected(colours, options), 16
    else:
        views, bits = as_linear(colours, path, floats_are_linear=False)
    if stored.shape[-1] < 4:
        return in_order(path, views, lit_views(views), arrangement), bits
    weight = stored[..., 3:]
    empty = weight[..., 0] <= LEAST_WEIGHT * weight.max()
    return in_order(path, views, lit_views(weight, OUTSIDE_PUPIL), arrangement, empty), bits


def _contents(path: Path) -> tuple[Array, dict[str, Any]]:
    """The light field's array, and LFToolbox's DecodeOptions."""
    from scipy.io import loadmat  # slow to load
    from scipy.io.matlab import MatReadError

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            array = _light_field_among(dict(file))
            # MATLAB's v7.3 has every axis reversed.
            stored = array[()].T if path.suffix.lower() == ".mat" else array[()]
            return stored, _options_in(file)
    try:
        with path.open("rb") as stream:
            variables = loadmat(stream, simplify_cells=True)
    except (ValueError, IndexError, TypeError, MatReadError) as error:
        raise RigError("is not a MATLAB file, or is cut short. Save it again from MATLAB.") from error
    options = variables.get("DecodeOptions")
    return _light_field_among(variables), options if isinstance(options, dict) else {}


def _light_field_among(variables: dict[str, Any]) -> Any:
    arrays = {name: array for name, array in variables.items() if getattr(array, "ndim", 0) in (4, 5)}
    if "LF" not in arrays and len(arrays) != 1:
        raise RigError("has no array called LF with four or five axes. Save the views as LF(V, U, H, W, C).")
    array = arrays.get("LF", next(iter(arrays.values())))
    require_room(array.shape)
    return array


def _options_in(file: h5py.File) -> dict[str, Any]:
    group = file.get("DecodeOptions", {})
    options = {name: group[name][()].T for name in ("ColourMatrix", "ColourBalance") if name in group}
    if "OptionalTasks" in group:  # a string is its characters' codes, and a cell holds references to strings
        tasks = group["OptionalTasks"][()].ravel()
        strings = [file[each][()].ravel() for each in tasks] if tasks.dtype == object else [tasks]
        options["OptionalTasks"] = ["".join(map(chr, codes)) for codes in strings]
    return options


def _with_axes_in_order(path: Path, stored: Array) -> Array:
    """(V, U, H, W, C). The picture's axes are the two longest that lie together."""
    stored = stored[..., None] if stored.ndim == 4 else stored
    first = max([2, 0, 1, 3], key=lambda axis: min(stored.shape[axis : axis + 2]))
    others = [axis for axis in range(5) if axis not in (first, first + 1)]
    possible = [axis for axis in (others[2], others[0]) if stored.shape[axis] in CHANNEL_COUNTS]
    if not possible:
        raise RigError(f"its array has the shape {stored.shape}, with no axis of colours. Save it as (V, U, H, W, C).")

    # Colours differ in their means, and views hardly do.
    means = np.nan_to_num(stored).mean((first, first + 1), np.float64, keepdims=True)
    channel = possible[0]
    if stored.shape[channel] > 1 and (first != 2 or channel != 4):
        channel = max(possible, key=lambda axis: means.std(axis).mean())
    order = [*(axis for axis in others if axis != channel), first, first + 1, channel]
    if order != sorted(order):
        note(path, f"its axes are read as ({', '.join('VUHWC'[order.index(axis)] for axis in range(5))})")
    return stored.transpose(order)


def _colour_corrected(sensor: Array, options: dict[str, Any]) -> Array:
    """Linear sRGB, as LFColourCorrect makes it before its gamma."""
    balance = np.ravel(options.get("ColourBalance", np.ones(3)))
    matrix = balance[:, None] * np.reshape(options["ColourMatrix"], (3, 3))
    matrix /= matrix.sum(0).min() * full_scale(sensor)
    return np.asarray(np.clip(sensor @ matrix.astype(np.float32), 0, 1), np.float32)


def write_mat(path: Path, lf: LightField, hr: dict[int, Array]) -> None:
    """`hr` holds the HR image (sH, sW, C) at each scale."""
    from scipy.io import savemat

    arrays = {"LF": lf.views} | {f"HR_x{scale}": image for scale, image in hr.items()}
    with atomic(path) as partial, partial.open("wb") as file:
        savemat(file, {name: linear_to_srgb(as_rgb_up_to_white(array)) for name, array in arrays.items()})
