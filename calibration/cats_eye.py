"""Undo the pull of cat's-eye vignetting on the measured centres.

Toward the field's edge the lens barrel cuts into the pupil. The micro-images lose one side, and their
centres of light leave the pupil's true centre (Schambach and Puente Leon 2020). The harmonics of the white
frame give each region's mean shape. Two overlapping discs, fitted to those shapes, give the pull.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from lfrig.calibration.spectrum import demodulate
from lfrig.decode.arrays import Array

PROBES = (9, 7)
LEAST_CHANGE = 0.02  # of shape across the field, under which there is no cat's eye to model
MUST_EXPLAIN = 0.8  # of that change
_CELL = 0.035  # pitches, of the grid on which the model's shapes are drawn
_AXIS = (np.arange(40) - 19.5) * _CELL


@dataclass(frozen=True)
class CatsEye:
    """In pitches. The barrel's disc lies at `drift * (place - axis)` from the pupil's, place being in [-1, 1]."""

    pupil: float
    wider: float
    """The barrel's radius less the pupil's. It is not negative: on the axis the barrel cuts nothing."""
    blur: float
    drift: float
    axis_x: float
    axis_y: float

    def harmonics(self, places: Array, waves: Array) -> Array:
        """(N, H) Fourier coefficients of the micro-image at each place, over its mean."""

        def disc(radius: float, centres: Array) -> Array:
            x, y = (np.square(_AXIS - centres[:, k, None], dtype=np.float32) for k in (0, 1))
            inside = np.clip((np.float32(radius) - np.sqrt(x[:, None] + y[..., None])) / (4 * _CELL) + 0.5, 0, 1)
            return np.asarray(inside * inside * (3 - 2 * inside))  # a soft edge keeps the grid out of the result

        barrel = self.drift * (places - (self.axis_x, self.axis_y))
        shapes = (disc(self.pupil + self.wider, barrel) * disc(self.pupil, np.zeros((1, 2)))).reshape(len(places), -1)
        x, y = (np.exp(-2j * np.pi * np.outer(_AXIS, waves[:, k])) for k in (0, 1))
        sums = (shapes @ (y[:, None] * x).reshape(-1, len(waves)).view(float)).view(complex)
        blurred = np.exp(-2 * np.pi**2 * self.blur**2 * (waves**2).sum(1))
        return np.asarray(sums * blurred / (shapes.sum(1, keepdims=True) + 1e-9))


def phase_pull(grey: Array, basis_px: Array, places: Array) -> Array:
    """(N, 2): what a cat's eye adds to the two fundamentals' phases at `places`, in cycles. Zero if none."""
    pitch_px = np.linalg.norm(basis_px, axis=0).mean()
    orders = np.array([(1, 0), (0, 1), *((m, n) for m in range(4) for n in range(-3, 4) if (m, n) > (0, 1))])
    orders = orders[np.r_[True, True, (orders[2:] != (1, 0)).any(1)]]
    waves = orders @ np.linalg.inv(basis_px) * pitch_px
    keep = np.linalg.norm(waves, axis=1) < min(3.2, 0.3 * pitch_px)
    orders, waves = orders[keep], waves[keep]
    if len(orders) < 6:
        return np.zeros_like(places)

    low, high = places.min(0), places.max(0)
    xs, ys = (np.linspace(a, b, n) for a, b, n in zip(low, high, PROBES, strict=True))
    probes = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
    lit = np.array([np.abs(places - probe).max(1).min() < (high - low).max() / 100 + pitch_px for probe in probes])
    mean, *local = (demodulate(grey, w / pitch_px, xs, ys, 0.8 * pitch_px).ravel()[lit] for w in [np.zeros(2), *waves])

    def unit(points: Array) -> Array:
        return np.asarray((points - (low + high) / 2) / np.linalg.norm(high - low) * 2)

    def shapes(harmonics: Array) -> Array:
        """The harmonics about the centre that the fundamentals give: shape, free of position."""
        centred = harmonics * np.exp(-1j * np.angle(harmonics[:, :2]) @ orders.T)
        return np.hstack([centred.real, centred.imag])

    measured = shapes(np.stack(local, 1) / mean.real[:, None])
    change = np.median(np.linalg.norm(measured - np.median(measured, 0), axis=1))
    spread = np.quantile(np.linalg.norm(measured - np.median(measured, 0), axis=1), 0.85)
    if lit.sum() < 20 or spread < LEAST_CHANGE:
        return np.zeros_like(places)

    def misses(parameters: Array) -> Array:
        # The last parameter is contrast, which stray light and an unknown black level lower.
        modelled = shapes(CatsEye(*parameters[:-1]).harmonics(unit(probes[lit]), waves))
        return np.ravel(parameters[-1] * modelled - measured)

    bounds = ([0.2, 0, 0, -3, -1, -1, 0.1], [0.7, 2, 0.3, 3, 1, 1, 1.2])
    fits = [
        least_squares(
            misses,
            (0.48, 0.2, 0.03, drift, 0.01, 0.01, 1),
            bounds=bounds,
            loss="soft_l1",
            f_scale=change / 10,
            max_nfev=25,
            diff_step=1e-3,
        )
        for drift in (0.4, -0.4)  # a barrel before the stop cuts the other side from one behind it
    ]
    best = min(fits, key=lambda fit: fit.cost)
    left = best.fun.reshape(measured.shape)
    if np.quantile(np.linalg.norm(left - np.median(left, 0), axis=1), 0.85) > (1 - MUST_EXPLAIN) * spread:
        return np.zeros_like(places)
    return np.asarray(np.angle(CatsEye(*best.x[:-1]).harmonics(unit(places), waves[:2])) / (2 * np.pi))
