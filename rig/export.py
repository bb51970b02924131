"""`rig export`: light fields in other tools' layouts. All hold sRGB-encoded values, cut off at white."""

import configparser
import io
import json
from pathlib import Path

import cv2
import h5py
import imageio.v3 as iio
import numpy as np
import scipy.io

from lfrig.decode.arrays import Array, linear_to_display, linear_to_srgb, linear_to_ycbcr
from lfrig.decode.depth import estimate_depth
from lfrig.decode.depth_files import camera_of
from lfrig.decode.errors import RigError, about
from lfrig.decode.files import atomic, write_bytes, write_text
from lfrig.decode.images import encode_png
from lfrig.decode.layouts import read_light_field, require_apart, scenes_under
from lfrig.decode.lightfield import LightField, widest_stride
from lfrig.decode.lightfield_file import read_h5_hr
from lfrig.decode.manifest import MANIFEST, Manifest
from lfrig.decode.progress import Progress, quiet, track
from lfrig.decode.view_folder import write_views

SUFFIXES = {"mat": ".mat", "basiclfsr": ".h5", "hci": "", "eslf": ".eslf.png", "views": "", "gif": ".gif"}
USUAL_VIEWS = {"mat": 5, "basiclfsr": 5, "hci": 9}
"""These layouts cannot mark a view as invalid, so they get a square that lies inside the pupil."""
ORBIT_FRAMES = 24


def export(
    source: Path | str,
    layout: str,
    out: Path | str,
    views: int | None = None,
    stride: int | None = None,
    scale: int = 2,
    progress: Progress = quiet,
) -> list[Path]:
    """Each light field of a dataset or a folder, or just one, into the folder `out`."""
    source, out, written = Path(source), Path(out), []
    manifest = source / MANIFEST
    paths = (
        [source / entry.path for entry in Manifest.read(manifest).pairs] if manifest.is_file() else scenes_under(source)
    )
    names = [path.name if path.is_dir() else path.stem for path in paths]
    if len(set(names)) < len(names):
        raise RigError(f"{source}: holds light fields of the same name. Export their folders one by one.")
    for path, name in zip(track(paths, "Exporting", progress), names, strict=True):
        target = out / f"{name}{SUFFIXES[layout]}"
        require_apart(target, path)
        lf, bits = read_light_field(path)
        hr = {s: image for s in (2, 4, 8) if path.suffix == ".h5" and (image := read_h5_hr(path, s)) is not None}
        with about(path):
            if count := views or min(USUAL_VIEWS.get(layout, 0), *lf.valid_views.shape):
                lf = lf.select(count, stride or (widest_stride(lf.valid_views, count) if lf.is_dense else 1))
            if layout in USUAL_VIEWS and not lf.valid_views.all():
                raise RigError("some of these views lie outside the pupil. Ask for fewer, or a smaller stride.")
            if layout == "mat":
                _mat(target, lf, hr)
            elif layout == "basiclfsr":
                _basiclfsr(target, lf, scale)
            elif layout == "hci":
                _hci(target, lf)
            elif layout == "eslf":
                _eslf(target, lf)
            elif layout == "gif":
                _orbit(target, lf)
            else:
                write_views(target, lf, bits)
        for factor, image in hr.items() if target.is_dir() else ():
            write_bytes(
                target / f"hr_x{factor}.png", encode_png(linear_to_display(image, 8 if layout == "hci" else 16))
            )
        written.append(target)
    return written


def _rgb(pixels: Array) -> Array:
    return np.asarray(np.minimum(pixels * np.ones(3, np.float32), 1))


def _mat(path: Path, lf: LightField, hr: dict[int, Array]) -> None:
    arrays = {"LF": lf.views} | {f"HR_x{scale}": image for scale, image in hr.items()}
    with atomic(path) as partial, partial.open("wb") as file:
        scipy.io.savemat(file, {name: linear_to_srgb(_rgb(array)) for name, array in arrays.items()})


def _basiclfsr(path: Path, lf: LightField, scale: int) -> None:
    """As its Generate_Data_for_Test.py makes them: the views are the truth, and their reduction the input."""
    import torch

    from lfrig.sr.pixels import resize

    side, _, height, width, _ = lf.views.shape
    truth = torch.from_numpy(linear_to_ycbcr(_rgb(lf.views[:, :, : height // 4 * 4, : width // 4 * 4]))).movedim(-1, 0)
    low = resize(truth, 1 / scale)
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        file.attrs["views"] = side
        for name, views in {"Hr_SAI_y": truth[0], "Lr_SAI_y": low[0], "Sr_SAI_cbcr": resize(low[1:], scale)}.items():
            file[name] = views.transpose(-3, -2).flatten(-4, -3).flatten(-2).mT.numpy()


def _hci(folder: Path, lf: LightField) -> None:
    """With every key that the benchmark's own reader asks for; those that no calibration gives are nan."""
    side, _, height, width, _ = lf.views.shape
    if any(folder.glob(f"input_Cam{side * side:03}.png")):
        raise RigError(
            f"{folder}: holds more views of another export, which would mix with these. Choose another folder."
        )
    for n, view in enumerate(lf.views.reshape(-1, height, width, lf.views.shape[-1])):
        write_bytes(folder / f"input_Cam{n:03}.png", encode_png(linear_to_display(_rgb(view))))
    model = camera_of(lf) or dict.fromkeys(["focal_px", "baseline_mm", "focus_mm"], np.nan)
    far, near = np.quantile(estimate_depth(lf).disparity, [0.01, 0.99]).round(3)
    sensor_mm = 35.0  # only its ratio to the focal length matters
    sections: dict[str, dict[str, object]] = {
        "intrinsics": {
            "focal_length_mm": model["focal_px"] * sensor_mm / max(width, height),
            "image_resolution_x_px": width,
            "image_resolution_y_px": height,
            "sensor_size_mm": sensor_mm,
            "fstop": 100,
        },
        "extrinsics": {
            "num_cams_x": side,
            "num_cams_y": side,
            "baseline_mm": model["baseline_mm"],
            "focus_distance_m": model["focus_mm"] / 1000,
            **{f"center_cam_{name}": 0 for name in ("x_m", "y_m", "z_m", "rx_rad", "ry_rad", "rz_rad")},
        },
        "meta": {
            **{
                "scene": folder.name.replace("%", "%%"),
                "category": "lfrig",
                "date": "",
                "version": "",
                "authors": "",
                "contact": "",
            },
            **{
                "disp_min": far,
                "disp_max": near,
                "frustum_disp_min": far,
                "frustum_disp_max": near,
                "depth_map_scale": 1,
            },
            "lenslet_pitch_px": lf.geometry.get("pitch_px", np.nan),
        },
    }
    parser, text = configparser.ConfigParser(), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    write_text(folder / "parameters.cfg", text.getvalue())


def _eslf(path: Path, lf: LightField) -> None:
    """For LFToolbox's LFReadESLF: alpha marks the valid views, and the .json gives their number."""
    rows, columns, height, width, _ = lf.views.shape
    bgra = np.zeros((height, rows, width, columns, 4), np.uint16)
    for row, column in np.argwhere(lf.valid_views):
        bgra[:, row, :, column, :3] = linear_to_display(lf.views[row, column], 16)[..., ::-1]
        bgra[:, row, :, column, 3] = 65535
    write_bytes(path, bytes(cv2.imencode(".png", bgra.reshape(height * rows, width * columns, 4))[1]))
    about_it = {"DecodeOptions": {"LFSize": [rows, columns, height, width, 4]}, "lfrig": lf.geometry}
    write_text(Path(f"{path}.json"), json.dumps(about_it, indent=2))


def _orbit(path: Path, lf: LightField) -> None:
    """The viewpoint goes round the pupil, just inside its edge."""
    places = np.argwhere(lf.valid_views)
    middle = (np.array(lf.valid_views.shape) - 1) / 2
    angles = np.linspace(0, 2 * np.pi, ORBIT_FRAMES, endpoint=False)
    ring = middle + np.c_[np.sin(angles), np.cos(angles)] * np.abs(places - middle).max() * 0.85
    chosen = places[np.linalg.norm(ring[:, None] - places, axis=-1).argmin(1)]
    frames = [
        linear_to_display(_rgb(lf.denoised(*place) if lf.is_dense else lf.views[tuple(place)])) for place in chosen
    ]
    write_bytes(path, iio.imwrite("<bytes>", frames, extension=".gif", duration=50, loop=0))
