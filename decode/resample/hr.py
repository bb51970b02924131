"""From the hr arm's frame to a picture in the views' frame, in one anti-aliased resampling."""

import numpy as np

from lfrig.decode.lightfield import INVALID, HrImage
from lfrig.decode.optics.hr_camera import HrSampling, on_sensor
from lfrig.decode.resample.develop import ONE, SATURATED_SUM, SIGNAL_SUM, SUMS, WHITE_SUM, WORK_ROWS, ZERO, develop
from lfrig.decode.sensor.frame import Frame, KernelFrame
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.kernels import in_bands, inlined, kernel

RUN = 64  # columns over which the curve moves by about a row


def resample_hr(frame: Frame, sampling: HrSampling) -> HrImage:
    """The picture, filtered for the spacing of its pixels.

    `frame` comes from `Response.signal`. Each Bayer plane is filtered about its own sites, so there is no
    demosaicing step.
    """
    points = sampling.points
    colour = np.ascontiguousarray(sampling.camera.colour, np.float32)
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
    frame: KernelFrame,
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
        work[:SUMS] = 0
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
            for source, into in ((line, work[SIGNAL_SUM + channels[p]]), (full, work[SATURATED_SUM + channels[p]])):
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
            work[WHITE_SUM + channels[p]] += flat[p, row]
        develop(work, count, ZERO, matrix, out[row], flags[row])
