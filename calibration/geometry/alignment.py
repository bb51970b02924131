"""Align the hr arm to the central view: the paper's affine map, and distortion where it proves to help.

The rig drifts between the calibration's own shots too, so each is given a move of its own about their mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from lfrig.calibration.geometry.board import BoardView, corners_in_hr, saddles
from lfrig.calibration.geometry.hr_optics import with_hr_optics
from lfrig.calibration.geometry.joint_fit import (
    NO_MATCH,
    Matches,
    fit_together,
)
from lfrig.calibration.green_images import GreenImages
from lfrig.calibration.registration.arms import match_arms, rough_move
from lfrig.calibration.registration.tracking import LEAST_POINTS, track_coarse, track_fine
from lfrig.decode.errors import RigError
from lfrig.decode.optics.calibration import Alignment
from lfrig.decode.optics.geometry import apply_affine, moved_from_still
from lfrig.decode.optics.hr_camera import HrFootprint
from lfrig.decode.optics.move import Move
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.threads import mapped

ROUNDS = 3
LEAST_BOARDS = 3  # to measure the hr arm's optics with no scene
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


def align(
    shots_in_green: Sequence[GreenImages],
    boards: Sequence[BoardView],
    guess: Array,
    defocused: Sequence[GreenImages] = (),
) -> AlignmentFit:
    """Refine `guess`, a (3, 3) hr sensor from view that is right but for a shift.

    A shot that has a board of its name gives the board's corners; any other gives feature points.
    The `defocused` ones only help to measure the hr arm's aperture.
    """
    camera = shots_in_green[0].camera
    board_of = {board.name: board for board in boards}
    footprint = HrFootprint.of(
        partial(apply_affine, _coarse(shots_in_green, _coarse(shots_in_green, guess))), camera.grid
    )
    alignment = Alignment.affine(footprint.sensor_from_view, camera.pupil_steps)
    moves = _own_moves(shots_in_green, alignment, footprint)

    for n in range(ROUNDS):
        found = [images for images in shots_in_green if images.name in moves]
        matches = _by_name(partial(_matches, board_of, alignment, footprint, moves), found)
        # A stop lies inside the pupil, so an arm that sees all of it looks from its centre.
        room_steps = (camera.pupil_steps - (alignment.hr_aperture_steps if n else 0)) / 2
        joint = fit_together(matches, moves, footprint, room_steps)
        footprint = HrFootprint.of(joint.fit.map, camera.grid)
        moves = joint.moves
        residual_px = joint.fit.held_out_rms / footprint.px_per_view_px
        alignment = replace(alignment, hr_from_view=joint.fit.map, residual_px=residual_px)
        if n == 0:
            # Shots that the affine guess fitted too poorly get a second chance.
            moves |= _own_moves([s for s in shots_in_green if s.name not in moves], alignment, footprint)
            sharpness_moves = moves | _own_moves(defocused, alignment, footprint)
            # A scene may have been shot after the hr arm's focus slipped, which it could then no longer show.
            targets = [s for s in shots_in_green if s.name in board_of and s.name in moves]
            lenders = targets if len(targets) >= LEAST_BOARDS else shots_in_green
            used = [s for s in [*lenders, *defocused] if s.name in sharpness_moves]
            seen = {s.name: s.seen_by_hr(footprint.after(sharpness_moves[s.name])) for s in used}
            alignment = with_hr_optics(alignment, used, seen, camera.pupil_steps)
        else:
            centre = complex(*alignment.hr_centre_steps) + joint.centre_steps
            alignment = replace(alignment, hr_centre_steps=(centre.real, centre.imag))

    by_name = {images.name: images for images in shots_in_green}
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


def _coarse(shots_in_green: Sequence[GreenImages], affine: Array) -> Array:
    footprint = HrFootprint.of(partial(apply_affine, affine), shots_in_green[0].camera.grid)

    def tracked(images: GreenImages) -> tuple[Array, Array]:
        move = rough_move(images.view, images.seen_by_hr(footprint))
        found, rest = track_coarse(images.view, images.seen_by_hr(footprint.after(move)))
        return found, apply_affine(moved_from_still(move), found + rest) - found

    points, shifts = (np.vstack(part) for part in zip(*mapped(tracked, shots_in_green), strict=True))
    if len(points) < LEAST_POINTS:
        raise RigError(NO_MATCH)
    correction, _ = cv2.estimateAffine2D(points, points + shifts, ransacReprojThreshold=1.0)
    if correction is None:
        raise RigError(NO_MATCH)
    return np.asarray(affine @ np.vstack([correction, [0, 0, 1]]))


def _own_moves(shots_in_green: Sequence[GreenImages], alignment: Alignment, footprint: HrFootprint) -> dict[str, Move]:
    matches = _by_name(lambda s: match_arms(s, s.through(alignment.hr_stop), footprint), shots_in_green)
    return {name: match.move for name, match in matches.items() if match}


def _by_name[Result](measure: Callable[[GreenImages], Result], shots: Sequence[GreenImages]) -> dict[str, Result]:
    return dict(zip([shot.name for shot in shots], mapped(measure, shots), strict=True))


def _matches(
    board_of: dict[str, BoardView],
    alignment: Alignment,
    still: HrFootprint,
    moves: dict[str, Move],
    images: GreenImages,
) -> Matches:
    """Against the views through the hr arm's stop, so that neither parallax nor defocus passes for misalignment."""
    board = board_of.get(images.name)
    footprint = still.after(moves[images.name])
    expected = images.through(alignment.hr_stop)
    seen = images.seen_by_hr(footprint)
    if board is None:
        tracks = track_fine(expected, seen)
        in_view = tracks.points
        in_seen = tracks.points + tracks.shifts
        disparity = tracks.values_of(images.disparity)
    else:
        assert board.disparity is not None
        starts = np.stack([board.corners] * 2)
        in_view, in_seen = saddles(np.nan_to_num(np.stack([expected, seen])), starts, board.sigma_px)
        disparity = board.disparity.mean(1)
    usable = np.isfinite(np.c_[in_view, in_seen, disparity]).all(1)
    return Matches(in_view[usable], footprint(in_seen[usable]), disparity[usable])


def _with_hr_corners(board: BoardView, images: GreenImages, footprint: HrFootprint, move: Move) -> BoardView:
    sigma_px = board.sigma_px * footprint.px_per_view_px
    in_hr = corners_in_hr(images.hr, footprint.after(move)(board.corners), sigma_px)
    return replace(board, in_hr=apply_affine(footprint.sensor_move(move.inverse()), in_hr))
