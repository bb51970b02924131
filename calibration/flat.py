"""Dark offsets, hot pixels and flat fields."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from lfrig.calibration.field import lit_grid
from lfrig.calibration.lattice import find_lattice
from lfrig.calibration.quality import clipped_share
from lfrig.decode.arrays import Array
from lfrig.decode.errors import RigError
from lfrig.decode.frame import DARK_UNIT, Dark, Frame, Response, without_dark
from lfrig.decode.hr import HrCamera
from lfrig.decode.lenslet import LensletCamera

MOST_CLIPPED = 0.02  # the very peaks may touch saturation; the review warns from a quarter of this
HR_FLAT_SHRINK = 4  # finer than the shadows of dust, coarse enough to average out the white frame's noise


def mean_frame(frames: Iterator[Frame]) -> Frame:
    mean = next(frames)
    for count, frame in enumerate(frames, 2):
        frame.require_like(mean.pattern, mean.size, "the first of its kind")
        mean = replace(mean, planes=mean.planes + (frame.planes - mean.planes) / np.float32(count))
    return mean


def require_sound_white(white: Frame) -> None:
    sample = white.planes[:, ::3, ::3]
    clipped = clipped_share(white)
    if clipped > MOST_CLIPPED:
        raise RigError(f"is clipped in {clipped:.1%} of its pixels. Shorten the shutter and take a new white frame.")
    if np.quantile(sample, 0.99) < 0.01 * white.clip_level and np.median(sample) < 4 * _noise(sample[0]):
        raise RigError("is nearly black. Light the white target, or lengthen the shutter, and take it again.")


def require_sound_dark(dark: Frame) -> None:
    low, high = np.quantile(cv2.blur(dark.planes[0, ::2, ::2], (3, 3)), [0.02, 0.98])
    if high > 0.15 * dark.clip_level or high - low > 0.01 + 3 * _noise(dark.planes[0, ::2]):
        raise RigError("is not dark. Cap the objective, shade the rig, and take the dark frame again.")


def measure_dark(dark: Frame) -> Dark:
    require_sound_dark(dark)
    limit = max(10 * _noise(dark.planes[0, ::2]), 0.003 * dark.clip_level)
    hot = np.argwhere(dark.planes > np.median(dark.planes[:, ::8, ::8]) + limit)
    return Dark(np.clip(np.round(dark.planes / DARK_UNIT), -32767, 32767).astype(np.int16), hot.astype(np.int32))


def lenslet_camera(white: Frame, dark: Dark | None = None) -> LensletCamera:
    """A decoder for any lenslet camera, from its white frame. Colours are only white-balanced."""
    signal = _white_signal(white, dark)
    lattice = find_lattice(signal)
    response = Response(white.pattern, white.size, signal.planes / _peak(signal.planes), dark)
    if dark is not None:
        response.white[tuple(dark.hot.T)] = 0
    return LensletCamera(response, lattice, lit_grid(lattice), np.eye(signal.channels.max() + 1))


def hr_camera(white: Frame, dark: Dark | None = None) -> HrCamera:
    signal = _white_signal(white, dark)
    size = [max(n // HR_FLAT_SHRINK, 1) for n in signal.planes.shape[:0:-1]]
    flat = np.stack(
        [cv2.GaussianBlur(cv2.resize(p, size, interpolation=cv2.INTER_AREA), (0, 0), 0.6) for p in signal.planes]
    )
    return HrCamera(Response(white.pattern, white.size, flat / _peak(flat), dark), np.eye(signal.channels.max() + 1))


def _white_signal(white: Frame, dark: Dark | None) -> Frame:
    require_sound_white(white)
    if dark is not None and dark.offset.shape != white.planes.shape:
        raise RigError("differs from the dark frame in size or format. Use files from one camera.")
    return without_dark(white, dark)


def _peak(planes: Array) -> np.float32:
    """The brightest level of the strongest channel. Dividing by it makes the white frame's exposure moot."""
    return np.float32(np.quantile(planes[:, ::3, ::3], 0.99, axis=(1, 2)).max())


def _noise(plane: Array) -> float:
    """Sigma of one pixel, from the differences between neighbours."""
    return float(np.abs(np.diff(plane[::4], axis=1)).mean() * 0.886)
