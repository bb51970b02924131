"""Align the hr arm to the central view: the paper's affine map, and distortion where it proves to help.

The rig drifts between the calibration's own shots too, so each is given a move of its own about their mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from lfrig.calibration.board import BoardView, corners_in_hr, saddles
from lfrig.calibration.hr_optics import with_hr_optics
from lfrig.calibration.registration.arms import match_arms
from lfrig.calibration.registration.tracking import LEAST_POINTS, track_coarse, track_fine
from lfrig.calibration.sighting import Sighting
from lfrig.calibration.smooth_fit import Covariates, SmoothFit, fit_smooth
from lfrig.decode.arrays import Array
from lfrig.decode.calibration import Alignment
from lfrig.decode.errors import RigError
from lfrig.decode.geometry import apply_affine, as_complex
from lfrig.decode.hr import HrFootprint
from lfrig.decode.move import Move

ROUNDS = 3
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
MISFIT = "its arms do not match as the other shots' do; something moved, or it has too little detail"


@dataclass(frozen=True)
class AlignmentFit:
    alignment: Alignment
    boards: list[BoardView]
    """With their corners in the hr arm, as they would lie had it stood still."""
    moves: dict[str, Move]
    """Each shot's own."""
    points: Array
    """(N, 2) in the view."""
    errors_px: Array
    """(N, 2) held out, in view pixels."""
    affine_residual_px: float
    rejected: dict[str, str]


@dataclass(frozen=True)
class _Matches:
    """One shot's points."""

    in_view: Array
    in_hr: Array
    disparity: Array


@dataclass(frozen=True)
class _JointFit:
    fit: SmoothFit
    affine_residual_px: float
    moves: dict[str, Move]
    """Of the shots that agree with the rest."""
    centre_steps: complex
    """How much further off centre the hr arm's stop lies than was assumed."""
    points: Array


def align(
    sightings: Sequence[Sighting], boards: Sequence[BoardView], guess: Array, defocused: Sequence[Sighting] = ()
) -> AlignmentFit:
    """Refine `guess`, a (3, 3) hr sensor from view that is right to a few view pixels.

    A sighting that has a board of its name gives the board's corners; any other gives feature points.
    The `defocused` ones only help to measure the hr arm's aperture.
    """
    camera, board_of = sightings[0].camera, {board.name: board for board in boards}
    footprint = HrFootprint.of(partial(apply_affine, _coarse(sightings, _coarse(sightings, guess))), camera.grid)
    alignment = Alignment.affine(footprint.sensor_from_view, camera.pupil_steps)
    moves = _own_moves(sightings, alignment, footprint)

    for n in range(ROUNDS):
        found = [sighting for sighting in sightings if sighting.name in moves]
        matches = {s.name: _matches(s, board_of.get(s.name), alignment, footprint.after(moves[s.name])) for s in found}
        # A stop lies inside the pupil, so an arm that sees all of it looks from its centre.
        room_steps = (camera.pupil_steps - (alignment.hr_aperture_steps if n else 0)) / 2
        joint = _fit_together(matches, moves, footprint, room_steps)
        footprint, moves = HrFootprint.of(joint.fit.map, camera.grid), joint.moves
        residual_px = joint.fit.held_out_rms / footprint.px_per_view_px
        alignment = replace(alignment, hr_from_view=joint.fit.map, residual_px=residual_px)
        if n == 0:
            # Shots that the affine guess fitted too poorly get a second chance.
            moves |= _own_moves([s for s in sightings if s.name not in moves], alignment, footprint)
            sharpness_moves = moves | _own_moves(defocused, alignment, footprint)
            used = [s for s in [*sightings, *defocused] if s.name in sharpness_moves]
            seen = {s.name: s.seen_by_hr(footprint.after(sharpness_moves[s.name])) for s in used}
            alignment = with_hr_optics(alignment, used, seen, camera.pupil_steps)
        else:
            centre = complex(*alignment.hr_centre_steps) + joint.centre_steps
            alignment = replace(alignment, hr_centre_steps=(centre.real, centre.imag))

    by_name = {sighting.name: sighting for sighting in sightings}
    fit = joint.fit
    return AlignmentFit(
        replace(alignment, points=int(fit.inliers.sum())),
        [_with_hr_corners(b, by_name[b.name], footprint, moves[b.name]) for b in boards if b.name in moves],
        moves,
        joint.points[fit.inliers],
        fit.errors[fit.inliers] @ np.linalg.inv(footprint.sensor_from_view[:2, :2]).T,
        joint.affine_residual_px,
        {name: MISFIT for name in by_name if name not in moves},
    )


def _coarse(sightings: Sequence[Sighting], affine: Array) -> Array:
    footprint = HrFootprint.of(partial(apply_affine, affine), sightings[0].camera.grid)
    tracked = [track_coarse(sighting.view, sighting.seen_by_hr(footprint)) for sighting in sightings]
    points, shifts = (np.vstack(part) for part in zip(*tracked, strict=True))
    if len(points) < LEAST_POINTS:
        raise RigError(NO_MATCH)
    correction, _ = cv2.estimateAffine2D(points, points + shifts, ransacReprojThreshold=1.0)
    if correction is None:
        raise RigError(NO_MATCH)
    return np.asarray(affine @ np.vstack([correction, [0, 0, 1]]))


def _own_moves(sightings: Sequence[Sighting], alignment: Alignment, footprint: HrFootprint) -> dict[str, Move]:
    matches = {s.name: match_arms(s, s.through(alignment.hr_stop), footprint) for s in sightings}
    return {name: match.move for name, match in matches.items() if match}


def _matches(sighting: Sighting, board: BoardView | None, alignment: Alignment, footprint: HrFootprint) -> _Matches:
    """Against the views through the hr arm's stop, so that neither parallax nor defocus passes for misalignment."""
    expected, seen = sighting.through(alignment.hr_stop), sighting.seen_by_hr(footprint)
    if board is None:
        tracks = track_fine(expected, seen)
        in_view, in_seen, disparity = tracks.points, tracks.points + tracks.shifts, tracks.values_of(sighting.disparity)
    else:
        assert board.disparity is not None
        starts = np.stack([board.corners] * 2)
        in_view, in_seen = saddles(np.nan_to_num(np.stack([expected, seen])), starts, board.sigma_px)
        disparity = board.disparity.mean(1)
    sound = np.isfinite(np.c_[in_view, in_seen, disparity]).all(1)
    return _Matches(in_view[sound], footprint(in_seen[sound]), disparity[sound])


def _fit_together(
    matches: dict[str, _Matches], moves: dict[str, Move], footprint: HrFootprint, room_steps: float
) -> _JointFit:
    """Each shot counts by its own scatter, and a shot that disagrees with the rest not at all."""
    scatter_px = {name: USUAL_SCATTER_PX for name, found in matches.items() if len(found.in_view) >= LEAST_POINTS}
    size, px_per_view_px = footprint.size, footprint.px_per_view_px
    # A turn or a shift on the hr sensor is the same one in the view, but for the arm's mirroring.
    along_x, along_y = as_complex(footprint.sensor_from_view[:2, :2].T)
    mirrored = (along_y / along_x).imag < 0

    def as_in_view(number: complex) -> complex:
        return number.conjugate() if mirrored else number

    for _ in range(ROUNDS):
        if not scatter_px:
            raise RigError(NO_MATCH)
        names = list(scatter_px)
        shot = np.repeat(np.arange(len(names)), [len(matches[name].in_view) for name in names])
        in_view = np.vstack([matches[name].in_view for name in names])
        in_hr = np.vstack([matches[name].in_hr for name in names])
        disparity = np.concatenate([matches[name].disparity for name in names])

        own = shot[:, None] == np.arange(len(names))
        from_middle = as_complex(in_hr - footprint((np.array([size]) - 1) / 2))
        spreads = [
            *(px_per_view_px * np.hypot(USUAL_SHIFT_PX, abs(moves[name].shift)) for name in names),
            *(np.hypot(USUAL_SPIN, abs(moves[name].spin)) for name in names),
            px_per_view_px * max(room_steps, LEAST_ROOM_STEPS),
        ]
        covariates = Covariates(np.c_[own, own * from_middle[:, None], disparity], np.array(spreads))
        weights = (px_per_view_px * np.array([scatter_px[name] for name in names]))[shot] ** -2.0
        fitted = partial(fit_smooth, in_view, in_hr, weights=weights, covariates=covariates)
        # A distortion field is only as good as its reach: it must not be stretched over unseen corners.
        reach = (np.ptp(in_view, axis=0) / size).min()
        degrees = next(degrees for least, degrees in DEGREES_BY_REACH.items() if reach >= least)
        fit = fitted(degrees, negligible=NEGLIGIBLE_PX * px_per_view_px)

        shifts, spins = fit.extra[:-1].reshape(2, -1)
        moves = {
            name: Move.of(size, as_in_view(shift / along_x), as_in_view(spin))
            for name, shift, spin in zip(names, shifts, spins, strict=True)
        }
        errors_px = np.linalg.norm(fit.errors, axis=1) / px_per_view_px
        misses_px = {name: float(np.median(errors_px[shot == k])) for k, name in enumerate(names)}
        scatter_px = {name: max(miss, LEAST_SCATTER_PX) for name, miss in misses_px.items() if miss < WORST_SHOT_PX}
    if not scatter_px:
        raise RigError(NO_MATCH)
    # A stop that lies further along u shows near things further to the left.
    centre_steps = -as_in_view(fit.extra[-1] / along_x)
    affine_residual_px = fitted((1,)).held_out_rms / px_per_view_px
    return _JointFit(fit, affine_residual_px, {name: moves[name] for name in scatter_px}, centre_steps, in_view)


def _with_hr_corners(board: BoardView, sighting: Sighting, footprint: HrFootprint, move: Move) -> BoardView:
    sigma_px = board.sigma_px * footprint.px_per_view_px
    in_hr = corners_in_hr(sighting.hr, footprint.after(move)(board.corners), sigma_px)
    return replace(board, in_hr=apply_affine(footprint.sensor_move(move.inverse()), in_hr))
