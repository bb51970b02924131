"""A shot, reduced to what geometry needs: the green channel of both arms."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from lfrig.decode.depth.slopes import SOFTNESS_STEPS, DenseViews
from lfrig.decode.depth.synthetic_aperture import PupilMoments
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import ViewGrid, apply_affine, pixel_centres, view_steps
from lfrig.decode.optics.hr_camera import DIMMEST_FLAT, HrFootprint
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.optics.stop import Stop
from lfrig.decode.sensor.frame import Frame, Response
from lfrig.decode.support.arrays import Array

INNER_STEPS = 6.0  # the views this close to the centre average out noise, and add almost no blur
# Of a disc that, with the samples' own size and their interpolation, blurs as a hexagonal microlens does.
HEXAGON_RIM_SAMPLES = 2.27
HR_SAMPLES = 4  # per view pixel, at least


@dataclass(frozen=True)
class HrPicture:
    """The hr arm's frame, flat-fielded and averaged down, still in the sensor's own orientation."""

    pixels: Array
    """(h, w, C) white-balanced camera colour; NaN where the sensor was saturated."""
    shrink: int
    """Sensor pixels per pixel."""

    @property
    def green(self) -> Array:
        return np.ascontiguousarray(self.pixels[..., self.pixels.shape[2] // 2])

    def sensor_from_picture(self, points: Array) -> Array:
        return (points + 0.5) * self.shrink - 0.5

    def picture_from_sensor(self, points: Array) -> Array:
        return (points + 0.5) / self.shrink - 0.5

    def over_view(self, corner_points: Array) -> Array:
        """The green picture over the view, HR_SAMPLES times as fine, from its pixels' corners (H + 1, W + 1, 2)."""
        rows, columns = (n - 1 for n in corner_points.shape[:2])
        corners = self.picture_from_sensor(corner_points).astype(np.float32)
        where = cv2.remap(corners, _among_corners(columns, rows), None, cv2.INTER_LINEAR)
        return np.asarray(cv2.remap(self.green, where, None, cv2.INTER_LINEAR, borderValue=np.nan))


@lru_cache(2)
def _among_corners(columns: int, rows: int) -> Array:
    """Where each fine sample of a view lies in the grid of its pixels' corners."""
    return (pixel_centres(columns, rows, HR_SAMPLES) + 0.5).astype(np.float32)


def hr_picture(frame: Frame, response: Response, grid: ViewGrid, colour: bool = False) -> HrPicture:
    """Green alone unless `colour`. The two greens of a mosaic lie evenly about their cell's centre."""
    signal = response.signal(frame)
    factor = max(int(max(signal.planes.shape[1:]) / max(grid.width, grid.height) / (HR_SAMPLES + 0.5)), 1)
    height, width = (n // factor for n in signal.planes.shape[1:])
    wanted = np.unique(signal.channels) if colour else [signal.channels.max() // 2]

    def reduced(plane: Array) -> Array:
        whole = plane[: height * factor, : width * factor]
        return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA))

    def channel(c: int) -> Array:
        planes = np.flatnonzero(signal.channels == c)
        light = np.sum([reduced(signal.planes[p]) for p in planes], 0)
        flat = cv2.resize(response.white[planes].sum(0), (width, height))
        clipped = reduced((signal.planes[planes[0]] >= signal.clip_level).view(np.uint8) * np.uint8(255)) > 64
        return np.where(clipped, np.float32(np.nan), light / np.maximum(flat, DIMMEST_FLAT))

    return HrPicture(np.stack([channel(c) for c in wanted], -1), factor * signal.step)


def inner_view(lf: LightField) -> Array:
    """(H, W, C): a low-noise central view; NaN where it is clipped or unlit."""
    return np.where(lf.usable[..., None], lf.mean_within(INNER_STEPS), np.float32(np.nan))


@dataclass(frozen=True)
class GreenImages:
    name: str
    green: PupilMoments
    usable: Array
    disparity: Array
    hr: HrPicture
    camera: LensletCamera

    @classmethod
    def of(cls, name: str, dense: DenseViews, camera: LensletCamera, hr: Frame, response: Response) -> Self:
        return cls(name, dense.green, dense.lf.usable, dense.disparity, hr_picture(hr, response, camera.grid), camera)

    def through(self, stop: Stop) -> Array:
        """(H, W): what the views show through that stop; NaN where they are clipped or unlit."""
        return np.where(self.usable, self.green.through(stop)[0, ..., 0], np.float32(np.nan))

    @cached_property
    def view(self) -> Array:
        """A low-noise central view."""
        return self.through(Stop(softness=SOFTNESS_STEPS))

    def seen_by_hr(self, footprint: HrFootprint) -> Array:
        """(H, W): the hr picture as the array would sample it, so that both arms alias and blur alike."""
        return self.sampled(self.hr.over_view(footprint.corners))

    def sampled(self, fine: Array) -> Array:
        """(H, W): what the array would make of a picture that has HR_SAMPLES across each of its pixels."""
        camera = self.camera
        if camera.lattice.kind == "square":
            return np.asarray(cv2.resize(fine, (camera.grid.width, camera.grid.height), interpolation=cv2.INTER_AREA))
        disc = np.clip(HEXAGON_RIM_SAMPLES - np.linalg.norm(view_steps(5), axis=-1), 0, 1)
        lenslets = apply_affine(np.linalg.inv(camera.grid.index_from_view), camera.sources[0])
        where = ((lenslets + 0.5) * HR_SAMPLES - 0.5).T[::-1]
        samples = map_coordinates(cv2.filter2D(fine, -1, disc / disc.sum()), where, order=1, mode="nearest")
        return camera.blended(samples[:, None])[..., 0]


def to_bytes(image: Array) -> Array:
    """uint8 for OpenCV's detectors: gamma-encoded, and stretched to its own range."""
    top = np.nanquantile(image[::2, ::2], 0.99) if np.isfinite(image[::2, ::2]).any() else 1
    return np.asarray(np.sqrt(np.clip(np.nan_to_num(image / max(top, 1e-6), nan=1), 0, 1)) * 255).astype(np.uint8)
