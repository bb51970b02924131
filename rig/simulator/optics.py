"""The objective, and the true pictures behind it."""

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.rig.simulator.model import RigModel
from lfrig.sr.scenes.render import Renderer
from lfrig.sr.scenes.shapes import Scene

TRUTH_RAYS = 8  # per pitch
AIRY_SIGMA_PITCHES = 0.116  # the objective's diffraction at f/32, as the nearest Gaussian
AIRY_PUPIL_FILL = 0.98  # the aperture at which that holds


def true_view(rig: RigModel, scene: Scene, steps: tuple[float, float], points: Array, scale: int = 1) -> Array:
    """(h, w, 3): the ideal view at (u, v) `steps`, at field points (h, w, 2) that are 1/scale apart."""
    image, _ = Renderer(scene, rig.lens, TRUTH_RAYS).render(np.array([steps]))
    pixel_rays = TRUTH_RAYS / scale
    if pixel_rays > 1:
        reach = np.ceil(pixel_rays / 2)
        covered = np.clip(pixel_rays / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
        image = cv2.sepFilter2D(image, -1, covered / pixel_rays, covered / pixel_rays)
    return sample_field(rig, image, points)


def true_disparity(rig: RigModel, scene: Scene, points: Array) -> Array:
    """(h, w): the central view's disparity at field points, in pitches per view step."""
    _, depth_mm = Renderer(scene, rig.lens, TRUTH_RAYS).render(np.zeros((1, 2)))
    return rig.lens.disparity(sample_field(rig, depth_mm, points, cv2.INTER_NEAREST))


def airy_sigma_pitches(rig: RigModel, stop: float = 1.0) -> float:
    """The blur of an arm that sees the share `stop` of the pupil's width. A narrower pupil diffracts more."""
    return AIRY_SIGMA_PITCHES * AIRY_PUPIL_FILL / (rig.pupil_fill * stop)


def sample_field(rig: RigModel, image: Array, points: Array, method: int = cv2.INTER_LINEAR) -> Array:
    """A rendered picture at field points (h, w, 2)."""
    rays_per_pitch = len(image) / rig.lens.height
    centre = (np.array(image.shape[1::-1]) - 1) / 2
    where = (points * rays_per_pitch + centre).astype(np.float32)
    return np.asarray(cv2.remap(image, where, None, method, borderMode=cv2.BORDER_REPLICATE))
