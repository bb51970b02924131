"""Find a microlens array's lattice in a picture's spectrum, with no guess at the pitch."""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy.fft

from lfrig.decode.optics.microlens import is_hexagonal
from lfrig.decode.support.arrays import Array

# Enough periods to resolve them, too few for distortion to smear them. A keystoned array needs the smaller.
WINDOWS_PX = (1024, 256)
PITCH_RANGE_PX = (4.0, 128.0)
LEAST_MODULATION = 0.004  # touching micro-images on a hexagonal array leave about 0.01
FAINTEST_PEAK = 0.001
STRONGEST_OVERLAPPED = 0.14  # no wave is stronger once the pupil is wide enough to cancel the fundamentals
LEAST_NEW_POWER = 0.03
ORDER_TOLERANCE = 0.06
ALIKE_LENGTHS = 1.1
COSINE_TOLERANCE = 0.09
# Pairs of harmonics that lie as the two fundamentals do, but farther out.
SQUARE_RINGS = np.array([[(1, 0), (0, 1)], [(1, 1), (-1, 1)], [(2, 0), (0, 2)], [(2, 1), (-1, 2)], [(1, 2), (-2, 1)]])
HEXAGONAL_RINGS = np.array(
    [[(1, 0), (0, 1)], [(2, 1), (-1, 1)], [(2, 0), (0, 2)], [(3, 1), (-1, 2)], [(3, 2), (-2, 1)]]
)
LEAST_REPEAT = 0.8  # a picture's correlation with itself, one pitch over
CARRIER_RINGS = 3  # the rest are chiral, and weak
NO_LATTICE = (
    "shows no lattice of micro-images. Use a white frame from the camera behind the microlens array, "
    "focus the relay on the array, and stop down the objective until the micro-images just touch."
)


@dataclass(frozen=True)
class Carriers:
    """A lattice, and the two of its harmonics whose phases show best where it lies."""

    basis_px: Array
    """(2, 2): the lattice's steps, as columns 90 or 60 degrees apart, the first nearest to +x."""
    orders: Array
    """(2, 2): rows are the two harmonics, in cycles per step."""

    @property
    def waves(self) -> Array:
        """(2, 2): rows are the two harmonics, in cycles per pixel."""
        return np.asarray(self.orders @ np.linalg.inv(self.basis_px))


def find_carriers(
    grey: Array, widest_px: float = PITCH_RANGE_PX[1], in_scene: bool = False, window_px: int = WINDOWS_PX[0]
) -> Carriers | None:
    """None if the picture holds no square or hexagonal lattice. `in_scene` looks past the scene's own patterns."""
    waves, strengths = _peaks(_brightest_window(grey, window_px), widest_px)
    basis = _plainest_lattice(waves[strengths > max(0.25 * strengths.max(initial=0), LEAST_MODULATION)], in_scene)
    if basis is None:
        return None
    rings = HEXAGONAL_RINGS if is_hexagonal(basis) else SQUARE_RINGS

    def power(basis: Array) -> float:
        orders = waves @ basis
        return float(np.sum(strengths[np.abs(orders - orders.round()).max(1) < ORDER_TOLERANCE] ** 2))

    def strength(wave: Array, basis: Array) -> float:
        return float(strengths[np.abs((waves - wave) @ basis).max(1) < ORDER_TOLERANCE].max(initial=0))

    # Micro-images that overlap can cancel the fundamentals. The plainest waves are then harmonics of a wider
    # lattice, which shows by the further peaks that it explains.
    if strengths.max() < STRONGEST_OVERLAPPED:
        plainest = basis
        for wider in plainest @ rings[1:]:
            if power(wider) > (1 + LEAST_NEW_POWER) * power(basis):
                basis = _upright(wider)

    def precision(carriers: Carriers) -> float:
        return min(strength(wave, basis) * float(np.linalg.norm(wave)) for wave in carriers.waves)

    return max((Carriers(basis, orders) for orders in rings[:CARRIER_RINGS]), key=precision)


def too_wide_pitch_px(grey: Array) -> float | None:
    """The pitch of a lattice that is past the limit. It has too few periods for a peak, so repeats are looked for."""
    shrink = max(max(grey.shape) // 512, 1)
    small = cv2.resize(grey.astype(np.float32), None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    height, width = small.shape
    likeness = cv2.matchTemplate(small, small[: height // 2, : width // 2], cv2.TM_CCOEFF_NORMED)
    is_peak = (likeness == cv2.dilate(likeness, np.ones((5, 5), np.uint8))) & (likeness > LEAST_REPEAT)
    distances_px = np.sort(np.linalg.norm(np.argwhere(is_peak), axis=1))[1:] * shrink
    if len(distances_px) < 2 or distances_px[0] <= PITCH_RANGE_PX[1] or likeness.min() > 0:
        return None
    return float(distances_px[0])


def _peaks(window: Array, widest_px: float) -> tuple[Array, Array]:
    """The waves (N, 2) that stand out of a picture, in cycles per pixel, and their strengths (N,) over its mean."""
    height, width = window.shape
    taper = np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    level = float((window * taper).sum())
    if min(height, width) < 32 or level <= 0:
        return np.empty((0, 2)), np.empty(0)
    spectrum = scipy.fft.fftshift(np.abs(scipy.fft.fft2((window - level / taper.sum()) * taper))) / level

    # A wave is a peak that stands clear of a ring round it; the streaks that edges cause do not.
    ring = (np.abs(np.hypot(*(np.indices((11, 11)) - 5)) - 4.5) < 0.7).astype(np.uint8)
    sharp = (spectrum == cv2.dilate(spectrum, np.ones((5, 5), np.uint8))) & (spectrum > 4 * cv2.dilate(spectrum, ring))
    y, x = np.nonzero(sharp[1:-1, 1:-1] & (spectrum[1:-1, 1:-1] > FAINTEST_PEAK))
    y, x = y + 1, x + 1
    log = np.log(spectrum + 1e-12)

    def vertex(before: Array, after: Array) -> Array:
        return np.asarray((after - before) / (2 * (2 * log[y, x] - before - after)))

    waves = np.c_[
        (x + vertex(log[y, x - 1], log[y, x + 1]) - width // 2) / width,
        (y + vertex(log[y - 1, x], log[y + 1, x]) - height // 2) / height,
    ]
    lengths = np.linalg.norm(waves, axis=1)
    plausible = (lengths > 1 / widest_px) & (lengths < 1.2 / PITCH_RANGE_PX[0])
    return waves[plausible], spectrum[y, x][plausible]


def _plainest_lattice(waves: Array, in_scene: bool) -> Array | None:
    """The basis whose fundamentals are the longest two waves that are alike, and 90 or 60 degrees apart.

    A scene's own patterns give longer waves, but seldom such a pair. In a white frame no wave may be longer.
    """
    waves = waves[np.argsort(np.linalg.norm(waves, axis=1))]
    lengths = np.linalg.norm(waves, axis=1)
    cosines = np.abs(waves @ waves.T) / np.outer(lengths, lengths)
    alike = np.triu(lengths < ALIKE_LENGTHS * lengths[:, None], 1)
    pairs = np.argwhere(alike & (np.minimum(cosines, np.abs(cosines - 0.5)) < COSINE_TOLERANCE))
    if not len(pairs) or (pairs[0, 0] > 0 and not in_scene):
        return None
    return _upright(np.linalg.inv(waves[pairs[0]]))


def _brightest_window(grey: Array, side_px: int) -> Array:
    """A window about the centre of the light, so that unlit borders stay outside it."""
    coarse = np.maximum(grey[::7, ::7], 0) + 1e-9
    centre = [7 * np.average(np.arange(coarse.shape[k]), weights=coarse.sum(1 - k)) for k in (0, 1)]
    top, left = (int(np.clip(c - side_px / 2, 0, max(n - side_px, 0))) for c, n in zip(centre, grey.shape, strict=True))
    return grey[top : top + side_px, left : left + side_px]


def _upright(basis: Array) -> Array:
    a, b = basis.T
    steps = np.array([a, b, a + b, a - b])
    steps = np.vstack([steps, -steps])
    steps = steps[np.linalg.norm(steps, axis=1) < 1.2 * np.linalg.norm(a)]
    angles = np.arctan2(steps[:, 1], steps[:, 0])
    first = np.argmin(np.abs(angles))
    second = np.argmin((angles - angles[first] - 0.1) % (2 * np.pi))
    return np.asarray(steps[[first, second]].T)


def demodulate(grey: Array, wave: Array, xs: Array, ys: Array, sigma_px: float) -> Array:
    """(len(ys), len(xs)) complex: the amplitude and phase of a wave (cycles per pixel) about each place."""
    reach = int(4 * sigma_px)

    def windowed(centre: float, length: int, frequency: float) -> tuple[slice, Array]:
        at = np.arange(max(int(centre) - reach, 0), min(int(centre) + reach + 2, length))
        window = np.exp(-0.5 * ((at - centre) / sigma_px) ** 2)
        return slice(at[0], at[-1] + 1), window / window.sum() * np.exp(-2j * np.pi * frequency * at)

    rows = []
    for y in ys:
        span, taps = windowed(y, grey.shape[0], wave[1])
        real, imaginary = np.stack([taps.real, taps.imag]).astype(np.float32) @ grey[span]
        rows.append(real + 1j * imaginary)
    across = np.array(rows)
    return np.stack([across[:, span] @ taps for span, taps in (windowed(x, grey.shape[1], wave[0]) for x in xs)], 1)
