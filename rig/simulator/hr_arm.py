"""The light on the hr sensor: the mean of the views inside that arm's stop."""

from dataclasses import replace

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.rig.simulator.model import RigModel
from lfrig.rig.simulator.optics import airy_sigma_pitches
from lfrig.sr.scenes.render import Renderer, disc_points
from lfrig.sr.scenes.shapes import Scene

RAYS = 8  # per pitch
BILINEAR_VARIANCE_RAYS2 = 1 / 6  # the blur that sampling the rendered picture adds
# Each ray of a 3x3 tile averages its own points of the pupil, and diffraction then mixes the rays. A blur
# seven pitches wide so comes out as a disc, where 16 points alone would give 16 copies.
TILE_RAYS, POINTS_PER_RAY = 3, 16


def hr_light(rig: RigModel, scene: Scene) -> Array:
    """(H, W): the Bayer mosaic, 1 being a white surface on the axis."""
    farther = 1 + rig.hr_defocus_mm / rig.focus_mm
    lens = replace(rig.lens, focus_mm=rig.focus_mm * farther, pixel_mm=rig.lens.pixel_mm * farther)
    steps = _pupil_points() * rig.pupil_radius_steps * rig.hr_stop + rig.hr_stop_steps
    image, _ = Renderer(scene, lens, RAYS).render(steps if scene.shapes else np.zeros((1, 2)))

    relay_pitches = rig.hr_blur_px / rig.hr.px_per_pitch
    variance_rays2 = (airy_sigma_pitches(rig, rig.hr_stop) ** 2 + relay_pitches**2) * RAYS**2
    image = cv2.GaussianBlur(image, (0, 0), np.sqrt(variance_rays2 - BILINEAR_VARIANCE_RAYS2))
    return _mosaic(rig, cv2.transform(image, rig.hr.colour))


def _pupil_points() -> Array:
    """(TILE_RAYS, TILE_RAYS, POINTS_PER_RAY, 2) in the unit disc: the same even spread, turned for each ray."""
    count = TILE_RAYS**2
    # Steps of four ninths of half a turn keep neighbouring rays' points far apart.
    turns = np.exp(1j * np.pi * (4 * np.arange(count) % count) / count)
    points = turns[:, None] * (disc_points(POINTS_PER_RAY) @ [1, 1j])
    return np.stack([points.real, points.imag], -1).reshape(TILE_RAYS, TILE_RAYS, -1, 2)


def _mosaic(rig: RigModel, image: Array) -> Array:
    width, height = rig.hr.file_size
    centre = (np.array(image.shape[1::-1]) - 1) / 2
    light = np.empty((height, width), np.float32)
    for (top, left), channel in np.ndenumerate(rig.hr.sites):
        x = np.arange(left, width, 2, dtype=np.float32)
        y = np.arange(top, height, 2, dtype=np.float32)[:, None]
        field_x, field_y = rig.hr.field_xy(x, y)
        where = field_x * RAYS + float(centre[0]), field_y * RAYS + float(centre[1])
        light[top::2, left::2] = cv2.remap(
            cv2.extractChannel(image, int(channel)), *where, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
    return light
