"""What both arms of a rig see of a scene. Restoring, checking the result and training all use this one model."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.polynomial.legendre import leggauss
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.depth.synthetic_aperture import Pupil, view_weights
from lfrig.decode.optics.microlens import MicroImage, ViewOptics, gaussian_transfer, is_hexagonal
from lfrig.decode.optics.stop import Stop
from lfrig.decode.provenance import HrArm, Lenslets
from lfrig.decode.support.arrays import Array

AIRY_SIGMA = 0.42  # of the nearest Gaussian, in wavelengths x f-number
GHOST_REACH_PX = 3  # the light of microlenses farther off is counted with that of these
POINTS_PER_RING = 6  # in the innermost; each further ring has as many more
HEXAGONAL_BLEND_PX2 = 0.115  # the variance of interpolating from a hexagonal array to square pixels
WHOLE_PUPIL = 0.95  # of its width

# The paper's rig, for pairs that carry no optics.
NOMINAL_FIRST_ZERO_PITCHES = 0.272
NOMINAL_BLUR_PX = 1.1


@dataclass(frozen=True)
class RigOptics:
    pupil: Pupil
    """The views that there are."""
    hr: Stop
    """Its blur is that beyond the lf arm's."""

    @property
    def views(self) -> ViewOptics:
        assert self.pupil.optics
        return self.pupil.optics

    @property
    def pupil_steps(self) -> float:
        return 2 * self.views.micro_image.pupil_radius_px

    @property
    def hexagonal(self) -> bool:
        return is_hexagonal(np.array(self.views.basis_steps))

    @property
    def hr_sees_whole_pupil(self) -> bool:
        return self.hr.diameter > WHOLE_PUPIL * self.pupil_steps

    @property
    def airy_px2(self) -> float:
        """The variance of the objective's diffraction. Its f-number is the microlenses', over the pupil's fill."""
        return (AIRY_SIGMA * self.views.micro_image.green_first_zero_px / self.pupil_steps) ** 2

    def microlens_transfer(self, cycles: Array) -> Array:
        """The share of a wave's contrast that a microlens keeps along one axis, at `cycles` per view pixel."""
        return np.asarray(np.sinc(cycles) * gaussian_transfer(self.airy_px2, cycles[..., None]))

    def view_transfer(self, cycles: Array) -> Array:
        """The same for a view's pixel, on average over where it lies among the microlenses."""
        blending = gaussian_transfer(HEXAGONAL_BLEND_PX2 * self.hexagonal, cycles[..., None])
        return np.asarray(self.microlens_transfer(cycles) * blending)

    def hr_transfer(self, cycles: Array, scale: int) -> Array:
        """The same for a pixel of the HR image at that scale, in focus."""
        variance = max(self.airy_px2 + self.hr.blur_px2, 0)
        return np.asarray(_keys_transfer(cycles / scale) * gaussian_transfer(variance, cycles[..., None]))

    def hr_noise(self, scale: int) -> float:
        """Of an HR pixel, over that of a view's sample: it averages many of its sensor's pixels."""
        return scale / self.views.pitch_steps


def hr_stop(arm: HrArm) -> Stop:
    u, v = arm.hr_centre_steps
    return Stop((u, v), arm.hr_aperture_steps, focus_disparity=arm.hr_focus_disparity, blur_px2=arm.hr_blur_px2)


def nominal_optics(lenslets: Lenslets) -> ViewOptics:
    pitch = lenslets.pitch_px
    micro_image = MicroImage(lenslets.pupil_steps / 2, (NOMINAL_FIRST_ZERO_PITCHES * pitch,), NOMINAL_BLUR_PX)
    return ViewOptics(micro_image, array_basis(pitch, lenslets.lattice == "hexagonal"))


def array_basis(pitch_steps: float, hexagonal: bool) -> tuple[tuple[float, float], tuple[float, float]]:
    if hexagonal:
        return (pitch_steps, pitch_steps / 2), (0.0, pitch_steps * 0.75**0.5)
    return (pitch_steps, 0.0), (0.0, pitch_steps)


def _keys_transfer(cycles: Array) -> Array:
    """Of Keys' cubic kernel, by which the decoder reduces the hr frame (Park and Schowengerdt 1983)."""
    return np.asarray(np.sinc(cycles) ** 3 * (3 * np.sinc(cycles) - 2 * np.cos(np.pi * cycles)))


@lru_cache
def disc_quadrature(rings: int) -> tuple[Array, Array]:
    """Points (P, 2) in the unit disc, and weights (P,) that give a smooth function's mean over it."""
    nodes, ring_weights = leggauss(rings)
    points, weights = [], []
    for ring, (node, weight) in enumerate(zip(nodes, ring_weights, strict=True), 1):
        count = POINTS_PER_RING * ring
        angles = 2 * np.pi * (np.arange(count) + ring % 2 / 2) / count
        points.append(np.sqrt((node + 1) / 2) * np.c_[np.cos(angles), np.sin(angles)])
        weights.append(np.full(count, weight / 2 / count))
    return np.vstack(points), np.concatenate(weights)


@lru_cache(256)
def view_taps(optics: ViewOptics, steps: tuple[tuple[float, float], ...], rings: int) -> Tensor:
    """(N, P, K, K): the view at each of `steps`, as a filter over the pinhole views at the pupil's quadrature points.

    The taps beside the middle one are the neighbouring microlenses' ghosts.
    """
    return _taps(optics, np.array(steps), np.eye(len(steps)), rings)


@lru_cache(256)
def moment_taps(optics: ViewOptics, pupil: Pupil, rings: int) -> Tensor:
    """(B, P, K, K): the same for each of the moments that `PupilMoments` takes of that pupil's views."""
    return _taps(optics, np.array(pupil.steps), view_weights(pupil), rings)


def _taps(optics: ViewOptics, steps: Array, mix: Array, rings: int) -> Tensor:
    points, weights = disc_quadrature(rings)
    points = points * optics.micro_image.pupil_radius_px
    side = 2 * GHOST_REACH_PX + 1
    cycles = np.fft.fftfreq(side)
    half_plane = np.stack(np.meshgrid(cycles[: side // 2 + 1], cycles), -1)
    responses = optics.point_response(steps, half_plane, points)
    responses *= weights / (responses[0, 0].real @ weights)[:, None]  # an even light reads the same in every view
    taps = np.fft.fftshift(np.fft.irfft2((mix @ responses).conj(), (side, side), (0, 1)), (0, 1))
    with torch.inference_mode(False):
        return torch.tensor(taps.transpose(2, 3, 0, 1), dtype=torch.float32).contiguous()


def filtered(images: Tensor, taps: Tensor) -> Tensor:
    """(C, N, H, W) through `taps` (M, N, K, K) -> (C, M, H, W). Beyond the border its pixels repeat."""
    padded = F.pad(images, (taps.shape[-1] // 2,) * 4, "replicate")
    return F.conv2d(padded.contiguous(memory_format=torch.channels_last), taps.to(images.device))
