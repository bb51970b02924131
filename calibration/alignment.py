"""Align the hr arm to the central view: the paper's affine map, and distortion where it proves to help."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from scipy.optimize import least_squares

from lfrig.calibration.board import BoardView, corners_in_hr, saddles
from lfrig.calibration.sighting import INNER_STEPS, Sighting
from lfrig.calibration.smooth_fit import fit_smooth
from lfrig.calibration.tracking import Tracks, track_coarse, track_fine
from lfrig.decode.arrays import Array
from lfrig.decode.calibration import Alignment
from lfrig.decode.errors import RigError
from lfrig.decode.geometry import apply_affine

LEAST_POINTS = 12
WORST_SHOT_PX = 0.35
NO_MATCH = (
    "the arms' pictures could not be matched. Take board shots, or scenes with print or fine detail, "
    "that both arms see in focus."
)


@dataclass(frozen=True)
class AlignmentFit:
    alignment: Alignment
    boards: list[BoardView]
    """With their corners in the hr arm."""
    points: Array
    """(N, 2) in the view."""
    errors_px: Array
    """(N, 2) held out, in view pixels."""
    affine_residual_px: float
    rejected: dict[str, str]


def align(sightings: Sequence[Sighting], boards: Sequence[BoardView], guess: Array, pupil_steps: float) -> AlignmentFit:
    """Refine `guess`, a (3, 3) hr sensor from view that is right to a few view pixels.

    A sighting that has a board of its name gives the board's corners; any other gives feature points.
    Disparity is a covariate: if the hr arm looks through an off-centre stop, its parallax is not misalignment.
    """
    affine = _coarse(sightings, _coarse(sightings, guess))
    px_per_view = float(np.sqrt(abs(np.linalg.det(affine))))
    hr_from_view = partial(apply_affine, affine)
    by_name = {sighting.name: sighting for sighting in sightings}
    found = {
        b.name: replace(b, in_hr=corners_in_hr(by_name[b.name].hr, hr_from_view(b.corners), b.sigma_px * px_per_view))
        for b in boards
    }

    alignment = None
    for last in (False, False, True):
        present = alignment.hr_from_view if alignment else hr_from_view
        tracks = {s.name: track_fine(s, present) for s in sightings if last or s.name not in found}
        matches = {name: np.c_[t.points, present(t.points + t.shifts), t.disparity] for name, t in tracks.items()}
        for name, board in found.items():
            assert board.disparity is not None
            seen = np.nan_to_num(by_name[name].seen_by_hr(present))
            in_hr = present(saddles(seen[None], board.corners[None], board.sigma_px)[0])
            rows = np.c_[board.corners, in_hr, board.disparity.mean(1)]
            matches[name] = rows[np.isfinite(rows).all(1)]

        # Each shot counts by its own scatter, and a shot that disagrees with the rest not at all.
        scatter = {name: 0.1 for name, rows in matches.items() if len(rows) >= LEAST_POINTS}
        for _ in range(3):
            if not scatter:
                raise RigError(NO_MATCH)
            rows = np.vstack([matches[name] for name in scatter])
            shot = np.repeat(list(scatter), [len(matches[name]) for name in scatter])
            weights = np.array([scatter[name] ** -2 for name in shot])
            fitted = partial(fit_smooth, rows[:, :2], rows[:, 2:4], weights=weights, covariates=rows[:, 4:])
            # A distortion field is only as good as its reach: it must not be stretched over unseen corners.
            reach = (np.ptp(rows[:, :2], axis=0) / sightings[0].view.shape[::-1]).min()
            fit = fitted(
                (1, 2, 3, 5) if reach > 0.85 else (1, 2, 3) if reach > 0.45 else (1,), negligible=0.001 * px_per_view
            )
            errors = fit.errors @ np.linalg.inv(affine[:2, :2]).T
            misses = {name: float(np.median(np.linalg.norm(errors[shot == name], axis=1))) for name in scatter}
            scatter = {name: max(miss, 0.005) for name, miss in misses.items() if miss < WORST_SHOT_PX}
        u, v = -np.linalg.solve(affine[:2, :2], fit.extra[0])
        alignment = Alignment(
            fit.map, pupil_steps, (float(u), float(v)), fit.held_out_rms / px_per_view, int(fit.inliers.sum())
        )
    if not scatter or alignment is None:
        raise RigError(NO_MATCH)

    reason = "its arms do not match as the other shots' do; something moved, or it has too little detail"
    return AlignmentFit(
        replace(alignment, hr_aperture_steps=_hr_aperture([tracks[name] for name in scatter], pupil_steps)),
        [board for name, board in found.items() if name in scatter],
        rows[fit.inliers, :2],
        errors[fit.inliers],
        fitted((1,)).held_out_rms / px_per_view,
        {name: reason for name in matches if name not in scatter},
    )


def _coarse(sightings: Sequence[Sighting], affine: Array) -> Array:
    tracked = [track_coarse(sighting, partial(apply_affine, affine)) for sighting in sightings]
    points, shifts = (np.vstack(part) for part in zip(*tracked, strict=True))
    correction = (
        cv2.estimateAffine2D(points, points + shifts, ransacReprojThreshold=1.0)[0]
        if len(points) >= LEAST_POINTS
        else None
    )
    if correction is None:
        raise RigError(NO_MATCH)
    return np.asarray(affine @ np.vstack([correction, [0, 0, 1]]))


def _hr_aperture(tracks: Sequence[Tracks], pupil_steps: float) -> float:
    """A stop D steps wide blurs a thing at disparity d with variance (d D)^2 / 16. Fit that to the tracks."""
    defocus = np.concatenate([t.disparity for t in tracks]) ** 2 / 16
    blur = np.concatenate([t.blur for t in tracks])
    if len(blur) < LEAST_POINTS or np.std(defocus) * pupil_steps**2 < 0.002:
        return pupil_steps  # all lay at one depth, so assume the usual: no stop of its own
    slope = least_squares(
        lambda p: p[0] + p[1] * defocus - blur, [0, 0], loss="soft_l1", f_scale=0.01, x_scale="jac"
    ).x[1]
    return float(np.sqrt(np.clip(slope + INNER_STEPS**2, 1, pupil_steps**2)))
