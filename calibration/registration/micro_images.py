"""Where a shot's micro-images lie, and how wide and sharp they are, against the white frame's.

A move of the array turns the phase of each of the lattice's harmonics in proportion to its frequency. A scene's
gradient tilts the micro-images, which turns them too, but in other proportions. Generalised least squares parts the
two. The harmonics' strengths, which no move changes, show the aperture and the relay's focus.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from lfrig.calibration.lenslets.micro_image import changed_harmonics, measure_micro_image
from lfrig.calibration.registration.drift import Drift, Reading
from lfrig.calibration.registration.move_fit import SIGMAS, LocalShifts, equal_parts, fit_move, jackknife
from lfrig.calibration.registration.spin_search import search_spin
from lfrig.decode.optics.geometry import apply_affine, moved_from_still
from lfrig.decode.optics.harmonics import Tiles
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.optics.microlens import MicroImage
from lfrig.decode.optics.move import Move
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

DIMMEST_TILE = 0.002  # of saturation; under it the black level's own error takes over
LEAST_TILES = 12
# Stray light has tilts of its own, so tiles under this share of the brightest count for little.
BRIGHT_QUANTILE, HALF_TRUSTED = 0.99, 0.3
SHIFTS_PER_PITCH = 32
TRIED_GROWTHS = [2 ** (sixths / 12) - 1 for sixths in range(-12, 13)]  # two stops either way
TRIED_BLURS_PX2 = (0.0, 1.0, 3.0, 9.0)
SEARCH_ERROR = 2e-3  # of a harmonic, for the search's coarse steps
ROUNDS = 5
HARMONIC_ERROR = 3e-4  # what rounding and the sensor's own patterns leave in any tile
USUAL_TILT_PER_PX = 0.01  # how unevenly a scene may light the pupil, over the whole picture
USUAL_SAG = 0.1  # and how much dimmer it may be at the pupil's edge than in its middle
USUAL_CONTRAST_ERROR = 0.05  # from stray light and the black level


@dataclass(frozen=True)
class _Compared:
    """The tiles that are lit and not clipped."""

    tiles: Tiles
    shot: Array
    """(T, H) complex."""
    white: Array
    trust: Array
    """(T,)."""
    size: tuple[int, int]

    def shifts(self, move: Move) -> Array:
        return apply_affine(moved_from_still(move), self.tiles.centres_px) - self.tiles.centres_px

    def moved_back(self, move: Move) -> Array:
        phases = 2 * np.pi * (self.tiles.waves @ self.shifts(move)[..., None])[..., 0]
        return np.asarray(self.shot * np.exp(1j * phases))


def micro_image_drift(frame: Frame, camera: LensletCamera) -> Drift:
    """The lattice's move, the aperture and the relay's focus. All are None if the shot is too dark or clipped."""
    camera.response.require_match(frame)
    tiles, white = camera.tiles, camera.white_harmonics
    shot = tiles.measure(frame, pedestal=camera.response.pedestal)
    usable = (shot.level > DIMMEST_TILE * frame.clip_level) & ~shot.clipped
    if usable.sum() < LEAST_TILES:
        return Drift()
    level = shot.level[usable]
    compared = _Compared(
        replace(tiles, centres_px=tiles.centres_px[usable], waves=tiles.waves[usable]),
        shot.values[usable],
        white.values[usable],
        (level / (level + HALF_TRUSTED * np.quantile(level, BRIGHT_QUANTILE))) ** 2,
        frame.size,
    )
    micro_image = camera.micro_image or measure_micro_image(camera.white, tiles)
    spin = search_spin(compared.tiles, compared.shot, compared.trust, frame.size)
    if spin is None:
        return Drift(lost="its micro-images do not match the white frame's: the array or the relay was reset")
    move, change = _search_shift(compared, spin, micro_image)
    tilts = _tilts(micro_image, tiles)
    for _ in range(ROUNDS):
        move = _refined(compared, move, tilts)
    aperture, relay_blur = _shape_change(compared, move, micro_image, change)
    # The tiles stand still, so their phases tell where each place's light came from, not where it went.
    move = Move.of(move.size, -move.shift, -move.spin, move.uncertainty_px).inverse()
    return Drift(lattice=move, aperture=aperture, relay_blur_px2=relay_blur)


def _search_shift(compared: _Compared, spin: Move, micro_image: MicroImage) -> tuple[Move, tuple[float, float]]:
    """The rough move, within half a pitch, and the rough change of shape: another aperture flips some harmonics."""
    tiles = compared.tiles
    unspun = compared.moved_back(spin)
    mean = np.average(unspun, 0, compared.trust)
    variance = np.average(np.abs(unspun - mean) ** 2, 0, compared.trust) + SEARCH_ERROR**2
    offset = np.average(compared.white.real, 0, compared.trust) - changed_harmonics(micro_image, tiles)
    changes = list(product(TRIED_GROWTHS, TRIED_BLURS_PX2))
    expected = np.array([changed_harmonics(micro_image, tiles, *change) + offset for change in changes])

    cells = (np.indices((SHIFTS_PER_PITCH,) * 2).reshape(2, -1).T + 0.5) / SHIFTS_PER_PITCH - 0.5
    shifts = cells @ tiles.basis_px.T
    moved_back = mean * np.exp(2j * np.pi * shifts @ tiles.mean_waves.T)
    misfit = (expected**2 / variance).sum(1) - 2 * moved_back.real @ (expected / variance).T
    best_shift, best_change = np.unravel_index(misfit.argmin(), misfit.shape)
    return Move.of(compared.size, complex(*shifts[best_shift]), spin.spin), changes[best_change]


def _tilts(micro_image: MicroImage, tiles: Tiles) -> Array:
    """(4, H): the odd harmonics that a gradient adds, across the pupil and across the picture, along x and y."""
    waves = tiles.mean_waves
    nudge = 1e-4
    passed = micro_image.transfer(waves, tiles.basis_px)
    tilts = []
    for step in nudge * np.eye(2):
        ahead, behind = waves + step, waves - step
        tilts.append(passed * (micro_image.pupil_transform(ahead) - micro_image.pupil_transform(behind)))
        tilts.append(micro_image.harmonics(ahead, tiles.basis_px) - micro_image.harmonics(behind, tiles.basis_px))
    return np.asarray(np.array(tilts) / (4 * np.pi * nudge))


def _robust_weights(changes: Array, trust: Array, known: Array) -> tuple[Array, Array]:
    """Each tile's weight (T,), and the covariance (H, H) of `changes` (T, H), to which `known` is added."""
    weights = trust
    for _ in range(2):
        misses = changes - np.average(changes, 0, weights)
        covariance = (misses.T * weights) @ misses / weights.sum() + known
        sizes = (misses @ np.linalg.inv(covariance) * misses).sum(1)
        weights = trust / (1 + sizes / (np.average(sizes, weights=weights) + 1e-9))
    return weights, covariance


def _misfit_variances(misfit: Array, design: Array) -> Array:
    """(K,): what a fit's unknowns may be off by when the harmonics disagree, alike all over the picture.

    Both `misfit` (H,) and `design` (H, K) are whitened.
    """
    spare = max(len(misfit) - design.shape[1], 1)
    return np.asarray(misfit @ misfit / spare * np.diag(np.linalg.pinv(design.T @ design)))


def _refined(compared: _Compared, move: Move, tilts: Array) -> Move:
    """One Gauss-Newton step on the harmonics' odd parts."""
    changes = compared.moved_back(move) - compared.white
    known = USUAL_TILT_PER_PX**2 * tilts.T @ tilts + HARMONIC_ERROR**2 * np.eye(changes.shape[1])
    weights, covariance = _robust_weights(changes.imag, compared.trust, known)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    misses = changes.imag @ whiten.T
    strengths = compared.white.real + np.average(changes.real, 0, weights)
    per_shift = whiten @ (-2 * np.pi * strengths[..., None] * compared.tiles.waves)
    information = per_shift.swapaxes(1, 2) @ per_shift
    steps = np.linalg.solve(information, per_shift.swapaxes(1, 2) @ misses[..., None])[..., 0]

    shifts = LocalShifts(compared.tiles.centres_px, compared.shifts(move) + steps, information * weights[:, None, None])
    move = fit_move(shifts, compared.size)
    misfit_px2 = _misfit_variances(np.average(misses, 0, weights), np.average(per_shift, 0, weights)).sum()
    return replace(move, uncertainty_px=float(np.hypot(move.uncertainty_px, SIGMAS * np.sqrt(misfit_px2))))


def _shape_change(
    compared: _Compared, move: Move, micro_image: MicroImage, start: tuple[float, float]
) -> tuple[Reading, Reading]:
    """The pupil's growth as a share, and the variance that the relay's blur has gained, from the even parts."""
    tiles, changes = compared.tiles, (compared.moved_back(move) - compared.white).real
    still = changed_harmonics(micro_image, tiles)
    # A pupil that dims toward its edge is a stack of narrower ones.
    stack = [area * changed_harmonics(micro_image, tiles, np.sqrt(area) - 1) for area in np.linspace(0.05, 0.95, 10)]
    nuisances = np.array([USUAL_CONTRAST_ERROR * still, USUAL_SAG * (np.mean(stack, 0) - still / 2)])
    known = nuisances.T @ nuisances + HARMONIC_ERROR**2 * np.eye(len(still))
    weights, covariance = _robust_weights(changes, compared.trust, known)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    now = still + np.average(changes, 0, weights)
    fit = least_squares(
        lambda change: whiten @ (changed_harmonics(micro_image, tiles, *change) - now),
        start,
        bounds=([-0.9, -tiles.pitch_px], np.inf),
        x_scale="jac",
    )

    members = equal_parts(tiles.centres_px, weights) * weights
    normals = members.sum(1)[:, None, None] * (fit.jac.T @ fit.jac)
    pulls = members @ changes @ whiten.T @ fit.jac
    variances = jackknife(normals, pulls[..., None])[1] + _misfit_variances(fit.fun, fit.jac)
    aperture, blur = (Reading(*pair) for pair in np.c_[fit.x, SIGMAS * np.sqrt(variances)].tolist())
    return aperture, blur
