"""Fit one map from the view to the hr sensor, and each shot's own move, to all the shots' points at once."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from lfrig.calibration.registration.tracking import LEAST_POINTS
from lfrig.calibration.smooth_fit import Covariates, SmoothFit, fit_smooth
from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import as_complex
from lfrig.decode.optics.hr_camera import HrFootprint
from lfrig.decode.optics.move import Move
from lfrig.decode.support.arrays import Array

REWEIGHTINGS = 3
WORST_SHOT_PX = 0.35
USUAL_SCATTER_PX, LEAST_SCATTER_PX = 0.05, 0.005
USUAL_SHIFT_PX, USUAL_SPIN = 0.03, 1e-4  # between shots taken minutes apart; a shot that shows more is allowed more
NEGLIGIBLE_PX = 0.001
LEAST_ROOM_STEPS = 1e-3
DEGREES_BY_REACH = {0.85: (1, 2, 3, 5), 0.45: (1, 2, 3), 0.0: (1,)}  # by the share of the field that the points span
NO_MATCH = (
    "the arms' pictures could not be matched. Take board shots, or scenes with print or fine detail, "
    "that both arms see in focus."
)


@dataclass(frozen=True)
class Matches:
    """One shot's points."""

    in_view: Array
    """(N, 2)."""
    in_hr: Array
    """(N, 2) on the hr sensor."""
    disparity: Array

    @classmethod
    def joined(cls, parts: list[Matches]) -> Matches:
        return cls(*(np.concatenate([getattr(part, item.name) for part in parts]) for item in fields(cls)))


@dataclass(frozen=True)
class JointFit:
    fit: SmoothFit
    affine_residual_px: float
    moves: dict[str, Move]
    """Of the shots that agree with the rest."""
    centre_steps: complex
    """How much further off centre the hr arm's stop lies than was assumed."""
    points: Array


def fit_together(
    matches: dict[str, Matches], moves: dict[str, Move], footprint: HrFootprint, room_steps: float
) -> JointFit:
    """Each shot counts by its own scatter, and a shot that disagrees with the rest not at all.

    `moves` and `footprint` are the present estimates. The hr arm's stop may lie up to `room_steps` off centre.
    """
    scatter_px = {name: USUAL_SCATTER_PX for name, found in matches.items() if len(found.in_view) >= LEAST_POINTS}
    px_per_view_px = footprint.px_per_view_px
    for _ in range(REWEIGHTINGS):
        if not scatter_px:
            break
        names = list(scatter_px)
        points = Matches.joined([matches[name] for name in names])
        shot_of_point = np.repeat(np.arange(len(names)), [len(matches[name].in_view) for name in names])
        sigmas = px_per_view_px * np.array([scatter_px[name] for name in names])
        covariates = _covariates(points, shot_of_point, [moves[name] for name in names], footprint, room_steps)
        fit_of = partial(
            fit_smooth, points.in_view, points.in_hr, weights=sigmas[shot_of_point] ** -2.0, covariates=covariates
        )

        # A distortion field is only as good as its reach: it must not be stretched over unseen corners.
        reach = (np.ptp(points.in_view, axis=0) / footprint.size).min()
        degrees = next(degrees for least, degrees in DEGREES_BY_REACH.items() if reach >= least)
        fit = fit_of(degrees, negligible=NEGLIGIBLE_PX * px_per_view_px)

        shifts, spins = fit.extra[:-1].reshape(2, -1)
        moves = {name: _in_view(shift, spin, footprint) for name, shift, spin in zip(names, shifts, spins, strict=True)}
        errors_px = np.linalg.norm(fit.errors, axis=1) / px_per_view_px
        misses_px = {name: float(np.median(errors_px[shot_of_point == k])) for k, name in enumerate(names)}
        scatter_px = {name: max(miss, LEAST_SCATTER_PX) for name, miss in misses_px.items() if miss < WORST_SHOT_PX}
    if not scatter_px:
        raise RigError(NO_MATCH)

    # A stop that lies further along u shows near things further to the left.
    centre_steps = -_in_view(fit.extra[-1], 0, footprint).shift
    affine_residual_px = fit_of((1,)).held_out_rms / px_per_view_px
    return JointFit(fit, affine_residual_px, {name: moves[name] for name in scatter_px}, centre_steps, points.in_view)


def _covariates(
    points: Matches, shot_of_point: Array, moves: list[Move], footprint: HrFootprint, room_steps: float
) -> Covariates:
    """On the hr sensor: each shot's shift, then each shot's turn and scale, then the parallax of an off-centre stop."""
    in_shot = shot_of_point[:, None] == np.arange(len(moves))
    middle = footprint((np.array([footprint.size]) - 1) / 2)
    from_middle = as_complex(points.in_hr - middle)
    values = np.c_[in_shot, in_shot * from_middle[:, None], points.disparity]

    shift_spreads = [footprint.px_per_view_px * np.hypot(USUAL_SHIFT_PX, abs(move.shift)) for move in moves]
    spin_spreads = [np.hypot(USUAL_SPIN, abs(move.spin)) for move in moves]
    parallax_spread = footprint.px_per_view_px * max(room_steps, LEAST_ROOM_STEPS)
    return Covariates(values, np.array([*shift_spreads, *spin_spreads, parallax_spread]))


def _in_view(shift: complex, spin: complex, footprint: HrFootprint) -> Move:
    """A move on the hr sensor, in view pixels. A mirrored arm turns the other way."""
    along_x, along_y = as_complex(footprint.sensor_from_view[:2, :2].T)
    shift /= along_x
    if (along_y / along_x).imag < 0:
        shift, spin = shift.conjugate(), spin.conjugate()
    return Move.of(footprint.size, shift, spin)
