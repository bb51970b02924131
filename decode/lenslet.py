"""From a lenslet frame to views, in one resampling.

Each sample is sum(k * frame) / sum(k * white) over the nearest pixels of its colour, k being bilinear
weights. That divides by the white frame before demosaicing, trusts each pixel as far as it is lit, and
takes nothing from a neighbouring micro-image (David, Le Pendu and Guillemot 2017).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfrig.decode.arrays import Array
from lfrig.decode.errors import RigError
from lfrig.decode.frame import Frame, Response
from lfrig.decode.geometry import Lattice, ViewGrid, apply_affine, fit_affine
from lfrig.decode.kernels import in_bands
from lfrig.decode.lenslet_kernel import LANES, sample_lenslets
from lfrig.decode.lightfield import LightField, view_steps

DIMMEST_SAMPLE = 0.04  # of the white frame's centres; under it a sample is all noise and stray light
DIMMEST_VIEW = 0.4  # of the central view; the pupil's blurred edge lies near one half


@dataclass(frozen=True)
class LensletCamera:
    """All that it takes to decode one lenslet camera's frames."""

    response: Response
    lattice: Lattice
    grid: ViewGrid
    colour: Array
    """(C_out, C) output colour from white-balanced camera colour."""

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
        white = Frame(self.response.white, self.response.pattern)
        centres = self.lattice.sensor_from_index(self.lattice.lit[:: len(self.lattice.lit) // 150 + 1])
        points = (steps @ self.sensor_from_step.T)[..., None, :] + centres
        return np.asarray(np.median(white.sample(points), -1))

    @cached_property
    def centre_white(self) -> float:
        return float(self.white_at(np.zeros(2)))

    def valid_views(self, steps: Array) -> Array:
        """(...) bool: whether each view is well lit, and nearer its own centre than the next one."""
        lit = self.white_at(steps) >= DIMMEST_VIEW * self.centre_white
        return np.asarray(lit & self.lattice.within_cell(steps @ self.sensor_from_step.T))

    @cached_property
    def pupil_steps(self) -> float:
        """The pupil's diameter, from a micro-image's light over its plateau. That holds where they overlap too."""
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


def decode_views(frame: Frame, camera: LensletCamera, views: int | None = None, stride: int = 1) -> LightField:
    """views x views, `stride` sensor pixels apart; by default as many as fit the pitch."""
    views = views or camera.lattice.max_views
    require_views(camera.lattice, views, stride)
    response = camera.response
    response.require_match(frame)
    steps = view_steps(views, stride)
    centres = camera.centres
    # The kernel works along the sensor's own axes; the view's mirroring and quarter turns only reorder views.
    (xu, xv), (yu, yv) = np.abs(camera.sensor_from_step)
    turn = np.sign(camera.sensor_from_step) * (np.eye(2) if xu + yv >= xv + yu else 1 - np.eye(2))
    places = (steps @ turn / stride + views // 2).astype(int)

    samples = np.empty((views * views, len(centres), len(camera.colour)), np.float32)
    flags = np.empty(samples.shape[:2], np.uint8)
    in_bands(
        sample_lenslets,
        len(centres),
        8 * LANES,
        frame.for_kernel(),
        (
            response.white,
            response.dark_offset,
            np.float32(DIMMEST_SAMPLE * camera.centre_white * frame.planes_per_channel),
        ),
        centres,
        (steps[0, :, 0].copy(), camera.sensor_from_step @ turn.T, places @ [1, views]),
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
    }
    return LightField(samples.reshape(*shape, -1), camera.valid_views(steps), flags.reshape(shape), stride, geometry)
