"""Measure the hr arm's aperture, focus and sharpness, from how its blur changes with the subject's disparity.

A stop D steps wide, focused at disparity e, blurs a thing at disparity d with variance (D (d - e))^2 / 16.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from lfrig.calibration.green_images import GreenImages
from lfrig.calibration.registration.hr_focus import hr_blur_change
from lfrig.calibration.registration.tracking import LEAST_POINTS, track_fine
from lfrig.decode.optics.calibration import Alignment
from lfrig.decode.support.arrays import Array

ROUNDS = 4
WIDEST_DEFOCUS = 0.15  # as a disparity; the arms could not be matched beyond it
WHOLE_PUPIL = 0.85  # of its width; an aperture that reads wider is no stop at all
BLUR_ERROR_PX2 = 0.003  # what the best feature's blur is still off by
NARROWEST_STOP = 0.05  # of the pupil's width
# Where the shots say little: the aperture as a share of the pupil's area, the disparity in focus, and square pixels.
USUAL, SPREAD = np.array([1.0, 0.0, 0.0]), np.array([1.0, 0.03, 1.0])


def with_hr_optics(
    alignment: Alignment, shots_in_green: Sequence[GreenImages], seen: Mapping[str, Array], pupil_steps: float
) -> Alignment:
    """`seen` holds each images's hr picture, aligned to its views."""
    for _ in range(ROUNDS):
        tracks = [track_fine(s.through(alignment.hr_stop), seen[s.name]) for s in shots_in_green]
        disparity = np.concatenate([t.values_of(s.disparity) for t, s in zip(tracks, shots_in_green, strict=True)])
        blur = np.concatenate([t.blur for t in tracks])
        errors = np.sqrt(1 / np.concatenate([t.blur_information for t in tracks]) + BLUR_ERROR_PX2**2)
        known = np.isfinite(disparity)
        alignment = _refitted(alignment, disparity[known], blur[known], errors[known], pupil_steps)
    changes = [
        hr_blur_change(found, images.disparity, alignment).value
        for found, images in zip(tracks, shots_in_green, strict=True)
        if len(found.points) >= LEAST_POINTS
    ]
    return replace(alignment, hr_blur_scatter=float(np.sqrt(np.square(changes).sum() / max(len(changes) - 2, 1))))


def _refitted(alignment: Alignment, disparity: Array, blur: Array, errors: Array, pupil_steps: float) -> Alignment:
    """`blur` is the variance that the hr pictures have beyond what `alignment`'s stop gives."""

    def variance(area: float, focus: float, constant: float) -> Array:
        return np.asarray(area * (pupil_steps * (disparity - focus)) ** 2 / 16 + constant)

    present = (alignment.hr_aperture_steps / pupil_steps) ** 2, alignment.hr_focus_disparity, alignment.hr_blur_px2
    measured = variance(*present) + blur

    def misses(parameters: Array) -> Array:
        return np.concatenate([(variance(*parameters) - measured) / errors, (parameters - USUAL) / SPREAD])

    lowest, highest = (NARROWEST_STOP**2, -WIDEST_DEFOCUS, -np.inf), (np.inf, WIDEST_DEFOCUS, np.inf)
    area, focus, constant = least_squares(misses, USUAL, bounds=(lowest, highest), loss="soft_l1").x
    if area > WHOLE_PUPIL**2:
        area = 1
        focus, constant = least_squares(lambda rest: misses(np.r_[1, rest]), USUAL[1:], loss="soft_l1").x
    aperture_steps = pupil_steps * float(np.sqrt(area))
    return replace(
        alignment, hr_aperture_steps=aperture_steps, hr_focus_disparity=float(focus), hr_blur_px2=float(constant)
    )
