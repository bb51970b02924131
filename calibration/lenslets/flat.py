"""Dark offsets, hot pixels and flat fields."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import cv2
import numpy as np

from lfrig.calibration.lenslets.field import lit_grid
from lfrig.calibration.lenslets.lattice import find_lattice
from lfrig.calibration.lenslets.micro_image import measure_micro_image, require_no_overlap
from lfrig.calibration.quality.exposure import clipped_share
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import Lattice
from lfrig.decode.optics.harmonics import Tiles
from lfrig.decode.optics.hr_camera import HrCamera
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.optics.microlens import MicroImage
from lfrig.decode.optics.moved_white import MovableWhite
from lfrig.decode.sensor.frame import DARK_UNIT, Dark, Frame, Response, fill_hot_pixels, without_dark
from lfrig.decode.support.arrays import Array

MOST_CLIPPED = 0.02  # the very peaks may touch saturation; the review warns from a quarter of this
HR_FLAT_SHRINK = 4  # finer than the shadows of dust, coarse enough to average out the white frame's noise


def mean_frame(frames: Iterator[Frame]) -> Frame:
    mean = next(frames)
    for count, frame in enumerate(frames, 2):
        frame.require_like(mean.pattern, mean.size, "the first of its kind")
        planes = mean.planes + (frame.planes - mean.planes) / np.float32(count)
        mean = replace(mean, planes=planes, clip_level=max(mean.clip_level, frame.clip_level))
    return mean


def require_usable_white(white: Frame) -> None:
    sample = white.planes[:, ::3, ::3]
    clipped = clipped_share(white)
    if clipped > MOST_CLIPPED:
        raise RigError(f"is clipped in {clipped:.1%} of its pixels. Shorten the shutter and take a new white frame.")
    if np.quantile(sample, 0.99) < 0.01 * white.clip_level and np.median(sample) < 4 * _noise(sample[0]):
        raise RigError("is nearly black. Light the white target, or lengthen the shutter, and take it again.")


def require_usable_dark(dark: Frame) -> None:
    low, high = np.quantile(cv2.blur(dark.planes[0, ::2, ::2], (3, 3)), [0.02, 0.98])
    if high > 0.15 * dark.clip_level or high - low > 0.01 + 3 * _noise(dark.planes[0, ::2]):
        raise RigError("is not dark. Cap the objective, shade the rig, and take the dark frame again.")


def measure_dark(dark: Frame) -> Dark:
    require_usable_dark(dark)
    limit = max(10 * _noise(dark.planes[0, ::2]), 0.003 * dark.clip_level)
    hot = np.argwhere(dark.planes > np.median(dark.planes[:, ::8, ::8]) + limit)
    return Dark(np.clip(np.round(dark.planes / DARK_UNIT), -32767, 32767).astype(np.int16), hot.astype(np.int32))


def measure_lenslets(white: Frame) -> tuple[Lattice, MicroImage]:
    """Raises RigError if the micro-images overlap, or there are none."""
    lattice = find_lattice(white)
    micro_image = measure_micro_image(white, Tiles.on(lattice.sensor_from_index, lattice.lit, white))
    require_no_overlap(micro_image, lattice.pitch_px)
    return lattice, micro_image


def lenslet_camera(white: Frame, dark: Dark | None = None) -> LensletCamera:
    """A decoder for any lenslet camera, from its white frame. Colours are only white-balanced."""
    signal = _white_signal(white, dark)
    lattice, micro_image = measure_lenslets(signal)
    response = Response(white.pattern, white.size, signal.planes / _peak(signal.planes), dark)
    if dark is not None:
        response.white[tuple(dark.hot.T)] = 0
    return LensletCamera(response, lattice, lit_grid(lattice), np.eye(signal.channels.max() + 1), micro_image)


def mean_lenslet_camera(whites: Iterator[Frame], dark: Dark | None = None) -> LensletCamera:
    """From the mean of white frames, each moved back to where the first one lies."""
    first = next(whites)
    camera = lenslet_camera(first, dark)

    def moved_back(white: Frame) -> Frame:
        drift = micro_image_drift(white, camera)
        if drift.moved or drift.lattice is None:
            reasons = "; ".join(drift.moved.values()) or "one is too dark or too clipped"
            raise RigError(f"the white frames differ: {reasons}. Reject those that no longer hold.")
        movable = MovableWhite.of(without_dark(white, dark), camera.lattice, camera.response.hot)
        return replace(white, planes=movable.after(drift.lattice.inverse()), dark_subtracted=True)

    second = next(whites, None)
    if second is None:
        return camera
    mean = mean_frame(chain([without_dark(first, dark)], map(moved_back, chain([second], whites))))
    fill_hot_pixels(mean.planes, camera.response.hot)
    return lenslet_camera(mean, dark)


def hr_camera(white: Frame, dark: Dark | None = None) -> HrCamera:
    signal = _white_signal(white, dark)
    size = [max(n // HR_FLAT_SHRINK, 1) for n in signal.planes.shape[:0:-1]]
    flat = np.stack(
        [cv2.GaussianBlur(cv2.resize(p, size, interpolation=cv2.INTER_AREA), (0, 0), 0.6) for p in signal.planes]
    )
    return HrCamera(Response(white.pattern, white.size, flat / _peak(flat), dark), np.eye(signal.channels.max() + 1))


def _white_signal(white: Frame, dark: Dark | None) -> Frame:
    require_usable_white(white)
    if dark is not None and dark.offset.shape != white.planes.shape:
        raise RigError("differs from the dark frame in size or format. Use files from one camera.")
    return without_dark(white, dark)


def _peak(planes: Array) -> np.float32:
    """The brightest level of the strongest channel. Dividing by it makes the white frame's exposure moot."""
    return np.float32(np.quantile(planes[:, ::3, ::3], 0.99, axis=(1, 2)).max())


def _noise(plane: Array) -> float:
    """Sigma of one pixel, from the differences between neighbours."""
    return float(np.abs(np.diff(plane[::4], axis=1)).mean() * 0.886)
