"""The preview page."""

import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from lfrig.decode.lightfield import LightField
from lfrig.decode.support.arrays import Array
from lfrig.rig.pages.html import picture, render

LEAST_RANGE_PX = 0.1
DISPARITY_LEVELS = 100  # each way, in the byte that holds a pixel's disparity


@dataclass(frozen=True)
class Shown:
    """Pictures are linear."""

    bicubic: LightField
    result: LightField
    hr: Array
    """As it was shot."""
    disparity: Array
    """(H, W) in view pixels for each step of one sensor pixel; NaN where unknown."""
    crosses: dict[str, Array]
    """For the EPIs, by what they are: (2, N, H, W, C) views along the pupil's middle row and its middle column."""
    captured: LightField


def preview_page(about: dict[str, Any], shown: Shown) -> str:
    side, _, height, width, _ = shown.result.views.shape
    with ThreadPoolExecutor() as pool:
        grids = [pool.map(picture, lf.views.reshape(-1, *lf.centre.shape)) for lf in (shown.bicubic, shown.result)]
        strips = {name: pool.map(picture, map(np.vstack, cross)) for name, cross in shown.crosses.items()}
        hr = picture(shown.hr)
        before, after = map(list, grids)
    data = {
        "side": side,
        "width": width,
        "height": height,
        "bicubic": before,
        "result": after,
        "hr": hr,
        "strips": [list(each) for each in strips.values()],
        "depth": _depth(shown, width),
    }
    return render("preview.html", **about, data=data, stride=shown.result.view_step, epis=list(strips))


def _depth(shown: Shown, width: int) -> dict[str, Any]:
    """Disparities are in the result's pixels for each step of its grid."""
    nearest_known = distance_transform_edt(np.isnan(shown.disparity), return_indices=True)[1]
    to_shown = shown.result.view_step * width / shown.disparity.shape[1]
    disparity = cv2.medianBlur(np.nan_to_num(shown.disparity[tuple(nearest_known)] * to_shown).astype(np.float32), 3)
    unit = max(float(np.quantile(np.abs(disparity), 0.99)), LEAST_RANGE_PX) / DISPARITY_LEVELS
    levels = np.clip(np.round(disparity / unit), -127, 127).astype(np.int8)

    model, lenslets = shown.captured.camera_model, shown.captured.provenance.lenslets
    assert lenslets
    return {
        "width": levels.shape[1],
        "height": len(levels),
        "unit": unit,
        "bytes": base64.b64encode(levels.tobytes()).decode(),
        "pupilRadius": lenslets.pupil_steps / 2 / shown.result.view_step,
        "focusMm": model and model["focus_mm"],
        "disparityMm": model and model["focal_px"] * model["baseline_mm"] * to_shown,
    }
