"""Undo the pull of cat's-eye vignetting on the measured centres.

Toward the field's edge the lens barrel cuts into the pupil. The micro-images lose one side, and their
centres of light leave the pupil's true centre (Schambach and Puente Leon 2020). The harmonics of the white
frame give each region's mean shape. Two overlapping discs, fitted to those shapes, give the pull.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from lfrig.decode.optics.harmonics import Tiles
from lfrig.decode.optics.microlens import MicroImage
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

REGIONS = (9, 7)
LEAST_REGIONS, LEAST_HARMONICS = 20, 6
LEAST_CHANGE = 0.015  # of shape across the field, under which there is no cat's eye to model
MUST_EXPLAIN = 0.8  # of that change
CELL_PITCHES = 0.035  # of the grid on which the model's shapes are drawn
GRID_PITCHES = (np.arange(40) - 19.5) * CELL_PITCHES
EDGE_CELLS = 3  # a soft edge keeps the grid out of the result
# Each parameter's start and bounds: CatsEye's fields, then the first zero and the blur in pitches, then contrast.
START = (0.48, 0.2, 0.4, 0.01, 0.01, 0.2, 0.03, 1.0)
BOUNDS = ((0.2, 0, -3, -1, -1, 0, 0, 0.1), (0.65, 2, 3, 1, 1, 0.6, 0.3, 1.2))


@dataclass(frozen=True)
class CatsEye:
    """In pitches. The barrel's disc lies at `drift * (place - axis)` from the pupil's, place being in [-1, 1]."""

    pupil_radius: float
    wider: float
    """The barrel's radius less the pupil's. It is not negative: on the axis the barrel cuts nothing."""
    drift: float
    axis_x: float
    axis_y: float

    def transform(self, places: Array, waves: Array) -> Array:
        """(N, H): the Fourier transform of what is left of the pupil at places (N, 2), for waves per pitch (H, 2)."""
        barrel_centres = self.drift * (places - (self.axis_x, self.axis_y))
        pupil = _disc(self.pupil_radius, np.zeros((1, 2)))
        barrel = _disc(self.pupil_radius + self.wider, barrel_centres)
        shapes = (pupil * barrel).reshape(len(places), -1)
        along_x, along_y = (np.exp(-2j * np.pi * np.outer(GRID_PITCHES, waves[:, k])) for k in (0, 1))
        phasors = (along_y[:, None] * along_x).reshape(-1, len(waves))
        sums = (shapes @ phasors.view(float)).view(complex)
        return np.asarray(sums / (shapes.sum(1, keepdims=True) + 1e-9))


def _disc(radius: float, centres: Array) -> Array:
    """(N, G, G) for centres (N, 2)."""
    x_squared, y_squared = (np.square(GRID_PITCHES - centres[:, k, None], dtype=np.float32) for k in (0, 1))
    depth = np.float32(radius) - np.sqrt(x_squared[:, None] + y_squared[..., None])
    inside = np.clip(depth / (EDGE_CELLS * CELL_PITCHES) + 0.5, 0, 1)
    return np.asarray(inside * inside * (3 - 2 * inside))


def index_pull(white: Frame, tiles: Tiles, carriers: Array, places: Array) -> Array:
    """(N, 2): what a cat's eye adds to the lattice index at `places` (N, 2). Zero if there is none.

    `tiles` lie where the phases of the two harmonics `carriers` (2, 2) put the centres.
    """
    none = np.zeros_like(places)
    low, high = places.min(0), places.max(0)

    def unit(points: Array) -> Array:
        return np.asarray((points - (low + high) / 2) / np.linalg.norm(high - low) * 2)

    probes, measured = _regional_means(tiles.centres_px, tiles.measure(white).values)
    if len(probes) < LEAST_REGIONS or len(tiles.orders) < LEAST_HARMONICS or _spread(measured) < LEAST_CHANGE:
        return none
    waves = tiles.mean_waves * tiles.pitch_px
    carrier_waves = carriers @ np.linalg.inv(tiles.basis_px) * tiles.pitch_px

    def pull(cats_eye: CatsEye, at: Array) -> Array:
        phasors = cats_eye.transform(at, carrier_waves)
        upright = phasors * np.sign(np.median(phasors.real, 0))  # a carrier may have troughs at the centres
        return np.asarray(np.angle(upright) / (2 * np.pi) @ np.linalg.inv(carriers).T)

    def misses(parameters: Array) -> Array:
        *outline, first_zero, blur, contrast = parameters
        cats_eye = CatsEye(*outline)
        passed = contrast * MicroImage(0, (first_zero,), blur).transfer(waves, tiles.basis_px)
        off_centre = np.exp(-2j * np.pi * pull(cats_eye, unit(probes)) @ tiles.orders.T)
        modelled = cats_eye.transform(unit(probes), waves) * passed * off_centre
        return np.asarray((modelled - measured).view(float).ravel())

    options = {"bounds": BOUNDS, "loss": "soft_l1", "f_scale": _spread(measured) / 30, "diff_step": 1e-3}
    # A barrel before the stop cuts the other side from one behind it.
    starts = [(*START[:2], side * START[2], *START[3:]) for side in (1, -1)]
    best = min((least_squares(misses, start, max_nfev=25, **options) for start in starts), key=lambda fit: fit.cost)
    if _spread(best.fun.reshape(len(probes), -1)) > (1 - MUST_EXPLAIN) * _spread(measured):
        return none
    return pull(CatsEye(*best.x[:-3]), unit(places))


def _regional_means(centres: Array, values: Array) -> tuple[Array, Array]:
    """The mean of the tiles' centres (T, 2) and of their values (T, H) in each region that has any."""
    share = (centres - centres.min(0)) / (np.ptp(centres, axis=0) + 1)
    region = (share * REGIONS).astype(int) @ [1, REGIONS[0]]
    members = region == np.unique(region)[:, None]
    weights = members / members.sum(1, keepdims=True)
    return weights @ centres, weights @ values


def _spread(shapes: Array) -> float:
    """How far the outer regions' shapes (N, H) lie from the typical one."""
    parts = shapes.view(float)
    return float(np.quantile(np.linalg.norm(parts - np.median(parts, 0), axis=1), 0.85))
