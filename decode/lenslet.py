"""From a lenslet frame to views, in one resampling.

Each sample is sum(k * frame) / sum(k * white) over the nearest pixels of its colour, k being bilinear
weights. That divides by the white frame before demosaicing, trusts each pixel as far as it is lit, and
takes nothing from a neighbouring micro-image (David, Le Pendu and Guillemot 2017).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lfrig.decode.arrays import Array
from lfrig.decode.errors import RigError
from lfrig.decode.frame import Frame, Response
from lfrig.decode.geometry import Lattice, ViewGrid, apply_affine, fit_affine, moved_from_still
from lfrig.decode.harmonics import Harmonics, Tiles
from lfrig.decode.kernels import in_bands
from lfrig.decode.lenslet_kernel import LANES, sample_lenslets
from lfrig.decode.lightfield import LightField, view_steps
from lfrig.decode.microlens import MicroImage, ViewOptics, view_table
from lfrig.decode.move import Move
from lfrig.decode.moved_white import MovableWhite

DIMMEST_SAMPLE = 0.04  # of the white frame's centres; under it a sample is all noise and stray light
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


def require_views(lattice: Lattice, views: int, stride: int = 1) -> None:
    if views < 1 or views % 2 == 0 or (views - 1) * stride >= lattice.max_views:
        raise RigError(
            f"cannot decode {views}x{views} views at a pitch of {lattice.pitch_px:.2f} px. "
            f"Ask for an odd number up to {lattice.max_views}."
        )


def decode_views(
    frame: Frame, camera: LensletCamera, views: int | None = None, stride: int = 1, move: Move | None = None
) -> LightField:
    """views x views, `stride` sensor pixels apart; by default as many as fit the pitch.

    `move` is how far the array has moved on the sensor since the white frame.
    """
    views = views or camera.lattice.max_views
    require_views(camera.lattice, views, stride)
    response = camera.response
    response.require_match(frame)
    steps = view_steps(views, stride)
    centres, white, sensor_from_step = camera.centres, response.white, camera.sensor_from_step
    if move and move.rms_px:
        centres = apply_affine(moved_from_still(move), centres)
        white = camera.movable_white.after(move)
        sensor_from_step = moved_from_still(move)[:2, :2] @ sensor_from_step
    # The kernel works along the sensor's own axes; the view's mirroring and quarter turns only reorder views.
    (xu, xv), (yu, yv) = np.abs(sensor_from_step)
    turn = np.sign(sensor_from_step) * (np.eye(2) if xu + yv >= xv + yu else 1 - np.eye(2))
    places = (steps @ turn / stride + views // 2).astype(int)

    samples = np.empty((views * views, len(centres), len(camera.colour)), np.float32)
    flags = np.empty(samples.shape[:2], np.uint8)
    in_bands(
        sample_lenslets,
        len(centres),
        8 * LANES,
        frame.for_kernel(),
        (
            white,
            response.dark_offset,
            np.float32(DIMMEST_SAMPLE * camera.centre_white * frame.planes_per_channel),
        ),
        centres,
        (steps[0, :, 0].copy(), sensor_from_step @ turn.T, places @ [1, views]),
        camera.lattice.walls,
        np.ascontiguousarray(camera.colour, np.float32),
        samples.reshape(len(samples), -1),
        flags,
    )
    if camera.lattice.kind == "hexagonal":
        samples = np.stack([camera.blended(view) for view in samples])
        flags = np.bitwise_or.reduce(flags[:, camera.sources[1]], -1)

    shape = (views, views, camera.grid.height, camera.grid.width)
    geometry = {
        "lattice": camera.lattice.kind,
        "pitch_px": camera.lattice.pitch_px,
        "rotation_deg": camera.lattice.rotation_deg,
        "pupil_steps": camera.pupil_steps,
        "optics": camera.optics and camera.optics.describe(),
    }
    valid = camera.valid_views(views, stride)
    return LightField(samples.reshape(*shape, -1), valid, flags.reshape(shape), stride, geometry)
