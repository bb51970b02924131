"""From the hr arm's frame to a picture in the views' frame, in one anti-aliased resampling."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from lfrig.decode.arrays import Array
from lfrig.decode.develop import ONE, SATURATED, SIGNAL, TERMS, WHITE, WORK_ROWS, ZERO, develop
from lfrig.decode.frame import Frame, Response
from lfrig.decode.geometry import ViewGrid, fit_affine, moved_from_still, pixel_centres
from lfrig.decode.kernels import in_bands, inlined, kernel
from lfrig.decode.lightfield import INVALID, HrImage
from lfrig.decode.move import Move

DIMMEST_FLAT = 1e-3  # keeps unlit corners finite
RUN = 64  # columns over which the curve moves by about a row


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
    def at(cls, points: Array, camera: HrCamera) -> "HrSampling":
        """`points` is (H, W, 2) sensor pixels."""
        x, y = np.abs(points[0, -1] - points[0, 0])
        points = np.ascontiguousarray(points.swapaxes(0, 1) if y > x else points, np.float32)
        return cls(points, flat_at(camera.response, points), camera, bool(y > x))

    def after(self, sensor_move: Array) -> Self:
        """The picture moves on the sensor; its dust and the flat field do not."""
        points = cv2.transform(self.points, sensor_move[:2])
        return replace(self, points=points, flat=flat_at(self.camera.response, points))


def resample_hr(frame: Frame, sampling: HrSampling) -> HrImage:
    """The picture, filtered for the spacing of its pixels.

    `frame` comes from `Response.signal`. Each Bayer plane is filtered about its own sites, so there is no
    demosaicing step.
    """
    points, colour = sampling.points, np.ascontiguousarray(sampling.camera.colour, np.float32)
    along_row, down_column = points[0, -1] - points[0, 0], points[-1, 0] - points[0, 0]
    spacing_px = np.array(
        [abs(along_row[0]) / (points.shape[1] - 1), np.linalg.norm(down_column) / (len(points) - 1)], float
    )
    stretch = tuple(np.maximum(spacing_px / frame.step, 1))
    pixels = np.empty((*points.shape[:2], len(colour)), np.float32)
    flags = np.empty(points.shape[:2], np.uint8)
    in_bands(
        _sample_rows,
        len(points),
        32,
        frame.for_kernel(),
        sampling.flat,
        points,
        stretch,
        colour,
        pixels.reshape(len(pixels), -1),
        flags,
    )
    flags[~on_sensor(points, frame.size)] = INVALID
    if sampling.transposed:
        return HrImage(np.ascontiguousarray(pixels.swapaxes(0, 1)), np.ascontiguousarray(flags.T))
    return HrImage(pixels, flags)


@inlined
def _cubic(distance: np.float32) -> np.float32:
    """Keys' kernel with a = -1/2, as in MATLAB's imresize."""
    t = abs(distance) if abs(distance) < np.float32(2) else np.float32(2)
    inner = (np.float32(1.5) * t - np.float32(2.5)) * t * t + ONE
    outer = ((np.float32(2.5) - np.float32(0.5) * t) * t - np.float32(4)) * t + np.float32(2)
    return inner if t < ONE else outer


@kernel
def _sample_rows(
    start: int,
    stop: int,
    frame: tuple[Array, Array, Array, int, float],
    flat: Array,
    points: Array,
    stretch: tuple[float, float],
    matrix: Array,
    out: Array,
    flags: Array,
) -> None:
    """An output row is a gently sloping curve on the sensor. Filter each column onto it, then along it."""
    planes, origins, channels, step, clip_level = frame
    _, height, width = planes.shape
    count = points.shape[1]
    work = np.zeros((WORK_ROWS, count), np.float32)
    curve, line, full, total = np.zeros((4, width), np.float32)
    place, value, weight, weights = np.zeros((4, count), np.float32)
    first = np.zeros(count, np.int32)
    per_x, per_y = np.float32(1 / stretch[0]), np.float32(1 / stretch[1])
    for row in range(start, stop):
        work[:TERMS] = 0
        order = 1 if points[row, -1, 0] > points[row, 0, 0] else -1
        xs, ys = points[row, ::order, 0] / step, points[row, ::order, 1] / step
        at_columns = np.interp(np.arange(width) + (step - 1) / step / 2, xs, ys)
        slope = (ys[-1] - ys[0]) / (xs[-1] - xs[0])
        for p in range(len(planes)):
            shift = (slope * (origins[p, 0] - (step - 1) / 2) - origins[p, 1]) / step
            for x in range(width):
                curve[x] = min(max(at_columns[x] + shift, 0.0), height - 1.0)
                line[x] = full[x] = total[x] = 0
            for left in range(0, width, RUN):
                ys_here, line_here = curve[left : left + RUN], line[left : left + RUN]
                full_here, total_here = full[left : left + RUN], total[left : left + RUN]
                low, high = min(ys_here[0], ys_here[-1]), max(ys_here[0], ys_here[-1])
                for y in range(max(int(low - 2 * stretch[1]) + 1, 0), min(int(high + 2 * stretch[1]) + 1, height)):
                    pixels = planes[p, y, left : left + RUN]
                    for x in range(len(pixels)):
                        k = _cubic((np.float32(y) - ys_here[x]) * per_y)
                        line_here[x] += k * pixels[x]
                        full_here[x] += k if pixels[x] >= clip_level else ZERO
                        total_here[x] += k
            saturated = ZERO
            for x in range(width):
                line[x] /= total[x]
                full[x] /= total[x]
                saturated += abs(full[x])

            for n in range(count):
                x_plane = (points[row, n, 0] - origins[p, 0]) / step
                first[n] = int(np.floor(x_plane - 2 * stretch[0])) + 1
                place[n] = first[n] - x_plane
            for source, into in ((line, work[SIGNAL + channels[p]]), (full, work[SATURATED + channels[p]])):
                value[:] = weights[:] = 0
                for tap in range(int(4 * stretch[0]) + 1):
                    for n in range(count):
                        weight[n] = _cubic((place[n] + np.float32(tap)) * per_x)
                        weights[n] += weight[n]
                    for n in range(count):
                        value[n] += weight[n] * source[np.uint32(min(max(first[n] + tap, 0), width - 1))]
                for n in range(count):
                    into[n] += value[n] / weights[n]
                if saturated == 0:
                    break
            work[WHITE + channels[p]] += flat[p, row]
        develop(work, count, ZERO, matrix, out[row], flags[row])
