"""Fit one shift, turn and scale to many local measurements, with an uncertainty that allows for shared errors."""

from dataclasses import dataclass

import numpy as np

from lfrig.decode.optics.move import Move
from lfrig.decode.support.arrays import Array

PARTS = (4, 3)  # columns and rows
SIGMAS = 2.0


@dataclass(frozen=True)
class LocalShifts:
    points: Array
    """(N, 2)."""
    shifts: Array
    """(N, 2)."""
    information: Array
    """(N, 2, 2): the inverse of each shift's covariance, up to one common factor."""


def fit_move(measured: LocalShifts, size: tuple[int, int]) -> Move:
    """A turn and scale that cannot be told from none is left out.

    Neighbouring measurements share their errors, so the uncertainty comes from leaving out whole parts of the picture.
    """
    x, y = (measured.points - (np.array(size) - 1) / 2).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    design = np.stack([np.stack([one, zero, x, -y], 1), np.stack([zero, one, y, x], 1)], 1)
    weighted = design.swapaxes(1, 2) @ measured.information
    weights = np.trace(measured.information, axis1=1, axis2=2)
    members = equal_parts(measured.points, weights)
    normals = np.tensordot(members, weighted @ design, 1)
    pulls = np.tensordot(members, weighted @ measured.shifts[..., None], 1)

    (shift_x, shift_y, growth, turn), variances = jackknife(normals, pulls)
    spin = complex(growth, turn)
    spin_error = SIGMAS * np.sqrt(variances[2:].sum())
    if abs(spin) < spin_error:
        spin = 0
        ((shift_x, shift_y), variances) = jackknife(normals[:, :2, :2], pulls[:, :2])
    shift_error = SIGMAS * np.sqrt(variances[:2].sum())
    radius = np.sqrt(np.trace(np.cov(x, y, aweights=weights)))
    return Move.of(size, complex(shift_x, shift_y), spin, np.hypot(shift_error, spin_error * radius))


def cauchy_weights(squared_misses: Array) -> Array:
    """(N,) in (0, 1]: a half at twice the typical miss."""
    return np.asarray(1 / (1 + squared_misses / (4 * np.median(squared_misses) + 1e-12)))


def equal_parts(points: Array, weights: Array) -> Array:
    """(G, N) bool: the points (N, 2), split by place into parts of about equal weight."""

    def slices(chosen: Array, axis: int) -> Array:
        order = np.argsort(points[chosen, axis], kind="stable")
        share = np.empty(len(order))
        share[order] = (np.cumsum(weights[chosen][order]) - weights[chosen][order] / 2) / weights[chosen].sum()
        return np.asarray(share * PARTS[axis], int)

    column = slices(np.ones(len(points), bool), 0)
    part = column * PARTS[1]
    for k in np.unique(column):
        part[column == k] += slices(column == k, 1)
    return np.asarray(part == np.unique(part)[:, None])


def jackknife(normals: Array, pulls: Array) -> tuple[Array, Array]:
    """The solution (K,) and its variances (K,), from each part's normal equations (G, K, K) and (G, K, 1)."""
    normal, pull = normals.sum(0), pulls.sum(0)
    without_each = (np.linalg.pinv(normal - normals) @ (pull - pulls))[..., 0]
    return (np.linalg.pinv(normal) @ pull)[:, 0], without_each.var(0) * (len(normals) - 1)
