"""The preview page."""

import base64
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from lfrig.decode.lightfield import LightField
from lfrig.decode.support.arrays import Array
from lfrig.rig.pages.html import picture, render


def preview_page(about: dict[str, Any], bicubic: LightField, result: LightField, disparity: Array) -> str:
    """`disparity` (H, W) is in the result's pixels per step of its grid, and NaN where unknown."""
    side, _, height, width, _ = result.views.shape
    known = np.nan_to_num(disparity[tuple(distance_transform_edt(np.isnan(disparity), return_indices=True)[1])])
    unit = max(float(np.quantile(np.abs(known), 0.99)), 0.1) / 100
    coarse = np.clip(np.round(cv2.medianBlur(known.astype(np.float32), 5) / unit), -127, 127).astype(np.int8)
    with ThreadPoolExecutor() as pool:
        before, after = (list(pool.map(picture, lf.views.reshape(-1, *lf.views.shape[2:]))) for lf in (bicubic, result))
    data = {
        "side": side,
        "width": width,
        "height": height,
        "bicubic": before,
        "result": after,
        "disparity": {
            "width": coarse.shape[1],
            "height": len(coarse),
            "unit": unit,
            "bytes": base64.b64encode(coarse.tobytes()).decode(),
        },
    }
    return render("preview.html", **about, data=data, stride=result.view_step)
