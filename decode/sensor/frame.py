"""One exposure of one sensor, and what calibration knows of that sensor's pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.decode.errors import RigError
from lfrig.decode.support.arrays import Array

CLIP_SHARE = 0.985  # sensors flatten out a little under their stated white level
DARK_UNIT = np.float32(2**-17)  # an eighth of a 14-bit count; int16 then reaches a quarter of full scale


class KernelFrame(NamedTuple):
    """A `Frame` as a compiled loop can take it."""

    planes: Array
    origins: Array
    channels: Array
    step: int
    clip_level: np.float32


@dataclass(frozen=True)
class Frame:
    """A picture split into planes: the four sites of a Bayer mosaic, or the channels of an image."""

    planes: Array
    """(P, h, w) float32, linear: 0 is the file's black level and 1 its white level."""
    pattern: str
    """Each plane's colour: a Bayer order such as "RGGB", or "RGB", or "Y" for mono."""
    clip_level: float = CLIP_SHARE
    dark_subtracted: bool = False

    @property
    def step(self) -> int:
        """Sensor pixels between neighbours in a plane."""
        return 2 if len(self.pattern) == 4 else 1

    @property
    def origins(self) -> Array:
        """(P, 2): the sensor pixel (x, y) at which each plane starts."""
        return np.array([(p % self.step, p // 2 % self.step) for p in range(len(self.pattern))], np.float32)

    @property
    def channels(self) -> Array:
        """(P,): the output channel that each plane feeds."""
        return np.array([max("RGB".find(colour), 0) for colour in self.pattern])

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) in sensor pixels."""
        return self.planes.shape[2] * self.step, self.planes.shape[1] * self.step

    def for_kernel(self) -> KernelFrame:
        return KernelFrame(self.planes, self.origins, self.channels, self.step, np.float32(self.clip_level))

    def sample(self, points: Array) -> Array:
        """(...): the mean of the planes, each interpolated bilinearly at sensor points (..., 2)."""
        rows = points.reshape(-1, *np.atleast_2d(points).shape[-2:]).astype(np.float32, copy=False)
        samples = [
            cv2.remap(plane, cv2.transform(rows, np.c_[np.eye(2), -origin] / self.step), None, cv2.INTER_LINEAR)
            for plane, origin in zip(self.planes, self.origins, strict=True)
        ]
        return np.asarray(np.mean(samples, 0)).reshape(points.shape[:-1])

    def grey(self) -> Array:
        """(H, W) at full resolution, with the planes brought to one brightness."""
        levels = np.maximum(self.planes[:, ::3, ::3].mean((1, 2)), 1e-6)
        gains = levels.mean() / levels
        if self.step == 1:
            return np.tensordot(gains / len(gains), self.planes, 1)
        grey = np.empty(self.size[::-1], np.float32)
        for plane, gain, (x, y) in zip(self.planes, gains, self.origins.astype(int), strict=True):
            np.multiply(plane, gain, out=grey[y::2, x::2])
        return grey

    def reduced(self, size: tuple[int, int]) -> Array:
        """(height, width, C): the whole frame, averaged down, in the camera's own colours."""
        source = self._quarter if 4 * size[0] <= self.planes.shape[2] else self.planes
        planes = np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in source])
        return np.stack([planes[self.channels == c].mean(0) for c in np.unique(self.channels)], -1)

    @cached_property
    def _quarter(self) -> Array:
        """OpenCV reduces by a whole factor several times as fast, and the thumbnail and the miniature share this."""
        return np.stack([cv2.resize(p, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for p in self.planes])

    def require_like(self, pattern: str, size: tuple[int, int], other: str) -> None:
        if (self.pattern, self.size) != (pattern, size):
            raise RigError(
                f"is {self.size[0]}x{self.size[1]} {self.pattern}, but {other} is {size[0]}x{size[1]} "
                f"{pattern}. Use files from one camera in one format, and check that the arms are not swapped."
            )


@dataclass(frozen=True)
class Dark:
    """What a sensor records with no light."""

    offset: Array
    """(P, h, w) int16 in DARK_UNITs, above the files' black level."""
    hot: Array
    """(N, 3): plane, row and column of each hot pixel."""

    @property
    def pedestal(self) -> float:
        return float(self.offset[:, ::16, ::16].mean() * DARK_UNIT)


def without_dark(frame: Frame, dark: Dark | None) -> Frame:
    """Subtract the dark offset, and fill in the hot pixels."""
    if dark is None or frame.dark_subtracted:
        return frame
    planes = np.empty_like(frame.planes)
    for plane, offset, light in zip(frame.planes, dark.offset, planes, strict=True):
        cv2.addWeighted(plane, 1, offset, -float(DARK_UNIT), 0, light, cv2.CV_32F)
    fill_hot_pixels(planes, dark.hot)
    return replace(frame, planes=planes, clip_level=frame.clip_level - dark.pedestal, dark_subtracted=True)


def fill_hot_pixels(planes: Array, hot: Array) -> None:
    """Give each, in place, the median of its four like-coloured neighbours."""
    p, y, x = hot.T[..., None]
    rows = np.clip(y + np.array([-1, 1, 0, 0]), 0, planes.shape[1] - 1)
    columns = np.clip(x + np.array([0, 0, -1, 1]), 0, planes.shape[2] - 1)
    planes[p, y, x] = np.median(planes[p, rows, columns], axis=1, keepdims=True)


@dataclass(frozen=True)
class Response:
    """A sensor's answer to darkness and to an evenly lit white target."""

    pattern: str
    size: tuple[int, int]
    white: Array
    """(P, h, w) float32, peaking at 1 in the strongest channel.

    The lf arm's is 0 at hot pixels, which takes them out of every sum. The hr arm's is smoothed and smaller.
    """
    dark: Dark | None = None

    @property
    def dark_offset(self) -> Array:
        """The dark's offset; its planes are empty if there is none."""
        return self.dark.offset if self.dark else np.empty((len(self.pattern), 0, 0), np.int16)

    @property
    def hot(self) -> Array:
        return self.dark.hot if self.dark else np.empty((0, 3), np.int32)

    @property
    def pedestal(self) -> float:
        return self.dark.pedestal if self.dark else 0.0

    def require_match(self, frame: Frame) -> None:
        frame.require_like(self.pattern, self.size, "the white frame")

    def signal(self, frame: Frame) -> Frame:
        """The part of a frame from this sensor that is light."""
        self.require_match(frame)
        return without_dark(frame, self.dark)
