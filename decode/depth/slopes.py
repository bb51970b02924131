"""Disparity from the slope of a densely sampled light field."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from lfrig.decode.depth.synthetic_aperture import PupilMoments
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.move import Move
from lfrig.decode.optics.stop import Stop
from lfrig.decode.support.arrays import Array, luminance

SOFTNESS_STEPS = 3.0  # wide enough to beat the noise, narrow enough that edges move only a pixel or two
NUDGE_STEPS = 0.1
SMOOTHING_PX = 1.0  # takes out the aliased detail, which moves the wrong way
FAINTEST_SLOPE = 0.01  # per pixel, of the square root of the light
DERIVATIVE = np.array([[-1, 9, -45, 0, 45, -9, 1]], np.float32) / 60


@dataclass(frozen=True)
class DenseViews:
    """All the views of a lenslet frame, with what registering and pairing both work out from them."""

    lf: LightField
    green: PupilMoments
    """Of the camera's own green."""
    lattice: Move
    """The correction that they were decoded with."""

    @cached_property
    def disparity(self) -> Array:
        return disparity_from(self.green)


def local_disparity(lf: LightField, window_px: float = 2.5) -> Array:
    """(H, W) in view pixels per view step, positive when near; NaN where there is no texture."""
    return disparity_from(PupilMoments.of(lf, luminance(np.eye(lf.views.shape[-1]))), window_px)


def disparity_from(grey: PupilMoments, window_px: float = 2.5) -> Array:
    """A surface at disparity d obeys dL/du = d * dL/dx, and likewise in v and y.

    Solving that by least squares in a window holds up to about 0.4 px per step, which covers a lenslet rig's whole
    working depth.
    """

    def smooth(image: Array, sigma_px: float) -> Array:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px))

    centres = [(0.0, 0.0), (NUDGE_STEPS, 0.0), (0.0, NUDGE_STEPS), (-NUDGE_STEPS, 0.0), (0.0, -NUDGE_STEPS)]
    pictures = grey.through(*(Stop(centre, softness=SOFTNESS_STEPS) for centre in centres))[..., 0]
    middle, right, below, left, above = (smooth(picture, SMOOTHING_PX) for picture in pictures)
    along_u, along_v = (right - left) / (2 * NUDGE_STEPS), (below - above) / (2 * NUDGE_STEPS)
    along_x, along_y = cv2.filter2D(middle, -1, DERIVATIVE), cv2.filter2D(middle, -1, DERIVATIVE.T)

    # Shot noise grows with the light, so this weight gives the slopes of the light's square root.
    level = max(float(middle.mean()), 1e-9)
    weight = 1 / (4 * np.maximum(middle, 0.02 * level))
    texture = smooth(weight * (along_x**2 + along_y**2), window_px)
    slope = smooth(weight * (along_x * along_u + along_y * along_v), window_px) / np.maximum(texture, 1e-12)
    return np.where(texture > FAINTEST_SLOPE**2 * level, slope, np.nan)
