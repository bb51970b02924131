"""Refocus a light field by shifting and adding its views."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from lfrig.decode.depth import estimate_depth
from lfrig.decode.depth.maps import disparity_at
from lfrig.decode.errors import about
from lfrig.decode.layouts import files_of, read_light_field
from lfrig.decode.layouts.arrangement import MEASURED, Arrangement
from lfrig.decode.lightfield import INVALID, LightField
from lfrig.decode.outputs import Output
from lfrig.decode.sensor.images import encode_png
from lfrig.decode.support.arrays import Array, linear_to_display
from lfrig.decode.support.files import write_bytes
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.decode.support.shift import shifted


def refocus(lf: LightField, disparity: float, aperture: float = 1.0) -> Array:
    """(H, W, C), sharp at that disparity (per step of the grid), through that share of the pupil's width."""
    places = np.argwhere(lf.valid_views)
    steps = (places - (np.array(lf.valid_views.shape) - 1) / 2)[:, ::-1]
    distance = np.linalg.norm(steps, axis=1)
    inside = np.flatnonzero(distance <= max(aperture * distance.max(), distance.min()))

    def summed(chosen: Array) -> Array:
        """The views' sum, with the count of valid samples as a last channel."""
        total = np.zeros((*lf.centre.shape[:2], lf.centre.shape[2] + 1), np.float32)
        for k in chosen:
            place = tuple(places[k])
            lit = np.ones(total.shape[:2], bool) if lf.flags is None else lf.flags[place] & INVALID == 0
            total += shifted(np.dstack([lf.views[place], lit]), -disparity * steps[k])
        return total

    with ThreadPoolExecutor() as pool:
        total = np.sum(list(pool.map(summed, np.array_split(inside, 4))), 0)
    return np.asarray(np.maximum(total[..., :-1], 0) / np.maximum(total[..., -1:], 0.5))


def stack_disparities(lf: LightField, count: int, progress: Progress = quiet) -> list[float]:
    """That many, evenly from the scene's nearest things to its farthest."""
    found = estimate_depth(lf, progress)
    confident = found.disparity[found.confidence >= np.median(found.confidence)]
    far, near = np.quantile(confident, [0.01, 0.99])
    return [float(disparity) for disparity in np.linspace(near, far, count)]


def refocus_file(
    source: Path,
    out: Path,
    disparity: float | None = None,
    depth_mm: float | None = None,
    stack: int | None = None,
    aperture: float = 1.0,
    progress: Progress = quiet,
    force: bool = False,
    arrangement: Arrangement = MEASURED,
) -> dict[Path, float]:
    """Write one picture, or a folder with a `stack` of them. Returns each file's disparity."""
    output = Output(out, "refocus", files_of(source), force)
    if not stack:
        output.require_picture()
    with output.folder(lambda path: path.match("focus_*.png")) if stack else nullcontext(out.parent) as folder:
        lf, bits = read_light_field(source, arrangement=arrangement)
        with about(source):
            if stack:
                planes = {f"focus_{n:03}.png": d for n, d in enumerate(stack_disparities(lf, stack, progress))}
            else:
                planes = {out.name: disparity_at(lf, depth_mm) if depth_mm else disparity or 0.0}
        for name, plane in track(list(planes.items()), "Refocusing", progress):
            write_bytes(folder / name, encode_png(linear_to_display(refocus(lf, plane, aperture), bits)))
    return {out / name if stack else out: plane for name, plane in planes.items()}
