"""One bundle adjustment over all board poses, all valid views and the hr arm.

Hundreds of views see each corner, but it moves linearly with the view, so its place and its two slopes
carry all that they say. Those are the observations; the errors that neighbouring views share then do not
pass for independent evidence, and the stated uncertainty stays honest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import csr_array
from scipy.spatial.transform import Rotation

from lfrig.calibration.geometry.board import BoardView
from lfrig.decode.errors import RigError
from lfrig.decode.optics.calibration import Estimate, Intrinsics
from lfrig.decode.optics.camera_model import Values, opencv_camera, pinhole, project
from lfrig.decode.optics.geometry import fit_affine
from lfrig.decode.support.arrays import Array

LEAST_POSES = 3
WORST_SIGMA = 0.1  # as a share of the value; beyond it, millimetres would be guesses
PINHOLE = ["focal_px", "centre_x_px", "centre_y_px", "radial_1", "radial_2", "aspect", "skew"]
LIGHT_FIELD = ["baseline_mm", "focus_mm"]
HR_MAP = [
    "hr_xx",
    "hr_xy",
    "hr_x",
    "hr_yx",
    "hr_yy",
    "hr_y",
    "hr_tilt_x",
    "hr_tilt_y",
    "hr_radial",
    "hr_decentre_x",
    "hr_decentre_y",
]
HR_PLACE = ["hr_u_steps", "hr_v_steps"]


@dataclass(frozen=True)
class BundleFit:
    intrinsics: Intrinsics
    poses: dict[str, Array]
    """Each board's rotation vector and its centre in mm."""
    held_out_px: dict[str, float]


def points_in_space(board: BoardView, pose: Array) -> Array:
    flat = np.c_[board.points_mm - board.points_mm.mean(0), np.zeros(len(board.points_mm))]
    return np.asarray(Rotation.from_rotvec(pose[:3]).apply(flat) + pose[3:])


def locate(board: BoardView, model: Values) -> tuple[Array, float]:
    """A board's pose under a known camera, and its RMS error in pixels."""
    flat = points_in_space(board, np.zeros(6))
    camera = opencv_camera(model)
    corners = np.ascontiguousarray(board.corners)
    # A far, small board has two poses that look almost alike, so both are refined.
    _, turns, shifts, _ = cv2.solvePnPGeneric(flat, corners, *camera, flags=cv2.SOLVEPNP_IPPE)
    poses = [
        np.r_[cv2.solvePnPRefineLM(flat, corners, *camera, *pose)].ravel() for pose in zip(turns, shifts, strict=True)
    ]
    errors = [_rms(project(model, points_in_space(board, pose), np.zeros(2)) - board.corners) for pose in poses]
    return poses[int(np.argmin(errors))], min(errors)


def adjust(boards: Sequence[BoardView], size: tuple[int, int]) -> BundleFit:
    """Fit the camera model to boards seen in views of that (width, height). Plain pictures serve too."""
    if len(boards) < LEAST_POSES:
        raise RigError(f"depth in mm needs at least {LEAST_POSES} board poses; there are {len(boards)}. Take more.")
    problem = _Problem(boards, size)
    x = problem.start
    for _ in range(3):
        problem.weigh(x)
        x, jacobian = problem.solve(x)

    count = len(problem.names)
    residuals = problem.residuals(x)
    scale = 1 / np.linalg.norm(jacobian, axis=0)
    jacobian = jacobian * scale
    normal = jacobian.T @ jacobian
    variance = (np.diag(np.linalg.pinv(normal, 1e-14, hermitian=True)) * scale**2)[:count]

    # Leave each pose out, by one Gauss-Newton step; then place that board under the others' camera.
    changes = []
    misses = {}
    rays_mm = []
    for k, board in enumerate(boards):
        own = np.arange(6) + count + 6 * k
        rows = problem.pose_of_row == k
        rest = np.setdiff1d(np.arange(len(x)), own)
        others = jacobian[~rows][:, rest]
        step = np.zeros_like(x)
        step[rest] = -np.linalg.lstsq(others.T @ others, others.T @ _softened(residuals[~rows]), 1e-14)[0]
        step[own] = -np.linalg.lstsq(jacobian[rows][:, own], _softened(residuals[rows]) + jacobian[rows] @ step)[0]
        moved = x + step * scale
        changes.append((step * scale)[:count])
        model = problem.model(moved)
        points = points_in_space(
            board, least_squares(_view_errors, moved[own], args=(board, model), x_scale="jac", max_nfev=4).x
        )
        misses[board.name] = _rms(_errors_in_views(board, model, points))
        rays_mm.append(misses[board.name] * points[:, 2].mean() / model["focal_px"])
    # The jackknife also feels errors that a whole pose shares; the larger of the two is stated.
    sigmas = np.sqrt(np.maximum(variance, np.var(changes, axis=0) * (len(boards) - 1)))

    scales = [problem.names.index(name) for name in ["focal_px", *LIGHT_FIELD] if name in problem.names]
    if not (sigmas[scales] < WORST_SIGMA * x[scales]).all():
        raise RigError(
            "the boards do not pin down depth. Hold some nearer and some farther, tilted by about 25 degrees."
        )

    poses = x[count:].reshape(-1, 6)
    intrinsics = Intrinsics(
        {name: Estimate(float(x[k]), float(sigmas[k])) for k, name in enumerate(problem.names)},
        float(np.sqrt(np.mean(np.square(list(misses.values()))))),
        float(np.sqrt(np.mean(np.square(rays_mm)))),
        len(boards),
        (float(poses[:, 5].min()), float(poses[:, 5].max())),
    )
    return BundleFit(intrinsics, {b.name: pose for b, pose in zip(boards, poses, strict=True)}, misses)


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.nanmean((errors**2).sum(-1))))


def _errors_in_views(board: BoardView, model: Values, points: Array) -> Array:
    if board.steps is None:
        return np.asarray(project(model, points, np.zeros(2)) - board.corners)
    return np.asarray(project(model, points, board.steps[:, None]) - board.in_views)


def _view_errors(pose: Array, board: BoardView, model: Values) -> Array:
    return np.ravel(project(model, points_in_space(board, pose), np.zeros(2)) - board.corners)


def _softened(residuals: Array) -> Array:
    """Residuals under the robust loss: linear beyond about two sigmas."""
    return np.asarray(residuals * np.sqrt(2 / (1 + np.sqrt(1 + (residuals / 2) ** 2))))


class _Problem:
    """The parameters are the camera's, then six for each pose."""

    def __init__(self, boards: Sequence[BoardView], size: tuple[int, int]) -> None:
        self.pose_of = np.repeat(np.arange(len(boards)), [len(b.corners) for b in boards])
        self.flat = np.vstack([points_in_space(board, np.zeros(6)) for board in boards])
        self.middle = (np.array(size) - 1) / 2
        self.reach = float(np.hypot(*size) / 2)
        self.observed = {"corners": np.vstack([b.corners for b in boards])}
        start, poses = self._first_guess(boards)
        self.names = list(PINHOLE)

        if boards[0].disparity is not None:
            self.names += LIGHT_FIELD
            self.observed["disparity"] = np.vstack([b.disparity for b in boards if b.disparity is not None])
            depth = self._points(poses)[:, 2]
            slope, offset = np.polyfit(1 / depth, self.observed["disparity"].mean(1), 1)
            if slope <= 0 or offset >= 0:
                raise RigError("the boards show no clear parallax. Hold some nearer and some farther, and tilt them.")
            start |= {"baseline_mm": slope / start["focal_px"], "focus_mm": -slope / offset}
        if boards[0].in_hr is not None:
            self.names += HR_MAP + HR_PLACE
            self.observed["hr"] = np.vstack([b.in_hr for b in boards if b.in_hr is not None])
            seen = np.isfinite(self.observed["hr"]).all(1)
            affine = fit_affine((self.observed["corners"][seen] - self.middle) / self.reach, self.observed["hr"][seen])
            start |= dict(zip(HR_MAP + HR_PLACE, [*affine[:2].ravel(), *[0] * 7], strict=True))

        # A long lens leaves these weak. Broad priors keep them sane; their sigmas then say so.
        field = (self.reach / start["focal_px"]) ** 2
        self.priors = {
            "centre_x_px": (self.middle[0], 0.15 * self.reach),
            "centre_y_px": (self.middle[1], 0.15 * self.reach),
            "radial_2": (0.0, 0.02 / field),
            # No array is square to the part in 10^5 that the corners resolve.
            "aspect": (0.0, 5e-4),
            "skew": (0.0, 5e-4),
        }
        self.fixed = start
        self.start = np.r_[[start[name] for name in self.names], poses.ravel()]
        self.sigmas = dict.fromkeys(self.observed, 1.0)
        self.pose_of_row = np.r_[np.tile(self.pose_of.repeat(2), len(self.observed)), [-1] * len(self.priors)]

    def _first_guess(self, boards: Sequence[BoardView]) -> tuple[dict[str, float], Array]:
        """The focal length, out of a wide range, under which the boards look most like flat boards."""
        models = [pinhole(focal_px, self.middle) for focal_px in np.geomspace(0.8, 40, 18) * self.reach]
        located = [[locate(board, model) for board in boards] for model in models]
        best = int(np.argmin([sum(error for _, error in poses) for poses in located]))
        return models[best], np.array([pose for pose, _ in located[best]])

    def model(self, x: Array) -> dict[str, float]:
        return self.fixed | dict(zip(self.names, x, strict=False))

    def _points(self, poses: Array) -> Array:
        turns = Rotation.from_rotvec(poses[:, :3]).as_matrix()[self.pose_of]
        return np.asarray((turns @ self.flat[..., None])[..., 0] + poses[self.pose_of, 3:])

    def errors(self, x: Array) -> dict[str, Array]:
        model = self.model(x)
        points = self._points(x[len(self.names) :].reshape(-1, 6))
        predicted = {"corners": project(model, points, np.zeros(2))}
        if "disparity" in self.observed:
            predicted["disparity"] = predicted["corners"] - project(model, points, np.ones(2))
        if "hr" in self.observed:
            unit = (project(model, points, np.array([model[name] for name in HR_PLACE])) - self.middle) / self.reach
            *affine, tilt_x, tilt_y, radial, off_x, off_y = (model[name] for name in HR_MAP)
            square = (unit**2).sum(1, keepdims=True)
            unit = unit * (1 + radial * square) / (1 + unit @ [[tilt_x], [tilt_y]]) + square * (off_x, off_y)
            predicted["hr"] = np.c_[unit, np.ones(len(unit))] @ np.reshape(affine, (2, 3)).T
        return {name: predicted[name] - observed for name, observed in self.observed.items()}

    def weigh(self, x: Array) -> None:
        """Each kind of observation counts by its own scatter."""
        self.sigmas = {name: 1.5 * float(np.nanmedian(np.abs(e))) + 1e-9 for name, e in self.errors(x).items()}

    def residuals(self, x: Array) -> Array:
        model = self.model(x)
        parts = [np.nan_to_num(errors).ravel() / self.sigmas[name] for name, errors in self.errors(x).items()]
        return np.concatenate([*parts, [(model[name] - mean) / sigma for name, (mean, sigma) in self.priors.items()]])

    def jacobian(self, x: Array) -> csr_array:
        """By differences. No row sees two poses, so one evaluation moves the same coordinate of them all."""
        count = len(self.names)
        rows = np.arange(len(self.pose_of_row))
        base = self.residuals(x)
        steps = 1e-7 * np.maximum(np.abs(x), 1)
        columns = [np.full_like(rows, k) for k in range(count)]
        columns += [count + 6 * np.maximum(self.pose_of_row, 0) + k for k in range(6)]
        # The loss's slope is taken apart: its curvature would spoil the near-cancellation of weak directions.
        slope = (_softened(base + 1e-4) - _softened(base - 1e-4)) / 2e-4
        values = [
            slope * (self.residuals(x + steps * np.isin(np.arange(len(x)), column)) - base) / steps[column]
            for column in columns
        ]
        return csr_array((np.ravel(values), (np.tile(rows, len(columns)), np.ravel(columns))))

    def solve(self, x: Array) -> tuple[Array, Array]:
        # Focal length and distance trade off almost exactly, which stalls iterative sparse solvers.
        fit = least_squares(
            lambda x: _softened(self.residuals(x)),
            x,
            lambda x: self.jacobian(x).toarray(),
            x_scale="jac",
            ftol=1e-5,
            max_nfev=40,
        )
        return fit.x, fit.jac
