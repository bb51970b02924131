"""The 4D Light Field Benchmark's folders: numbered 8-bit views, row by row, and parameters.cfg."""

import configparser
import io
import re
from math import isqrt
from pathlib import Path

import numpy as np

from lfrig.decode.lightfield import LightField
from lfrig.decode.sensor.images import encode_png
from lfrig.decode.support.arrays import as_rgb_up_to_white, linear_to_display
from lfrig.decode.support.files import write_bytes, write_text

VIEW_NAME = re.compile(r"input_Cam(\d+)", re.IGNORECASE)
SENSOR_MM = 35.0  # only its ratio to the focal length matters
PINHOLE_F_NUMBER = 100


def hci_view_files(images: list[Path]) -> dict[tuple[int, int], Path]:
    """Those of a folder's images that are named as views, by (row, column)."""
    numbered = {int(match[1]): path for path in images if (match := VIEW_NAME.fullmatch(path.stem))}
    side = isqrt(max(numbered, default=0)) + 1
    return {divmod(number, side): path for number, path in numbered.items()}


def write_hci(folder: Path, lf: LightField) -> None:
    for number, view in enumerate(lf.views.reshape(-1, *lf.centre.shape)):
        write_bytes(folder / f"input_Cam{number:03}.png", encode_png(linear_to_display(as_rgb_up_to_white(view))))
    write_text(folder / "parameters.cfg", _parameters(folder.name, lf))


def _parameters(name: str, lf: LightField) -> str:
    """With every key that the benchmark's own reader asks for; those that no calibration gives are nan."""
    from lfrig.decode.depth import estimate_depth  # numba is slow to load, and reading does without it

    side, _, height, width, _ = lf.views.shape
    model = lf.camera_model or dict.fromkeys(["focal_px", "baseline_mm", "focus_mm"], np.nan)
    far, near = np.quantile(estimate_depth(lf).disparity, [0.01, 0.99]).round(3)
    lenslets = lf.provenance.lenslets
    sections: dict[str, dict[str, object]] = {
        "intrinsics": {
            "focal_length_mm": model["focal_px"] * SENSOR_MM / max(width, height),
            "image_resolution_x_px": width,
            "image_resolution_y_px": height,
            "sensor_size_mm": SENSOR_MM,
            "fstop": PINHOLE_F_NUMBER,
        },
        "extrinsics": {
            "num_cams_x": side,
            "num_cams_y": side,
            "baseline_mm": model["baseline_mm"],
            "focus_distance_m": model["focus_mm"] / 1000,
            **{f"center_cam_{axis}": 0 for axis in ("x_m", "y_m", "z_m", "rx_rad", "ry_rad", "rz_rad")},
        },
        "meta": {
            "scene": name.replace("%", "%%"),
            "category": "lfrig",
            **dict.fromkeys(["date", "version", "authors", "contact"], ""),
            "disp_min": far,
            "disp_max": near,
            "frustum_disp_min": far,
            "frustum_disp_max": near,
            "depth_map_scale": 1,
            "lenslet_pitch_px": lenslets.pitch_px if lenslets else np.nan,
        },
    }
    parser = configparser.ConfigParser()
    parser.read_dict(sections)
    text = io.StringIO()
    parser.write(text)
    return text.getvalue()
