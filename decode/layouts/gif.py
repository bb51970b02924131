"""An animation in which the viewpoint goes round the pupil."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np

from lfrig.decode.lightfield import LightField
from lfrig.decode.support.arrays import as_rgb_up_to_white, linear_to_display
from lfrig.decode.support.files import write_bytes

FRAMES = 24
FRAME_MS = 50
ORBIT_SHARE = 0.85  # of the valid views' reach


def write_gif(path: Path, lf: LightField) -> None:
    places = np.argwhere(lf.valid_views)
    middle = (np.array(lf.valid_views.shape) - 1) / 2
    radius = ORBIT_SHARE * np.abs(places - middle).max()
    angles = np.linspace(0, 2 * np.pi, FRAMES, endpoint=False)
    orbit = middle + radius * np.c_[np.sin(angles), np.cos(angles)]
    nearest = places[np.linalg.norm(orbit[:, None] - places, axis=-1).argmin(1)]
    frames = [linear_to_display(as_rgb_up_to_white(lf.denoised(*place))) for place in nearest]
    write_bytes(path, iio.imwrite("<bytes>", frames, extension=".gif", duration=FRAME_MS, loop=0))
