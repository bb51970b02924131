"""An ideal camera that looks through part of the pupil."""

from dataclasses import dataclass

import numpy as np

from lfrig.decode.optics.microlens import disc_transform, gaussian_transfer
from lfrig.decode.support.arrays import Array


@dataclass(frozen=True)
class Stop:
    """Lengths are in view steps."""

    centre: tuple[float, float] = (0.0, 0.0)
    diameter: float = 0.0
    softness: float = 0.0
    """Sigma of a Gaussian that blurs its edge."""
    focus_disparity: float = 0.0
    """The disparity of what it shows sharp."""
    blur_px2: float = 0.0
    """The variance of a further blur of the picture, the same at every depth, in square view pixels."""

    def transfer(self, spatial: Array, angular: Array) -> Array:
        """(Q,): what it shows of light fields that are waves, per view pixel (Q, 2) and per view step (Q, 2)."""
        defocus = angular - self.focus_disparity * spatial
        soft_edge = gaussian_transfer(self.softness**2, defocus)
        parallax = np.exp(2j * np.pi * angular @ self.centre)
        blur = gaussian_transfer(self.blur_px2, spatial)
        return np.asarray(disc_transform(self.diameter / 2, defocus) * soft_edge * parallax * blur)
