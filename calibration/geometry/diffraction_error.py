"""Widen the camera model's uncertainties by what the model of diffraction may itself be off by.

The boards' parallax is corrected for diffraction, and every board shares that correction, so their scatter cannot
show its error.
"""

from dataclasses import replace

import numpy as np

from lfrig.decode.optics.calibration import Intrinsics
from lfrig.decode.optics.microlens import ViewOptics

MODEL_ERROR = 0.2  # of the correction: that far does wave propagation differ from blurring the rays
TYPICAL_STEP = 3.0
TYPICAL_FREQUENCY = 0.12  # cycles per view pixel


def with_diffraction_error(intrinsics: Intrinsics, optics: ViewOptics | None) -> Intrinsics:
    if optics is None:
        return intrinsics
    step = np.array([[TYPICAL_STEP, 0]])
    model = intrinsics.values
    lost_parallax = 1 - optics.places(step)[0, 0] / TYPICAL_STEP
    ghost_phase = np.angle(optics.response(step, np.array([TYPICAL_FREQUENCY, 0]), np.zeros((1, 2))))[0, 0]
    ghost_disparity = ghost_phase / (2 * np.pi * TYPICAL_FREQUENCY * TYPICAL_STEP)
    mm_per_disparity = model["focus_mm"] ** 2 / (model["focal_px"] * model["baseline_mm"])
    corrections = {"baseline_mm": lost_parallax * model["baseline_mm"], "focus_mm": ghost_disparity * mm_per_disparity}
    widened = {
        name: replace(estimate, sigma=float(np.hypot(estimate.sigma, MODEL_ERROR * corrections.get(name, 0))))
        for name, estimate in intrinsics.parameters.items()
    }
    return replace(intrinsics, parameters=widened)
