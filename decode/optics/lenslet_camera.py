"""All that a white frame tells of a lenslet camera."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lfrig.decode.optics.geometry import Lattice, ViewGrid, apply_affine, fit_affine, view_steps
from lfrig.decode.optics.harmonics import Harmonics, Tiles
from lfrig.decode.optics.microlens import MicroImage, ViewOptics, view_table
from lfrig.decode.optics.moved_white import MovableWhite
from lfrig.decode.sensor.frame import Frame, Response
from lfrig.decode.support.arrays import Array

DIMMEST_VIEW = 0.4  # of the central view; the pupil's blurred edge lies near one half
POOREST_VIEW = 0.8  # of the central view's quality; past it the ghosts pull a view back toward the centre
INTERPOLATION_VARIANCE_SAMPLES2 = 1 / 6  # the blur of bilinear weights


@dataclass(frozen=True)
class LensletCamera:
    """All that it takes to decode one lenslet camera's frames."""

    response: Response
    lattice: Lattice
    grid: ViewGrid
    colour: Array
    """(C_out, C) output colour from white-balanced camera colour."""
    micro_image: MicroImage | None = None
    """None where the optics were not measured; the views are then taken as pinholes."""

    @property
    def white(self) -> Frame:
        return Frame(self.response.white, self.response.pattern)

    @cached_property
    def movable_white(self) -> MovableWhite:
        return MovableWhite.of(self.white, self.lattice, self.response.hot)

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles.on(self.lattice.sensor_from_index, self.lattice.lit, self.white)

    @cached_property
    def white_harmonics(self) -> Harmonics:
        return self.tiles.measure(self.white)

    @cached_property
    def optics(self) -> ViewOptics | None:
        if self.micro_image is None:
            return None
        variance_px2 = self.micro_image.blur_px**2 + INTERPOLATION_VARIANCE_SAMPLES2 * self.white.step**2
        (a, b), (c, d) = np.linalg.solve(self.sensor_from_step, self.lattice.basis_px).tolist()
        return ViewOptics(replace(self.micro_image, blur_px=float(np.sqrt(variance_px2))), ((a, b), (c, d)))

    @property
    def green_from_output(self) -> Array:
        """(C_out,): the mix of the output colours that is the camera's own green."""
        linear = self.colour[:, :3]
        if self.colour.shape[1] > 3:  # near grey, the root of two channels' product is their mean
            linear = linear + self.colour[:, 3:] @ (np.eye(3) + np.roll(np.eye(3), 1, 1)) / 2
        return np.asarray(np.linalg.pinv(linear)[linear.shape[1] // 2])

    @cached_property
    def sensor_from_step(self) -> Array:
        """(2, 2): one view step is one sensor pixel along the view's own axes, so angle turns with space."""
        axes = self.lattice.basis_px @ self.grid.index_from_view[:2, :2]
        return np.asarray(axes / np.linalg.norm(axes, axis=0))

    def sensor_points(self, view_points: Array) -> Array:
        return self.lattice.sensor_from_index(apply_affine(self.grid.index_from_view, view_points))

    @cached_property
    def sensor_from_view(self) -> Array:
        """(3, 3): the affine part of `sensor_points`."""
        pixels = self.grid.pixels()[::3, ::3]
        return fit_affine(pixels, self.sensor_points(pixels))

    def white_at(self, steps: Array) -> Array:
        """(...): the white frame's typical brightness at view steps (..., 2)."""
        centres = self.lattice.sensor_from_index(self.lattice.lit[:: len(self.lattice.lit) // 150 + 1])
        points = (steps @ self.sensor_from_step.T)[..., None, :] + centres
        return np.asarray(np.median(self.white.sample(points), -1))

    @cached_property
    def centre_white(self) -> float:
        return float(self.white_at(np.zeros(2)))

    def valid_views(self, views: int, stride: int = 1) -> Array:
        """(V, U) bool: whether each view is well lit, inside its own micro-image, and not mostly ghosts."""
        steps = view_steps(views, stride)
        valid = self.white_at(steps) >= DIMMEST_VIEW * self.centre_white
        valid &= self.lattice.within_cell(steps @ self.sensor_from_step.T)
        if self.optics:
            quality = view_table(self.optics, views, stride).quality
            valid &= quality >= POOREST_VIEW * quality[views // 2, views // 2]
        return np.asarray(valid)

    @cached_property
    def pupil_steps(self) -> float:
        """The pupil's diameter. Without the optics, it is taken from a micro-image's light over its plateau."""
        if self.micro_image:
            return 2 * self.micro_image.pupil_radius_px
        spacing = self.lattice.pitch_px / 32
        steps = view_steps(40) * spacing
        inside = steps[self.lattice.within_cell(steps @ self.sensor_from_step.T)]
        return float(2 * spacing * np.sqrt(self.white_at(inside).sum() / self.centre_white / np.pi))

    @cached_property
    def centres(self) -> Array:
        """(L, 2): the sensor pixels of the lenslets that the views use."""
        return self.lattice.sensor_from_index(self.sources[0])

    def blended(self, samples: Array) -> Array:
        """(L, C) at the lenslets -> (H, W, C)."""
        _, which, weights = self.sources
        return np.asarray((weights[..., None, :] @ samples[which])[..., 0, :])

    @cached_property
    def sources(self) -> tuple[Array, Array, Array]:
        """Lenslet indices (L, 2), and for each view pixel the lenslets (H, W, K) that it blends, with weights.

        K is 1 on a square lattice. On a hexagonal one it is 3: the corners of the triangle round the pixel.
        """
        index = apply_affine(self.grid.index_from_view, self.grid.pixels())
        if self.lattice.kind == "square":
            order = np.arange(index.size // 2).reshape(*index.shape[:2], 1)
            return index.reshape(-1, 2), order, np.ones(order.shape, np.float32)
        cell = np.floor(index)
        i, j = np.moveaxis(index - cell, -1, 0)
        far = i + j > 1
        corners = np.stack([cell + far[..., None], cell + np.array([1, 0]), cell + np.array([0, 1])], 2)
        weights = np.stack([np.abs(1 - i - j), np.where(far, 1 - j, i), np.where(far, 1 - i, j)], -1)
        used, which = np.unique(corners.reshape(-1, 2), axis=0, return_inverse=True)
        return used, which.reshape(weights.shape), weights.astype(np.float32)
