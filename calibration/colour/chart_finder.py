"""Find a SpyderCheckr 24 in a picture, whichever way it is turned or mirrored.

Its patches are bright squares in a black frame. Squares that line up give a grid, and the colours decide
where in that grid the chart lies and which way round it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.colour.reference import COLUMNS, ROWS, SPYDERCHECKR_LAB, lab_to_linear
from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import fit_affine
from lfrig.decode.support.arrays import Array, luminance

WORKING_PX = 640
LEAST_SQUARES = 10
LEAST_MATCH = 0.9
THRESHOLDS = np.geomspace(0.06, 0.95, 28)  # of the encoded brightness
SMALLEST_SQUARE_PX2 = 60
LARGEST_SQUARE = 0.05  # of the picture
LEAST_FILL = 0.75  # of a blob's bounding rectangle
MOST_OBLONG = 1.8
OFF_GRID = 0.22  # of the step between patches
PATCH_GRID = np.array(list(np.ndindex(COLUMNS, ROWS)), float)
"""(24, 2): each patch's column and row, A1..A6 to D1..D6."""


@dataclass(frozen=True)
class Chart:
    centres: Array
    """(24, 2) pixels, A1..A6 to D1..D6."""

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(fit_affine(PATCH_GRID, self.centres)) < 0)

    def samples(self, image: Array) -> Array:
        """(24, N, C) from the middle of each patch, clear of the frame and its blur."""
        spread = np.stack(np.meshgrid(*[np.linspace(-0.2, 0.2, 11)] * 2), -1).reshape(-1, 2)
        points = self.centres[:, None] + spread @ fit_affine(PATCH_GRID, self.centres)[:2, :2].T
        values = cv2.remap(image.astype(np.float32), points.astype(np.float32), None, cv2.INTER_LINEAR)
        return np.asarray(values).reshape(*points.shape[:2], -1)


def find_chart(image: Array) -> Chart:
    """`image` is (H, W, C), linear or gamma-encoded, at any scale and white balance."""
    shrink = WORKING_PX / max(image.shape[:2])
    method = cv2.INTER_AREA if shrink < 1 else cv2.INTER_LINEAR
    small = np.atleast_3d(cv2.resize(image.astype(np.float32), None, fx=shrink, fy=shrink, interpolation=method))
    small = np.sqrt(np.maximum(np.atleast_3d(cv2.GaussianBlur(small, (0, 0), 1.0)), 0))
    small /= np.maximum(np.quantile(small, 0.99, axis=(0, 1)), 1e-6).astype(np.float32)

    reference = lab_to_linear(SPYDERCHECKR_LAB)
    expected = np.sqrt(np.maximum(reference if small.shape[2] == 3 else luminance(reference)[:, None], 0))
    best = None
    best_match = LEAST_MATCH
    for index, points in _grids(_squares(small.max(2))):
        for chart in _placements(index, points):
            if (chart.centres < 0).any() or (chart.centres > small.shape[1::-1]).any():
                continue
            match = _match(np.median(chart.samples(small), 1), expected)
            if match > best_match:
                best, best_match = chart, match
    if best is None:
        raise RigError(
            "shows no SpyderCheckr 24. Hold the chart back until all 24 patches are in the picture, "
            "light it evenly, and take a new chart shot."
        )
    return Chart((best.centres + 0.5) / shrink - 0.5)


def _squares(brightness: Array) -> Array:
    """(N, 3): x, y and side of the bright, squarish blobs at any threshold."""
    found = []
    for level in THRESHOLDS:
        contours, _ = cv2.findContours((brightness > level).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        for contour in contours:
            area = -cv2.contourArea(contour, oriented=True)  # holes run the other way round
            if SMALLEST_SQUARE_PX2 < area < LARGEST_SQUARE * brightness.size:
                centre, sides, _ = cv2.minAreaRect(contour)
                if area > LEAST_FILL * sides[0] * sides[1] and max(sides) < MOST_OBLONG * min(sides):
                    found.append((*centre, np.sqrt(area)))
    blobs = np.array(found).reshape(-1, 3)
    squares = []
    while len(blobs):
        same = np.linalg.norm(blobs[:, :2] - blobs[0, :2], axis=1) < 0.3 * blobs[0, 2]
        same &= np.abs(np.log(blobs[:, 2] / blobs[0, 2])) < 0.7
        squares.append(np.median(blobs[same], 0))
        blobs = blobs[~same]
    return np.array(squares).reshape(-1, 3)


def _grids(squares: Array) -> Iterator[tuple[Array, Array]]:
    """Grid indices (N, 2) and centres (N, 2) of squares that line up, grown outward from each square."""
    seen: set[frozenset[int]] = set()
    for seed in squares:
        alike = np.flatnonzero(np.abs(np.log(squares[:, 2] / seed[2])) < 0.45)
        offsets = squares[alike, :2] - seed[:2]
        distance = np.linalg.norm(offsets, axis=1)
        near = offsets[[k for k in np.argsort(distance) if 0.9 * seed[2] < distance[k] < 2.6 * seed[2]]]
        across = [b for b in near[1:] if abs(near[0] @ b) < 0.45 * np.linalg.norm(near[0]) * np.linalg.norm(b)]
        if not across:
            continue
        index = offsets @ np.linalg.inv([near[0], across[0]])
        for reach in range(1, 8):
            whole = np.round(index)
            member = (np.abs(index - whole).max(1) < OFF_GRID) & (np.abs(whole).max(1) <= reach)
            index = _bent(offsets[member] / seed[2], whole[member], offsets / seed[2])
        if member.sum() >= LEAST_SQUARES and (key := frozenset(alike[member].tolist())) not in seen:
            seen.add(key)
            yield whole[member], squares[alike[member], :2]


def _placements(index: Array, points: Array) -> Iterator[Chart]:
    """Every way to lay the chart on a grid that covers enough of its squares."""
    for patches in (PATCH_GRID, PATCH_GRID[:, ::-1]):
        size = patches.max(0)
        low, high = index.min(0) - 1, index.max(0) + 1 - size
        for shift in np.ndindex(*np.maximum(high - low + 1, 0).astype(int)):
            corner = low + shift
            covered = ((index >= corner) & (index <= corner + size)).all(1)
            if covered.sum() >= LEAST_SQUARES:
                centres = _bent(index[covered], points[covered], patches + corner).reshape(COLUMNS, ROWS, 2)
                for flips in [(), (0,), (1,), (0, 1)]:
                    yield Chart(np.flip(centres, flips).reshape(-1, 2))


def _bent(source: Array, target: Array, query: Array) -> Array:
    """An affine fit, with damped quadratic terms for perspective and lens distortion, applied to `query`."""

    def terms(points: Array) -> Array:
        x, y = (points - source.mean(0)).T
        return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])

    damping = np.diag([0, 0, 0, 1, 1, 1])
    solution = np.linalg.lstsq(np.vstack([terms(source), damping]), np.vstack([target, np.zeros((6, 2))]))[0]
    return np.asarray(terms(query) @ solution)


def _match(measured: Array, expected: Array) -> float:
    """The share of the reference's variance that a linear mix of the measured channels explains."""
    design = np.c_[measured, np.ones(len(measured))]
    misses = expected - design @ np.linalg.lstsq(design, expected)[0]
    return float(1 - (misses**2).sum() / ((expected - expected.mean(0)) ** 2).sum())
