"""The white frame as it would be after the array has moved on the sensor.

The micro-images move with the lattice. Dust on the sensor and hot pixels do not.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from lfrig.decode.optics.geometry import Lattice, moved_from_still
from lfrig.decode.optics.move import Move
from lfrig.decode.sensor.frame import Frame, fill_hot_pixels
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import in_bands, inlined, kernel

TILE_ROWS, TILE_COLUMNS = 16, 32  # a turn of 0.05 degrees changes the shift by a hundredth of a pixel across this
TAPS = 6
LATTICE_BLUR_PITCHES = 0.6  # the least blur under which the micro-images no longer show
WIDEST_SHADOW_PITCHES = 7  # a wider one is too smooth to mind a move
FAINTEST_SHADOW = 0.012  # of the light, after that blur
DARKEST_SHADOW = 0.1
MOST_SHADOWS = 300
CLEAN_NEIGHBOURS = 5 * np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j])  # in microlenses
SHADOW_BLUR_PX = 1.5


@dataclass(frozen=True)
class Shadow:
    where: tuple[slice, ...]
    """Its part of the planes."""
    passed: Array
    """(P, h, w): the share of the light that gets past the dust."""


@dataclass(frozen=True)
class MovableWhite:
    clean: Frame
    """With no dust and no hot pixels."""
    shadows: list[Shadow]
    hot: Array

    @classmethod
    def of(cls, white: Frame, lattice: Lattice, hot: Array) -> Self:
        """`hot` is (N, 3): the plane, row and column of each hot pixel."""
        clean = Frame(white.planes.copy(), white.pattern)
        fill_hot_pixels(clean.planes, hot)
        shadows = []
        for box in _dusty_boxes(clean, lattice.pitch_px):
            shadow = _shadow_in(box, clean, lattice)
            clean.planes[shadow.where] /= shadow.passed
            shadows.append(shadow)
        return cls(clean, shadows, hot)

    def after(self, move: Move, wanted: Array | None = None) -> Array:
        """(P, h, w) like `Response.white`: hot pixels are 0. So are the planes that `wanted` (P,) leaves out."""
        planes = np.zeros(self.clean.planes.shape, np.float32)
        step = self.clean.step
        still_from_moved = moved_from_still(move.inverse())
        for p in range(len(planes)) if wanted is None else np.flatnonzero(wanted):
            source, target, origin = self.clean.planes[p], planes[p], self.clean.origins[p]
            sensor_from_plane = np.array([[step, 0, origin[0]], [0, step, origin[1]], [0, 0, 1]], float)
            source_from_target = np.linalg.solve(sensor_from_plane, still_from_moved @ sensor_from_plane)
            in_bands(_resample_rows, len(target), 8 * TILE_ROWS, source, source_from_target, target)
        for shadow in self.shadows:
            planes[shadow.where] *= shadow.passed
        planes[tuple(self.hot.T)] = 0
        return planes


def _dusty_boxes(white: Frame, pitch_px: float) -> Array:
    """(N, 4): the left, top, right and bottom of each dark spot, in plane pixels."""
    pitch = pitch_px / white.step
    every = max(int(pitch / 2), 1)
    green = white.planes[np.argmax(white.channels == white.channels.max() // 2)]
    light = cv2.GaussianBlur(green, (0, 0), LATTICE_BLUR_PITCHES * pitch)[::every, ::every]
    side = int(WIDEST_SHADOW_PITCHES * pitch / every) | 1
    around = cv2.morphologyEx(light, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    lit = around > 0.3 * np.median(around)
    depth = np.where(lit, 1 - light / np.maximum(around, 1e-6), 0)
    # Real microlenses differ a little from each other, and those differences move with the array.
    spots = depth > max(FAINTEST_SHADOW, 5 * np.median(depth[lit]))
    stats = cv2.connectedComponentsWithStats(spots.astype(np.uint8))[2][1:]
    stats = stats[stats[:, 2:4].max(1) <= side]
    largest = stats[np.argsort(-stats[:, cv2.CC_STAT_AREA])[:MOST_SHADOWS]]
    low, high = largest[:, :2] * every - pitch, (largest[:, :2] + largest[:, 2:4]) * every + pitch
    return np.asarray(np.clip(np.c_[low, high], 0, green.shape[::-1] * 2), int)


def _shadow_in(box: Array, white: Frame, lattice: Lattice) -> Shadow:
    """Compare the box with the same part of other micro-images a little way off."""
    left, top, right, bottom = box
    x, y = np.arange(left * white.step, right * white.step), np.arange(top * white.step, bottom * white.step)
    points = np.stack(np.meshgrid(x, y), -1)
    index = lattice.index_near(points.mean((0, 1)))
    offsets = lattice.sensor_from_index(index + CLEAN_NEIGHBOURS) - lattice.sensor_from_index(index)
    seen = white.sample(points)
    expected = np.median([white.sample(points + offset) for offset in offsets], 0)
    gap_light = 0.02 * expected.max() + 1e-9  # the gaps show nothing, and are taken as clean
    seen, expected = (cv2.GaussianBlur(image, (0, 0), SHADOW_BLUR_PX) + gap_light for image in (seen, expected))
    passed = np.clip(seen / expected, DARKEST_SHADOW, 1)
    planes = [passed[row :: white.step, column :: white.step] for column, row in white.origins.astype(int)]
    return Shadow(np.s_[:, top:bottom, left:right], np.stack(planes))


@inlined
def _lagrange_taps(taps: Array, fraction: float) -> None:
    """Weights that interpolate `fraction` of the way between the middle two of TAPS samples."""
    place = fraction + TAPS // 2 - 1
    for tap in range(TAPS):
        weight = 1.0
        for other in range(TAPS):
            if other != tap:
                weight *= (place - other) / (tap - other)
        taps[tap] = weight


@kernel
def _resample_rows(start: int, stop: int, source: Array, source_from_target: Array, target: Array) -> None:
    """The map is so near a plain shift that each small tile is given one, which filters rows and columns apart."""
    height, width = source.shape
    (xx, xy, x0), (yx, yy, y0) = source_from_target[0], source_from_target[1]
    across, down = np.empty(TAPS, np.float32), np.empty(TAPS, np.float32)
    edge = np.empty(TILE_COLUMNS + TAPS, np.float32)
    rows = np.empty((TILE_ROWS + TAPS - 1, TILE_COLUMNS), np.float32)
    for top in range(start, stop, TILE_ROWS):
        for left in range(0, width, TILE_COLUMNS):
            x, y = left + TILE_COLUMNS / 2, top + TILE_ROWS / 2
            from_x, from_y = xx * x + xy * y + x0 - TILE_COLUMNS / 2, yx * x + yy * y + y0 - TILE_ROWS / 2
            _lagrange_taps(across, from_x - np.floor(from_x))
            _lagrange_taps(down, from_y - np.floor(from_y))
            first_x, first_y = int(np.floor(from_x)) - (TAPS // 2 - 1), int(np.floor(from_y)) - (TAPS // 2 - 1)
            inside = first_x >= 0 and first_x + len(edge) <= width
            for r in range(len(rows)):
                row = np.uint64(min(max(first_y + r, 0), height - 1))
                if inside:
                    for n in range(TILE_COLUMNS + TAPS):
                        edge[n] = source[row, np.uint64(first_x + n)]
                else:
                    for n in range(TILE_COLUMNS + TAPS):
                        edge[n] = source[row, min(max(first_x + n, 0), width - 1)]
                for n in range(TILE_COLUMNS):
                    value = np.float32(0)
                    for tap in range(TAPS):
                        value += across[tap] * edge[n + tap]
                    rows[r, n] = value
            for r in range(min(TILE_ROWS, stop - top)):
                for n in range(min(TILE_COLUMNS, width - left)):
                    value = np.float32(0)
                    for tap in range(TAPS):
                        value += down[tap] * rows[r + tap, n]
                    target[np.uint64(top + r), np.uint64(left + n)] = max(value, np.float32(0))
