"""What a microlens makes of the objective's pupil, and so what each view really sees.

A micro-image is the round pupil, blurred by the microlens's diffraction and by the relay. Diffraction has long
tails. A view therefore averages a patch of the pupil, and holds ghosts from the neighbouring microlenses.
"""

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from lfrig.decode.support.arrays import Array

FAINTEST_HARMONIC = 1e-3
HIGHEST_ORDER = 10
GHOST_FREQUENCIES = 8  # along each axis; the ghosts of microlenses this far apart are taken together


@dataclass(frozen=True)
class MicroImage:
    """Lengths are in sensor pixels, which are also view steps."""

    pupil_radius_px: float
    first_zero_px: tuple[float, ...]
    """Of the diffraction pattern, in each colour channel: wavelength x the microlenses' f-number."""
    blur_px: float
    """Sigma of the Gaussian blur that the relay and the pixels add."""

    @property
    def green_first_zero_px(self) -> float:
        return self.first_zero_px[len(self.first_zero_px) // 2]

    def in_channel(self, channel: int) -> Self:
        return replace(self, first_zero_px=(self.first_zero_px[channel],))

    def pupil_transform(self, waves: Array) -> Array:
        """(...): the evenly lit pupil's Fourier transform at waves (..., 2), in cycles per pixel."""
        return disc_transform(self.pupil_radius_px, waves)

    def transfer(self, waves: Array, basis_px: Array) -> Array:
        """(...): the share of each wave's contrast that reaches the sensor in green, on that lattice (2, 2)."""
        relay = gaussian_transfer(self.blur_px**2, waves)
        return np.asarray(relay * _aperture_overlap(self.green_first_zero_px * waves, basis_px))

    def harmonics(self, waves: Array, basis_px: Array) -> Array:
        """(...): a white frame's Fourier coefficients about a micro-image's centre, over its mean."""
        return np.asarray(self.pupil_transform(waves) * self.transfer(waves, basis_px))


def disc_transform(radius: float, waves: Array) -> Array:
    """(...): the Fourier transform of a disc at waves (..., 2), 1 at zero."""
    from scipy.special import j1  # slow to load, and `rig status` does without it

    phase = np.maximum(2 * np.pi * radius * np.hypot(waves[..., 0], waves[..., 1]), 1e-9)
    return np.asarray(2 * j1(phase) / phase)


def gaussian_transfer(variance: float, waves: Array) -> Array:
    """(...): the share of each wave's (..., 2) contrast that a Gaussian blur leaves."""
    return np.asarray(np.exp(-2 * np.pi**2 * variance * (waves**2).sum(-1)))


def is_hexagonal(basis: Array) -> bool:
    """Whether a lattice's two steps, the columns of (2, 2), lie 60 degrees apart rather than 90."""
    a, b = basis.T
    return bool(abs(a @ b) > 0.25 * (a @ a))


def _aperture_overlap(shifts: Array, basis: Array) -> Array:
    """The share of a microlens's aperture that it still covers when moved by `shifts` (..., 2) pitches.

    That is a perfect lens's transfer function. The aperture is where two strips cross, or three for a hexagon.
    """
    a, b = basis.T
    across = np.array([a, b, b - a] if is_hexagonal(basis) else [a, b])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    widths = np.maximum(1 - np.abs(shifts @ across.T), 0)
    if len(across) == 2:
        return np.asarray(widths.prod(-1))
    narrow, middle, wide = np.moveaxis(np.sort(widths), -1, 0)
    corners_cut = np.maximum(narrow + middle - wide, 0) ** 2 / 4
    return np.asarray((narrow * middle - corners_cut) / 0.75)


@dataclass(frozen=True)
class ViewTable:
    places: Array
    """(V, U, 2) from `ViewOptics.places`."""
    quality: Array
    """(V, U) from `ViewOptics.own_shares`."""


@dataclass(frozen=True)
class ViewOptics:
    """The optics of a decoded light field, in its own axes. Its methods describe the green channel."""

    micro_image: MicroImage
    """Its blur includes the decoder's interpolation."""
    basis_steps: tuple[tuple[float, float], tuple[float, float]]
    """(2, 2): columns are the steps from one microlens to two of its neighbours."""

    def describe(self) -> dict[str, Any]:
        return asdict(self.micro_image) | {"basis_steps": self.basis_steps}

    @classmethod
    def from_description(cls, given: dict[str, Any]) -> Self:
        (a, b), (c, d) = given["basis_steps"]
        micro_image = MicroImage(given["pupil_radius_px"], tuple(given["first_zero_px"]), given["blur_px"])
        return cls(micro_image, ((a, b), (c, d)))

    @property
    def pitch_steps(self) -> float:
        return float(np.linalg.norm(self.basis_steps, axis=0).mean())

    def brightness(self, steps: Array) -> Array:
        """(N,): the white frame at view steps (N, 2), over its mean."""
        return np.asarray(self._light(steps, np.zeros(2), np.zeros((1, 2)))[0].real)

    def response(self, steps: Array, spatial: Array, angular: Array) -> Array:
        """(..., Q, N) complex: what the views at `steps` (N, 2) show of light fields that are waves.

        A wave has `spatial` (..., 2) cycles per view pixel, and each of `angular` (..., Q, 2) cycles per step across
        the pupil. A pinhole at step s would show exp(2 pi i angular . s).
        """
        return np.asarray(self._light(steps, spatial, angular) / self.brightness(steps))

    def point_response(self, steps: Array, spatial: Array, points: Array) -> Array:
        """(..., N, P) complex: what the views at `steps` (N, 2) show of waves that come through `points` (P, 2).

        A wave has `spatial` (..., 2) cycles per view pixel. The light is not divided by the white frame's.
        """
        harmonics = self._harmonics(spatial)
        in_views = harmonics.at(steps).mT * harmonics.passed[..., None, :]
        return np.asarray(in_views @ harmonics.at(-points))

    def places(self, steps: Array) -> Array:
        """(N, 2): the centre of the patch of pupil that each view sees, in steps. It stops short of the edge."""
        slight = 1e-4
        phases = np.angle(self.response(steps, np.zeros(2), slight * np.eye(2)))
        return np.asarray(phases.T / (2 * np.pi * slight))

    def own_shares(self, steps: Array) -> Array:
        """(N,): the share of each view's light that comes through its own microlens. The rest is ghosts."""
        # A filter's middle tap is the mean of its response over all the frequencies that the array can hold.
        cycles = (np.indices((GHOST_FREQUENCIES,) * 2).reshape(2, -1).T + 0.5) / GHOST_FREQUENCIES - 0.5
        spatial = cycles @ np.linalg.inv(self.basis_steps) * self.pitch_steps
        light = self._light(steps, spatial, np.zeros((1, 2)))[:, 0].real.mean(0)
        return np.asarray(np.clip(light / np.maximum(self.brightness(steps), FAINTEST_HARMONIC), 0, 1))

    def _light(self, steps: Array, spatial: Array, angular: Array) -> Array:
        harmonics = self._harmonics(spatial)
        in_pupil = self.micro_image.pupil_transform(harmonics.waves[..., None, :, :] - angular[..., None, :])
        return np.asarray((in_pupil * harmonics.passed[..., None, :]) @ harmonics.at(steps))

    def _harmonics(self, spatial: Array) -> _Harmonics:
        basis = np.array(self.basis_steps)
        orders = np.indices((2 * HIGHEST_ORDER + 1,) * 2).reshape(2, -1).T - HIGHEST_ORDER
        of_lattice = orders @ np.linalg.inv(basis)
        of_scene = spatial[..., None, :] / self.pitch_steps
        passed = self.micro_image.transfer(of_lattice + of_scene, basis)
        passed[passed <= FAINTEST_HARMONIC] = 0
        seen = passed.reshape(-1, len(orders)).any(0)
        return _Harmonics(of_lattice[seen], of_scene, passed[..., seen])


@dataclass(frozen=True)
class _Harmonics:
    """The lenslet frame is a sum over the lattice's harmonics, each moved by the scene's own frequency."""

    of_lattice: Array
    """(K, 2) cycles per sensor pixel."""
    of_scene: Array
    """(..., 1, 2)."""
    passed: Array
    """(..., K): the share of each that reaches the sensor."""

    @property
    def waves(self) -> Array:
        return np.asarray(self.of_lattice + self.of_scene)

    def at(self, places_px: Array) -> Array:
        """(..., K, N) complex: each wave at places (N, 2). As a product, it takes far fewer exponentials."""
        lattice, scene = (np.exp(2j * np.pi * waves @ places_px.T) for waves in (self.of_lattice, self.of_scene))
        return np.asarray(lattice * scene)


@lru_cache(8)
def view_table(optics: ViewOptics, views: int, stride: int = 1) -> ViewTable:
    """For views x views, `stride` steps apart."""
    steps = (np.indices((views, views)).T.reshape(-1, 2) - (views - 1) / 2) * stride
    return ViewTable(optics.places(steps).reshape(views, views, 2), optics.own_shares(steps).reshape(views, views))
