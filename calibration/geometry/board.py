"""Find a checkerboard's corners, to a small fraction of a pixel, in views across the pupil."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.green_images import GreenImages, HrPicture, to_bytes
from lfrig.decode.depth.slopes import SOFTNESS_STEPS
from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import in_bands, kernel

DETECTION_PX = 800
LEAST_FOUND = 0.7  # of the corners
BASELINE_PUPILS = 0.15  # between the views in which corners are found
SIGMAS_PER_SQUARE = 4.5
WIDEST_SIGMA_PX = 3.0  # wider windows feel the light's unevenness and the perspective


@dataclass(frozen=True)
class Board:
    """`columns` x `rows` may count squares or inner corners; the pictures decide."""

    columns: int = 8
    rows: int = 5
    square_mm: float = 12.0


@dataclass(frozen=True)
class BoardView:
    """One pose of the board, in one picture or in a light field."""

    name: str
    points_mm: Array
    """(N, 2) on the board."""
    corners: Array
    """(N, 2) in the central view."""
    sigma_px: float
    disparity: Array | None = None
    """(N, 2): measured along x and along y."""
    steps: Array | None = None
    """(K, 2) of the views that it was found in."""
    in_views: Array | None = None
    """(K, N, 2)."""
    in_hr: Array | None = None
    """(N, 2) hr sensor pixels; NaN where that arm does not see a corner."""


def rough_corners(image: Array, board: Board, thorough: bool = True) -> Array | None:
    """(rows, columns, 2): the inner corners in one picture (H, W), to within a pixel or so."""
    zoom = DETECTION_PX / max(image.shape) if thorough else 1
    method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    picture = cv2.resize(to_bytes(image), None, fx=zoom, fy=zoom, interpolation=method)
    # The larger grid goes first: the smaller would also be found inside it.
    for size in [(board.columns, board.rows), (board.columns - 1, board.rows - 1)]:
        found, corners = cv2.findChessboardCornersSB(picture, size, cv2.CALIB_CB_EXHAUSTIVE * thorough)
        if thorough and not found:
            flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_FAST_CHECK
            found, corners = cv2.findChessboardCorners(picture, size, flags=flags)
        if found:
            return np.asarray((corners.reshape(size[1], size[0], 2).astype(float) + 0.5) / zoom - 0.5)
    return None


def find_board(name: str, image: Array, board: Board) -> BoardView:
    """The board in one picture (H, W)."""
    grid = rough_corners(image, board)
    if grid is not None:
        square_px = min(np.linalg.norm(np.diff(grid, axis=axis), axis=-1).min() for axis in (0, 1))
        sigma_px = float(np.clip(square_px / SIGMAS_PER_SQUARE, 1.0, WIDEST_SIGMA_PX))
        unclipped = np.where(np.isnan(image), np.nanmax(image), image)
        corners = saddles(unclipped[None], grid.reshape(1, -1, 2), sigma_px)[0]
        points_mm = np.indices(grid.shape[1::-1]).T.reshape(-1, 2) * float(board.square_mm)
        usable = np.isfinite(corners).all(1)
        if usable.mean() > LEAST_FOUND:
            return BoardView(name, points_mm[usable], corners[usable], sigma_px)
    raise RigError(
        f"shows no {board.columns}x{board.rows} checkerboard. Keep the whole board and its white margin in "
        "the picture, tilt it less than 45 degrees, and check [board] in rig.toml."
    )


def find_board_in_views(images: GreenImages, board: Board) -> BoardView:
    """The board in views across the pupil. A corner moves linearly with the view, so a line through them sums it up."""
    found = find_board(images.name, images.view, board)
    steps = view_steps(3).reshape(-1, 2) * BASELINE_PUPILS * images.camera.pupil_steps
    views = images.green.through(*(Stop((u, v), softness=SOFTNESS_STEPS) for u, v in steps.tolist()))
    in_views = saddles(
        views[..., 0], np.broadcast_to(found.corners, (len(steps), *found.corners.shape)), found.sigma_px
    )
    usable = np.isfinite(in_views).all((0, 2))
    if usable.mean() < LEAST_FOUND:
        raise RigError("shows the board's corners too poorly. Hold it still, and nearer to the focus.")
    in_views = in_views[:, usable]
    corners, per_u, per_v = np.tensordot(np.linalg.pinv(np.c_[np.ones(len(steps)), steps]), in_views, 1)
    disparity = -np.c_[per_u[:, 0], per_v[:, 1]]
    return BoardView(images.name, found.points_mm[usable], corners, found.sigma_px, disparity, steps, in_views)


def corners_in_hr(hr: HrPicture, expected: Array, sigma_sensor_px: float) -> Array:
    """(N, 2) sensor pixels of the corners that lie near `expected`."""
    green = np.where(np.isnan(hr.green), np.nanmax(hr.green, initial=0), hr.green)
    return hr.sensor_from_picture(
        saddles(green[None], hr.picture_from_sensor(expected)[None], sigma_sensor_px / hr.shrink)[0]
    )


def saddles(images: Array, starts: Array, sigma_px: float) -> Array:
    """(K, N, 2): the saddle points near `starts` of images (K, H, W) under a Gaussian blur; NaN if none.

    A corner looks the same after half a turn, so any even blur, defocus too, leaves its saddle in place.
    """
    found = np.array(starts, float, order="C")
    in_bands(_climb, len(images), 16, np.ascontiguousarray(images, np.float32), float(sigma_px), found)
    found[np.linalg.norm(found - starts, axis=-1) > 1.5 * sigma_px] = np.nan
    return found


@kernel
def _climb(start: int, stop: int, images: Array, sigma: float, points: Array) -> None:
    """Newton's method, with the blur's derivatives summed over the pixels themselves: no interpolation."""
    reach = int(3.7 * sigma + 0.5)
    taps = np.empty((2, 3, 2 * reach + 1))
    for k in range(start, stop):
        for point in points[k]:
            for _ in range(12):
                left, top = int(point[0] + 0.5) - reach, int(point[1] + 0.5) - reach
                if min(left, top) < 0 or left + 2 * reach >= images.shape[2] or top + 2 * reach >= images.shape[1]:
                    point[:] = -1e6
                    break
                for n in range(2 * reach + 1):
                    for axis in range(2):
                        t = ((top if axis else left) + n - point[axis]) / sigma
                        bell = np.exp(-t * t / 2)
                        taps[axis, 0, n] = bell
                        taps[axis, 1, n] = t * bell
                        taps[axis, 2, n] = (t * t - 1) * bell
                level = images[k, top + reach, left + reach]  # the taps do not quite sum to zero
                gx = gy = xx = xy = yy = 0.0
                for j in range(2 * reach + 1):
                    flat = slope = curve = 0.0
                    for i in range(2 * reach + 1):
                        value = images[k, top + j, left + i] - level
                        flat += taps[0, 0, i] * value
                        slope += taps[0, 1, i] * value
                        curve += taps[0, 2, i] * value
                    gx, xx, xy = (gx + taps[1, 0, j] * slope, xx + taps[1, 0, j] * curve, xy + taps[1, 1, j] * slope)
                    gy, yy = gy + taps[1, 1, j] * flat, yy + taps[1, 2, j] * flat
                determinant = xx * yy - xy * xy
                if determinant > -1e-20:
                    point[:] = -1e6
                    break
                dx, dy = (xy * gy - yy * gx) / determinant, (xy * gx - xx * gy) / determinant
                point[0] += sigma * min(max(dx, -0.5), 0.5)
                point[1] += sigma * min(max(dy, -0.5), 0.5)
                if abs(dx) + abs(dy) < 1e-3:
                    break
