"""Where a shot's hr picture lies against its views.

The views give the picture that the hr arm's own stop would take, parallax and defocus included. What is left between
the two is the rig's.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.green_images import GreenImages
from lfrig.calibration.registration.move_fit import (
    LocalShifts,
    cauchy_weights,
    fit_move,
)
from lfrig.calibration.registration.tracking import LEAST_POINTS, Tracks, track_coarse, track_fine
from lfrig.decode.optics.geometry import apply_affine, moved_from_still
from lfrig.decode.optics.hr_camera import HrFootprint
from lfrig.decode.optics.move import Move
from lfrig.decode.support.arrays import Array

SEARCH_SHARE = 0.4  # of the view, each way
DETAIL_PX = 4.0  # the search matches detail finer than this
COARSE_ERROR_PX = 0.7
MOST_ROUNDS, SETTLED_PX = 4, 0.1  # one linear step is exact to about the square of its length
LEAST_MATCHED = 0.3  # of the features


@dataclass(frozen=True)
class ArmsMatch:
    move: Move
    tracks: Tracks
    """Their shifts count from where the calibration expects them."""


def match_arms(images: GreenImages, expected: Array, footprint: HrFootprint) -> ArmsMatch | None:
    """`expected` (H, W) is the views' picture through the hr arm's stop. None if too little of it is found."""
    move = rough_move(expected, images.seen_by_hr(footprint))
    for _ in range(MOST_ROUNDS):
        tracks = track_fine(expected, images.seen_by_hr(footprint.after(move)))
        if len(tracks.points) < max(LEAST_POINTS, LEAST_MATCHED * tracks.tried):
            return None
        tracks = tracks.after(moved_from_still(move))
        before = move
        move = _robust_move(tracks, move)
        if move.distance_px(before) < SETTLED_PX:
            return ArmsMatch(move, tracks)
    return None


def rough_move(expected: Array, seen: Array) -> Move:
    """The best whole-pixel shift anywhere in reach, then the turn and scale of the features about it."""
    size = (seen.shape[1], seen.shape[0])
    reach_x, reach_y = (int(SEARCH_SHARE * n) for n in size)
    around = np.pad(_detail(seen), [(reach_y, reach_y), (reach_x, reach_x)])
    x, y = cv2.minMaxLoc(cv2.matchTemplate(around, _detail(expected), cv2.TM_CCORR))[3]
    shift = np.array([x - reach_x, y - reach_y], float)
    shifted = cv2.warpAffine(seen, np.c_[np.eye(2), -shift], size, flags=cv2.INTER_NEAREST, borderValue=np.nan)

    points, shifts = track_coarse(expected, shifted)
    from_middle = points - (np.array(size) - 1) / 2
    if len(points) >= LEAST_POINTS:
        matrix, _ = cv2.estimateAffinePartial2D(
            from_middle, from_middle + shifts, ransacReprojThreshold=COARSE_ERROR_PX
        )
        if matrix is not None:
            return Move.of(size, complex(*(shift + matrix[:, 2])), complex(*matrix[:, 0]) - 1)
    return Move.of(size, complex(*shift))


def _detail(image: Array) -> Array:
    """Zero where the image is NaN."""
    known = np.isfinite(image).astype(np.float32)
    root = np.sqrt(np.maximum(np.nan_to_num(image), 0))
    total, share = (cv2.GaussianBlur(part, (0, 0), DETAIL_PX) for part in (root, known))
    return np.asarray((root - total / np.maximum(share, 1e-6)) * known)


def _robust_move(tracks: Tracks, move: Move) -> Move:
    """Outlines, gloss and things that stirred between the two exposures count for little."""
    for _ in range(3):
        misses = tracks.points + tracks.shifts - apply_affine(moved_from_still(move), tracks.points)
        sizes = np.einsum("ni,nij,nj->n", misses, tracks.information, misses)
        weights = cauchy_weights(sizes)
        move = fit_move(
            LocalShifts(tracks.points, tracks.shifts, tracks.information * weights[:, None, None]), move.size
        )
    return move
