"""Depth in millimetres, and the files that `rig depth` writes."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lfrig.decode.depth import DepthMap
from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.camera_model import depth_mm, unproject
from lfrig.decode.optics.geometry import pixel_centres
from lfrig.decode.sensor.images import encode_png
from lfrig.decode.support.arrays import Array, linear_to_display
from lfrig.decode.support.files import write_bytes

FILES = ("disparity.pfm", "confidence.pfm", "disparity.png", "depth_mm.pfm", "points.ply")
LEAST_CONFIDENCE = 0.3  # for a point of the cloud


def disparity_at(lf: LightField, distance_mm: float) -> float:
    if (model := lf.camera_model) is None:
        raise RigError(
            "has no depth calibration, so give a disparity instead. Pairs get one from three or more boards."
        )
    return model["focal_px"] * model["baseline_mm"] * (1 / distance_mm - 1 / model["focus_mm"])


def write_depth(folder: Path, lf: LightField, found: DepthMap) -> list[Path]:
    """Disparity and confidence; with a camera model, also depth in mm and a point cloud."""
    low, high = np.quantile(found.disparity, [0.01, 0.99])
    shades = (np.clip((found.disparity - low) / max(high - low, 1e-6), 0, 1) * 255).astype(np.uint8)
    files = {
        "disparity.pfm": _pfm(found.disparity),
        "confidence.pfm": _pfm(found.confidence),
        "disparity.png": encode_png(cv2.applyColorMap(shades, cv2.COLORMAP_VIRIDIS)[..., ::-1]),
    }
    if model := lf.camera_model:
        depth = depth_mm(model, found.disparity)
        kept = (found.confidence >= LEAST_CONFIDENCE) & np.isfinite(depth)
        points = (
            unproject(model, pixel_centres(*depth.shape[::-1])[kept], depth[kept]) if kept.any() else np.empty((0, 3))
        )
        files |= {
            "depth_mm.pfm": _pfm(depth),
            "points.ply": _ply(points, linear_to_display(lf.centre[kept] * np.ones(3))),
        }
    for name, data in files.items():
        write_bytes(folder / name, data)
    return [folder / name for name in files]


def summary_of(lf: LightField, found: DepthMap) -> dict[str, Any]:
    """The range, far to near, of all but a hundredth of the confident pixels at each end. None if there are none."""
    confident = found.disparity[found.confidence >= LEAST_CONFIDENCE]
    ends = np.quantile(confident, [0.01, 0.99]) if confident.size else None
    in_mm = depth_mm(lf.camera_model, ends) if lf.camera_model and ends is not None else None
    return {
        "disparity_range": None if ends is None else ends.tolist(),
        "depth_range_mm": None if in_mm is None else [float(mm) if np.isfinite(mm) else None for mm in in_mm],
        "confident_share": confident.size / found.disparity.size,
    }


def in_words(summary: dict[str, Any]) -> str:
    if summary["disparity_range"] is None:
        return "No part of the map is sure: the views show too little detail or parallax."
    text = "Disparity runs from {:+.3f} to {:+.3f} px a view step".format(*summary["disparity_range"])
    if summary["depth_range_mm"]:
        text += ", or from {} to {}".format(*(f"{mm:.0f} mm" if mm else "infinity" for mm in summary["depth_range_mm"]))
    return f"{text}. {summary['confident_share']:.0%} of the map is sure; the rest is filled in from around."


def _pfm(image: Array) -> bytes:
    return bytes(cv2.imencode(".pfm", image.astype(np.float32))[1])


def _ply(points_mm: Array, colours: Array) -> bytes:
    vertices = np.empty(len(points_mm), [("point", "<f4", 3), ("colour", "u1", 3)])
    vertices["point"], vertices["colour"] = points_mm, colours
    properties = [f"property float {axis}" for axis in "xyz"] + [
        f"property uchar {c}" for c in ("red", "green", "blue")
    ]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment millimetres; x right, y down, z away",
        f"element vertex {len(vertices)}",
        *properties,
        "end_header",
        "",
    ]
    return "\n".join(header).encode() + vertices.tobytes()
