"""The mean micro-image in small tiles of a lenslet frame, as the strengths and phases of the lattice's harmonics.

Harmonics need no resampling of the mosaic, and a move of the array only turns their phases.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lfrig.decode.optics.geometry import SmoothMap
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import in_bands, kernel

WINDOW_PITCHES = 0.8  # a Gaussian this wide passes under 1e-5 of the neighbouring waves
WINDOW_SIGMAS = 3.5
MOST_TILES = 1500
HIGHEST_PER_PITCH = 3.2  # diffraction leaves little beyond it
HIGHEST_PER_SAMPLE = 0.48


@dataclass(frozen=True)
class Harmonics:
    level: Array
    """(T,): each tile's mean light."""
    values: Array
    """(T, H) complex, over the level. They are real for a symmetric micro-image that lies where the lattice says."""
    clipped: Array
    """(T,) bool."""


@dataclass(frozen=True)
class Tiles:
    """Gaussian windows, each centred on a micro-image."""

    centres_px: Array
    """(T, 2)."""
    orders: Array
    """(H, 2): each harmonic's cycles per step of the lattice's two indices."""
    waves: Array
    """(T, H, 2) in cycles per pixel, following the relay's distortion."""
    basis_px: Array
    """(2, 2): the lattice's mean steps."""

    @classmethod
    def on(cls, sensor_from_index: SmoothMap, lit: Array, frame: Frame) -> Self:
        """Spread evenly over the microlenses `lit` (N, 2), and wholly on that frame's sensor."""
        every = max(int(np.ceil(np.sqrt(len(lit) / MOST_TILES))), 1)
        index = lit[(lit % every == 0).all(1)]
        centres = sensor_from_index(index)
        half_steps = [sensor_from_index(index + step) - sensor_from_index(index - step) for step in np.eye(2) / 2]
        bases = np.stack(half_steps, -1)
        basis = bases.mean(0)
        pitch_px = np.linalg.norm(basis, axis=0).mean()

        orders = np.array([(m, n) for m in range(4) for n in range(-3, 4) if (m, n) > (0, 0)])
        per_px = np.linalg.norm(orders @ np.linalg.inv(basis), axis=1)
        highest_per_px = max(min(HIGHEST_PER_PITCH / pitch_px, HIGHEST_PER_SAMPLE / frame.step), 1.05 * per_px.min())
        orders = orders[per_px < highest_per_px]

        margin_px = WINDOW_SIGMAS * WINDOW_PITCHES * pitch_px + 2 * frame.step
        whole = ((centres > margin_px) & (centres < np.array(frame.size) - 1 - margin_px)).all(1)
        return cls(centres[whole], orders, orders @ np.linalg.inv(bases[whole]), basis)

    @property
    def pitch_px(self) -> float:
        return float(np.linalg.norm(self.basis_px, axis=0).mean())

    @property
    def mean_waves(self) -> Array:
        """(H, 2)."""
        return np.asarray(self.orders @ np.linalg.inv(self.basis_px))

    def central(self, share: float) -> Array:
        """Indices of that share of the tiles, nearest the middle of the field first."""
        distance = np.linalg.norm(self.centres_px - self.centres_px.mean(0), axis=1)
        return np.argsort(distance)[: int(np.ceil(share * len(distance)))]

    def measure(self, frame: Frame, channel: int | None = None, pedestal: float = 0.0) -> Harmonics:
        """Of one colour channel, by default green. `pedestal` is what the frame holds with no light."""
        channel = frame.channels.max() // 2 if channel is None else channel
        planes = np.flatnonzero(frame.channels == channel)
        waves = np.pad(self.waves, [(0, 0), (1, 0), (0, 0)]) * frame.step  # the first is the mean
        sums = np.zeros(waves.shape[:2], complex)
        peaks = np.zeros(len(waves), np.float32)
        sigma = WINDOW_PITCHES * self.pitch_px / frame.step
        for plane in planes:
            centres = (self.centres_px - frame.origins[plane]) / frame.step
            in_bands(_window_sums, len(centres), 64, frame.planes[plane], centres, waves, sigma, sums, peaks)
        level = sums[:, 0].real / len(planes) - pedestal
        values = sums[:, 1:] / len(planes) / np.maximum(level, 1e-9)[:, None]
        return Harmonics(level, values, peaks >= frame.clip_level)


@kernel
def _window_sums(
    start: int, stop: int, plane: Array, centres: Array, waves: Array, sigma: float, sums: Array, peaks: Array
) -> None:
    """Add each tile's windowed Fourier sums to `sums`: down the columns first, then along the row that is left."""
    reach = int(WINDOW_SIGMAS * sigma)
    side = 2 * reach + 2
    count = waves.shape[1]
    real, imaginary = np.empty((2, count, side), np.float32)
    highest = np.empty(side, np.float32)
    for tile in range(start, stop):
        left, top = int(centres[tile, 0]) - reach, int(centres[tile, 1]) - reach
        x, y = np.arange(side) + left - centres[tile, 0], np.arange(side) + top - centres[tile, 1]
        across, down = np.exp(-0.5 * (x / sigma) ** 2), np.exp(-0.5 * (y / sigma) ** 2)
        across /= across.sum() * down.sum()
        phasors = np.exp(-2j * np.pi * waves[tile, :, 1] * y[0])
        per_row = np.exp(-2j * np.pi * waves[tile, :, 1])
        real[:] = imaginary[:] = highest[:] = 0
        for row in range(side):
            pixels = plane[top + row, left : left + side]
            for n in range(side):
                highest[n] = max(highest[n], pixels[n])
            for h in range(count):
                cosine, sine = np.float32(down[row] * phasors[h].real), np.float32(down[row] * phasors[h].imag)
                phasors[h] *= per_row[h]
                for n in range(side):
                    real[h, n] += cosine * pixels[n]
                    imaginary[h, n] += sine * pixels[n]
        for h in range(count):
            phasor = np.exp(-2j * np.pi * waves[tile, h, 0] * x[0])
            per_column = np.exp(-2j * np.pi * waves[tile, h, 0])
            for n in range(side):
                sums[tile, h] += across[n] * phasor * complex(real[h, n], imaginary[h, n])
                phasor *= per_column
        # A lone hot pixel is not a highlight, so it takes a few columns.
        peaks[tile] = max(peaks[tile], np.sort(highest)[-3])
