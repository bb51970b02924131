"""Fit a smooth map of the plane, with its degree chosen on points that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander2d

from lfrig.decode.optics.geometry import SmoothMap, apply_affine, as_complex, as_points
from lfrig.decode.support.arrays import Array

FOLDS = 4
BLOCKS = 16
WORTHWHILE = 0.95  # a higher degree must cut the held-out error to this share


@dataclass(frozen=True)
class Covariates:
    """Further terms of a fit. Points are taken as complex numbers, so one term can turn and scale them."""

    values: Array
    """(N, K)."""
    spreads: Array
    """(K,): how far from zero each one's coefficient is expected to be, where the weights are inverse variances."""


@dataclass(frozen=True)
class SmoothFit:
    map: SmoothMap
    errors: Array
    """(N, 2) held-out errors, in the target's units."""
    inliers: Array
    """(N,) bool."""
    extra: Array
    """(K,) complex: the coefficients of the covariates."""

    @property
    def held_out_rms(self) -> float:
        return float(np.sqrt((self.errors[self.inliers] ** 2).sum(1).mean()))


def fit_smooth(
    source: Array,
    target: Array,
    degrees: Sequence[int],
    weights: Array | None = None,
    covariates: Covariates | None = None,
    negligible: float = 0.0,
) -> SmoothFit:
    """Robust least squares for target (N, 2) = map(source) + covariates @ extra.

    Points are held out in patches of the plane, since neighbours share their errors. A higher degree
    extrapolates worse, so it must gain more than `negligible`.
    """
    low, high = source.min(0), source.max(0)
    unit_from_source = np.eye(3)
    unit_from_source[:2] = np.c_[np.diag(2 / (high - low)), (low + high) / (low - high)]
    unit = apply_affine(unit_from_source, source)
    fold = np.floor((unit + 1) * BLOCKS * 0.4999).astype(int) @ [1, 2] % FOLDS
    weights = np.ones(len(source)) if weights is None else weights
    covariates = covariates or Covariates(np.empty((len(source), 0)), np.empty(0))
    numbers = as_complex(target)

    fits: list[SmoothFit] = []
    for degree in degrees:
        used = np.indices((degree + 1,) * 2).sum(0) <= degree
        if fits and len(source) < 6 * used.sum():
            break
        design = np.c_[legvander2d(unit[:, 0], unit[:, 1], [degree, degree])[:, used.ravel()], covariates.values]
        solve = partial(_solve, design, numbers, np.r_[np.zeros(used.sum()), covariates.spreads**-2.0])
        trust = weights
        for _ in range(6):
            solution = solve(trust)
            misses = np.abs(design @ solution - numbers) * np.sqrt(weights)
            outlying = misses / (5 * np.median(misses) + 1e-9)
            trust = weights * np.maximum(1 - outlying**2, 0) ** 2  # Tukey's biweight
        errors = np.empty_like(target, float)
        for k in range(FOLDS):
            errors[fold == k] = as_points(design[fold == k] @ solve(trust * (fold != k))) - target[fold == k]
        coefficients = np.zeros((*used.shape, 2))
        coefficients[used] = as_points(solution[: used.sum()])
        fits.append(SmoothFit(SmoothMap(unit_from_source, coefficients), errors, trust > 0, solution[used.sum() :]))

    def score(fit: SmoothFit) -> float:
        return float(np.average(np.linalg.norm(fit.errors, axis=1), weights=weights * fits[-1].inliers))

    best = fits[0]
    for fit in fits[1:]:
        if score(fit) < WORTHWHILE * score(best) - negligible:
            best = fit
    return best


def _solve(design: Array, target: Array, penalties: Array, weights: Array) -> Array:
    weighted = design.conj().T * weights
    normal = weighted @ design + np.diag(penalties)
    scales = 1 / np.sqrt(np.maximum(normal.diagonal().real, 1e-300))
    scaled = np.linalg.lstsq(normal * np.outer(scales, scales), scales * (weighted @ target), rcond=1e-12)[0]
    return np.asarray(scales * scaled)
