"""The microlenses' diffraction, which softens each micro-image and spills light into its neighbours.

The whole frame is blurred by one microlens's diffraction pattern. Out to six view steps that agrees with scalar
wave propagation within 0.05 view px of parallax.
"""

import cv2
import numpy as np
import scipy.fft

from lfrig.decode.support.arrays import Array
from lfrig.rig.simulator.model import RigModel

WAVELENGTHS_NM = (610, 540, 465)  # of the red, green and blue filters
PIXEL_VARIANCE_PX2 = 1 / 12
APERTURE_SAMPLES = 96  # per pitch


def inside_microlens(rig: RigModel, points: Array) -> Array:
    """(...) bool for field offsets (..., 2) from a microlens's centre. It is the square or hexagon of the array."""
    a, b = rig.array_basis.T
    neighbours = np.array([a, b, b - a] if rig.hexagonal else [a, b])
    return np.asarray((np.abs(points @ neighbours.T) <= 0.5).all(-1))


def diffracted(rig: RigModel, light: Array, blurred_by_px: float) -> Array:
    """(H, W): the Bayer mosaic of `light` (3, H, W), which rays gave and a Gaussian has `blurred_by_px` already."""
    _, height, width = light.shape
    shape = [scipy.fft.next_fast_len(n, real=True) for n in (height, width)]
    along_x = scipy.fft.rfftfreq(shape[1]).astype(np.float32)
    along_y = scipy.fft.fftfreq(shape[0]).astype(np.float32)[:, None]
    variance_px2 = rig.relay_blur_px**2 + PIXEL_VARIANCE_PX2 - blurred_by_px**2
    fall = np.float32(-2 * np.pi**2 * variance_px2)
    relay = np.exp(fall * along_x**2) * np.exp(fall * along_y**2)

    # A lens passes a wave as far as its aperture overlaps itself, moved by wavelength x focal length x frequency.
    overlap = _aperture_overlap(rig)
    (a, b), (c, d) = rig.lf.field_from_px * rig.lf.px_per_pitch
    mosaic = np.empty((height, width), np.float32)
    for channel, wavelength_nm in enumerate(WAVELENGTHS_NM):
        first_zero_px = rig.first_zero_pitches * rig.lf.px_per_pitch * wavelength_nm / WAVELENGTHS_NM[1]
        samples_per_frequency = first_zero_px * APERTURE_SAMPLES
        moved_x = float(a * samples_per_frequency) * along_x + float(b * samples_per_frequency) * along_y
        moved_y = float(c * samples_per_frequency) * along_x + float(d * samples_per_frequency) * along_y
        passed = cv2.remap(overlap, moved_x + len(overlap) // 2, moved_y + len(overlap) // 2, cv2.INTER_LINEAR)
        spectrum = scipy.fft.rfft2(light[channel], shape, workers=-1)
        spectrum *= passed * relay
        blurred = scipy.fft.irfft2(spectrum, shape, workers=-1)[:height, :width]
        for top, left in np.argwhere(rig.lf.sites == channel):
            mosaic[top::2, left::2] = blurred[top::2, left::2]
    return mosaic


def _aperture_overlap(rig: RigModel) -> Array:
    """The autocorrelation of a microlens's aperture: 1 in the middle, with APERTURE_SAMPLES to a pitch."""
    side = 3 * APERTURE_SAMPLES
    aperture = inside_microlens(rig, (np.indices((side, side)).T + 0.5 - side / 2) / APERTURE_SAMPLES)
    overlap = scipy.fft.fftshift(scipy.fft.irfft2(np.abs(scipy.fft.rfft2(aperture)) ** 2))
    return np.asarray(overlap / overlap.max(), np.float32)
