"""Where things are. Points are (x, y), and the origin is the centre of the top-left pixel."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.polynomial.legendre import legvander

from lfrig.decode.optics.move import Move
from lfrig.decode.support.arrays import Array


def pixel_centres(width: int, height: int, scale: int = 1) -> Array:
    """(sH, sW, 2): the view coordinates of each pixel of an image that covers the view at `scale`."""
    x, y = ((np.arange(n * scale) + 0.5) / scale - 0.5 for n in (width, height))
    return np.stack(np.meshgrid(x, y), -1)


def apply_affine(matrix: Array, points: Array) -> Array:
    """(2, 3) or (3, 3) on (..., 2)."""
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def fit_affine(source: Array, target: Array) -> Array:
    """(3, 3) target_from_source, by least squares on (..., 2) points."""
    source, target = source.reshape(-1, 2), target.reshape(-1, 2)
    rows = np.linalg.lstsq(np.c_[source, np.ones(len(source))], target)[0].T
    return np.vstack([rows, [0, 0, 1]])


def as_complex(points: Array) -> Array:
    """(..., 2) -> (...) x + iy. A turn and scale is then one multiplication."""
    return np.asarray(points[..., 0] + 1j * points[..., 1])


def as_points(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], -1)


def moved_from_still(move: Move) -> Array:
    """(3, 3)."""
    middle = (np.array(move.size) - 1) / 2
    spin = np.array([[move.spin.real, -move.spin.imag], [move.spin.imag, move.spin.real]])
    matrix = np.eye(3)
    matrix[:2] += np.c_[spin, move.shift_px - spin @ middle]
    return matrix


@dataclass(frozen=True)
class SmoothMap:
    """A polynomial map of the plane: the sum of coefficients[i, j] * P_i(x) * P_j(y), P being Legendre's."""

    unit_from_source: Array
    """(3, 3): brings the fitted region to about [-1, 1]."""
    coefficients: Array
    """(degree + 1, degree + 1, 2)."""

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1

    def __call__(self, points: Array) -> Array:
        unit = apply_affine(self.unit_from_source, points).reshape(-1, 2)
        along_x, along_y = legvander(unit[:, 0], self.degree), legvander(unit[:, 1], self.degree)
        mapped = [((along_x @ self.coefficients[..., k]) * along_y).sum(1) for k in (0, 1)]
        return np.stack(mapped, -1).reshape(points.shape)

    def after(self, source_from_new: Array) -> SmoothMap:
        """The same map, taking other coordinates."""
        return replace(self, unit_from_source=self.unit_from_source @ source_from_new)


@dataclass(frozen=True)
class Lattice:
    """The centres of the micro-images. Whole indices (i, j) are microlenses."""

    kind: Literal["square", "hexagonal"]
    sensor_from_index: SmoothMap
    basis_px: Array
    """(2, 2): columns are the mean steps along i and j, 90 or 60 degrees apart."""
    lit: Array
    """(N, 2) indices of the micro-images that are lit and whole."""
    residual_px: float
    """RMS distance between the map and centres measured on parts of the frame that it was not fitted to."""
    errors: Array
    """(M, 4): those places (x, y) and their errors (dx, dy)."""

    def describe(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("kind", "pitch_px", "rotation_deg", "residual_px")}
        return figures | {"lenslets": len(self.lit)}

    @property
    def neighbours_px(self) -> Array:
        """(K, 2): the steps to the nearest micro-images, one of each opposite pair."""
        a, b = self.basis_px.T
        return np.array([a, b] if self.kind == "square" else [a, b, b - a])

    @property
    def pitch_px(self) -> float:
        return float(np.linalg.norm(self.neighbours_px, axis=1).mean())

    @property
    def rotation_deg(self) -> float:
        """The turn of the rows from the sensor's x axis toward its y axis (clockwise on screen)."""
        x, y = self.neighbours_px.T
        return float(np.mean(np.degrees(np.arctan2(y, x)) - np.arange(len(x)) * 180 / len(x)))

    def index_near(self, point: Array) -> Array:
        """(2,): the index at a sensor point (2,), leaving out the relay's distortion."""
        return np.asarray(np.linalg.solve(self.basis_px, point - self.sensor_from_index(np.zeros(2))))

    def within_cell(self, offsets_px: Array) -> Array:
        """(...) bool: whether each offset (..., 2) from a centre is nearer to it than to any other."""
        return np.asarray(np.abs(offsets_px @ self.walls.T).max(-1) <= 0.5)

    @property
    def walls(self) -> Array:
        """(K, 2): an offset times each gives its reach toward that neighbour, 1 being all the way."""
        return np.asarray(self.neighbours_px / (self.neighbours_px**2).sum(1, keepdims=True))

    @property
    def centres(self) -> Array:
        """(N, 2) in sensor pixels."""
        return self.sensor_from_index(self.lit)

    @property
    def max_views(self) -> int:
        """The largest odd view count that fits the pitch."""
        return (int(self.pitch_px + 0.01) - 1) // 2 * 2 + 1


@dataclass(frozen=True)
class ViewGrid:
    """The pixels of a view on the lattice. It holds the crop and the orientation of space and angle alike."""

    index_from_view: Array
    """(3, 3)."""
    width: int
    height: int

    def pixels(self, scale: int = 1) -> Array:
        return pixel_centres(self.width, self.height, scale)

    def cropped(self, x: int, y: int, width: int, height: int) -> ViewGrid:
        return ViewGrid(self.index_from_view @ np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]), width, height)

    def turned(self, old_from_new: Array) -> ViewGrid:
        """The same pixels under one of the eight mirrorings and quarter turns, given as (2, 2)."""
        size = np.array([self.width, self.height])
        new_size = np.abs(old_from_new).T @ size
        move = np.eye(3)
        move[:2] = np.c_[old_from_new, (size - 1) / 2 - old_from_new @ (new_size - 1) / 2]
        return ViewGrid(self.index_from_view @ move, int(new_size[0]), int(new_size[1]))

    def view_from(self, other: ViewGrid) -> Array:
        """(3, 3): this grid's coordinates from those of another on the same lattice."""
        return np.asarray(np.linalg.solve(self.index_from_view, other.index_from_view))


def view_steps(views: int, stride: int = 1) -> Array:
    """(N, N, 2): each view's (u, v) from the centre, in view steps."""
    steps = (np.arange(views) - (views - 1) / 2) * stride
    return np.stack(np.meshgrid(steps, steps), -1)
