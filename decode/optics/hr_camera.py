"""The hr arm's camera, and where the view lies on its sensor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from lfrig.decode.optics.geometry import ViewGrid, fit_affine, moved_from_still, pixel_centres
from lfrig.decode.optics.move import Move
from lfrig.decode.sensor.frame import Response
from lfrig.decode.support.arrays import Array

DIMMEST_FLAT = 1e-3  # keeps unlit corners finite


@dataclass(frozen=True)
class HrCamera:
    response: Response
    colour: Array
    """(C_out, C) output colour from white-balanced camera colour."""


def flat_at(response: Response, points: Array) -> Array:
    """(P, H, W): the smoothed white frame at sensor points (H, W, 2)."""
    shrink = np.array(response.white.shape[:0:-1]) / response.size
    where = ((points + 0.5) * shrink - 0.5).astype(np.float32)
    flats = [cv2.remap(w, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for w in response.white]
    return np.asarray(np.maximum(np.stack(flats), DIMMEST_FLAT))


@dataclass(frozen=True)
class HrFootprint:
    """Where the view lies on the hr sensor."""

    corners: Array
    """(H + 1, W + 1, 2): the sensor pixels at the corners of the view's pixels."""
    sensor_from_view: Array
    """(3, 3): the affine part."""

    @classmethod
    def of(cls, hr_from_view: Callable[[Array], Array], grid: ViewGrid) -> Self:
        in_view = pixel_centres(grid.width + 1, grid.height + 1) - 0.5
        corners = hr_from_view(in_view)
        return cls(corners, fit_affine(in_view[::3, ::3], corners[::3, ::3]))

    @property
    def size(self) -> tuple[int, int]:
        """The view's width and height."""
        return self.corners.shape[1] - 1, self.corners.shape[0] - 1

    @property
    def px_per_view_px(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.sensor_from_view))))

    def __call__(self, points: Array) -> Array:
        """(N, 2) sensor pixels of points (N, 2) inside the view."""
        from scipy.ndimage import map_coordinates  # slow to load, and building pairs does without it

        rows_and_columns = points.T[::-1] + 0.5
        return np.stack([map_coordinates(self.corners[..., k], rows_and_columns, order=1) for k in (0, 1)], -1)

    def sensor_move(self, move: Move) -> Array:
        """(3, 3): a move that is given in view pixels, as it is on the sensor."""
        return np.asarray(self.sensor_from_view @ moved_from_still(move) @ np.linalg.inv(self.sensor_from_view))

    def after(self, move: Move) -> Self:
        matrix = self.sensor_move(move)
        corners = cv2.transform(self.corners, matrix[:2])
        return replace(self, corners=corners, sensor_from_view=matrix @ self.sensor_from_view)

    def share_on(self, sensor_size: tuple[int, int]) -> float:
        return float(on_sensor(self.corners, sensor_size).mean())


def on_sensor(points: Array, size: tuple[int, int]) -> Array:
    """(H, W) bool for sensor points (H, W, 2)."""
    return np.asarray(cv2.inRange(points, (0, 0), (size[0] - 1, size[1] - 1)) > 0)


@dataclass(frozen=True)
class HrSampling:
    """An output image's pixels on the sensor, in rows that run along the sensor's own."""

    points: Array
    flat: Array
    camera: HrCamera
    transposed: bool

    @classmethod
    def at(cls, points: Array, camera: HrCamera) -> HrSampling:
        """`points` is (H, W, 2) sensor pixels."""
        x, y = np.abs(points[0, -1] - points[0, 0])
        points = np.ascontiguousarray(points.swapaxes(0, 1) if y > x else points, np.float32)
        return cls(points, flat_at(camera.response, points), camera, bool(y > x))

    def after(self, sensor_move: Array) -> Self:
        """The picture moves on the sensor; its dust and the flat field do not."""
        points = cv2.transform(self.points, sensor_move[:2])
        return replace(self, points=points, flat=flat_at(self.camera.response, points))
