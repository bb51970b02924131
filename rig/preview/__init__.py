"""`rig preview`: super-resolve a shot, and write a page to look at it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.depth.slopes import local_disparity
from lfrig.decode.errors import RigError, about
from lfrig.decode.lightfield import LightField, Pair, widest_stride
from lfrig.decode.optics.move import Move
from lfrig.decode.resample.hr import resample_hr
from lfrig.decode.resample.pair import hr_arm_of
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.files import write_text
from lfrig.decode.support.progress import Progress, quiet
from lfrig.rig.calibrate.measuring import Measurer, checked
from lfrig.rig.dataset.scene import make_pair
from lfrig.rig.preview.page import Shown, preview_page
from lfrig.rig.status import status
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.loading import Frames, load_calibration
from lfrig.rig.workspace.records import Shot
from lfrig.rig.workspace.timeline import Timeline

if TYPE_CHECKING:
    from lfrig.sr.models import Model

EPI_REACH = 0.7  # of the pupil's radius; views farther out are mostly ghosts


@dataclass(frozen=True)
class Preview:
    page: Path
    shot: str
    model: str
    weights: str
    weights_sha256: str | None
    scale: int
    device: str
    warnings: list[str]
    fallen_back: float | None = None
    """The share of the picture that could not be restored; None if the HR image was used as it was shot."""


def page_of(workspace: Workspace, name: str) -> Path:
    return workspace.root / "previews" / f"{name}.html"


def current_pages(workspace: Workspace) -> dict[str, int]:
    """When each shot's page was written, in ns, of those that were written after all that they depend on."""
    root = workspace.root
    shared = [*root.glob("calibrations/**/*.json"), *root.glob("weights/*.safetensors")]
    newest = max((path.stat().st_mtime_ns for path in shared), default=0)
    written = {page.stem: page.stat().st_mtime_ns for page in root.glob("previews/*.html") if page.is_file()}
    records = {name: workspace.shot_folder(name) / "shot.json" for name in written}
    return {
        name: time
        for name, time in written.items()
        if records[name].is_file() and time > max(newest, records[name].stat().st_mtime_ns)
    }


def warm_up(workspace: Workspace) -> None:
    """Load the libraries and the newest calibration, and run each step once, so that no preview waits for that."""
    from lfrig.sr.inference import ViewRenderer
    from lfrig.sr.models import load_model

    model = load_model("warp")
    if (record := Timeline(workspace).latest) and not record.missing:
        calibration = load_calibration(workspace, record)
        assert calibration.alignment
        white = calibration.lf.white
        hr = Frame(calibration.hr.response.white, calibration.hr.response.pattern)
        micro_image_drift(white, calibration.lf)
        lf = decode_views(white, calibration.lf, move=Move(white.size, (1.0, 0.0)))
        local_disparity(lf)
        pair_like = replace(lf, provenance=replace(lf.provenance, hr_arm=hr_arm_of(calibration.alignment)))
        ViewRenderer(pair_like, resample_hr(hr, calibration.hr_sampling(2)).pixels, model).at(1, 1)


def preview(
    workspace: Workspace,
    name: str | None = None,
    model: str | None = None,
    scale: int = 2,
    device: str | None = None,
    progress: Progress = quiet,
    frames: Frames | None = None,
    restore: bool = True,
) -> Preview:
    """Of the latest scene by default. The model defaults to HLFSSR for x2 on CUDA, and to `warp` otherwise.

    Weights that `rig train` left in the workspace stand in for the bundled ones of their name.
    """
    timeline = Timeline(workspace)
    scenes = [workspace.shot(name)] if name else timeline.of_kind("scene")
    if not scenes:
        raise RigError(f"there is no scene to preview. Next: {status(workspace).next}.")
    shot = scenes[-1]
    with about(f"shot {shot.name}"), ThreadPoolExecutor(1) as pool:
        if problem := shot.changed(rejected=False).problem:
            raise RigError(problem)
        decoding = pool.submit(_decoded, timeline, shot, frames, scale)  # it goes on while torch loads
        from lfrig.sr.models import default_model, load_model

        model = model or default_model(True, 3, scale, device)
        loaded = load_model(model, scale, device, tuned=workspace.weights_folder, restore=restore)
        pair = decoding.result()

    from lfrig.sr.restoration.pairs import fallback_warnings

    shown = _shown(pair, loaded, progress)
    review, registered = workspace.review_of(shot), pair.lf.provenance.registered
    warnings = [*(registered.moved.values() if registered else []), *(review.remarks if review else [])]
    enlargement = shown.result.provenance.enlargement
    fallen_back = enlargement.fallen_back if enlargement else None
    warnings = list(dict.fromkeys([*warnings, *fallback_warnings(fallen_back or 0)]))
    page = page_of(workspace, shot.name)
    done = Preview(page, shot.name, warnings=warnings, fallen_back=fallen_back, **loaded.describe())
    write_text(page, preview_page(asdict(done), shown))
    return done


def _shown(pair: Pair, model: Model, progress: Progress) -> Shown:
    from lfrig.sr.inference import super_resolve
    from lfrig.sr.models import load_model
    from lfrig.sr.ops.pixels import ycbcr_to_linear
    from lfrig.sr.restoration.pairs import as_model_takes_it
    from lfrig.sr.restoration.restored import Restoration

    lf, as_shot = pair.lf, pair.hr[model.scale].pixels
    views = model.network.views or 3
    stride = widest_stride(lf.valid_views, views)
    chosen = lf.select(views, stride)
    bicubic = super_resolve(chosen, None, load_model("bicubic", model.scale, "cpu"))
    steps = _cross_steps(lf)
    middle = len(lf.views) // 2
    crosses = {"as captured": lf.views[middle + steps[..., 1], middle + steps[..., 0]]}

    hr = as_model_takes_it(lf, as_shot, model)
    if not isinstance(hr, Restoration):
        result = super_resolve(lf.thinned(views, stride), hr, model, progress)
        return Shown(bicubic, result, as_shot, local_disparity(lf), crosses, lf)
    crosses["restored"] = ycbcr_to_linear(hr.views(steps.reshape(-1, 2)).unflatten(0, steps.shape[:2]))
    return Shown(bicubic, super_resolve(chosen, hr, model, progress), as_shot, hr.depth.disparity, crosses, lf)


def _cross_steps(lf: LightField) -> Array:
    """(2, N, 2): the views along the pupil's middle row, and down its middle column."""
    assert lf.provenance.lenslets
    reach = min(int(EPI_REACH * lf.provenance.lenslets.pupil_steps / 2), len(lf.views) // 2)
    return np.asarray(np.arange(-reach, reach + 1)[:, None] * np.eye(2, dtype=int)[:, None])


def _decoded(timeline: Timeline, shot: Shot, frames: Frames | None, scale: int) -> Pair:
    measurer = Measurer(timeline.workspace, shot, frames)
    return make_pair(measurer, checked(timeline, measurer), None, [scale])
