"""`rig preview`: super-resolve a shot, and write a page to look at it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.depth.slopes import local_disparity
from lfrig.decode.errors import RigError, about
from lfrig.decode.lightfield import Pair, widest_stride
from lfrig.decode.optics.move import Move
from lfrig.decode.resample.hr import resample_hr
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.files import write_text
from lfrig.decode.support.progress import Progress, quiet
from lfrig.rig.calibrate.measuring import Measurer, checked
from lfrig.rig.dataset.scene import make_pair
from lfrig.rig.preview.page import preview_page
from lfrig.rig.status import status
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.loading import Frames, load_calibration
from lfrig.rig.workspace.records import Shot
from lfrig.rig.workspace.timeline import Timeline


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


def page_of(workspace: Workspace, name: str) -> Path:
    return workspace.root / "previews" / f"{name}.html"


def has_current_page(workspace: Workspace, name: str) -> bool:
    """Whether the shot's page was written after all that it depends on."""
    page = page_of(workspace, name)
    root = workspace.root
    sources = [workspace.shot_folder(name) / "shot.json", *root.glob("calibrations/**/*.json"), *root.glob("weights/*")]
    return page.is_file() and all(source.stat().st_mtime < page.stat().st_mtime for source in sources)


def warm_up(workspace: Workspace) -> None:
    """Load torch and the newest calibration, and run each kernel once: a first preview should not wait for that."""
    from lfrig.sr.inference import ViewRenderer
    from lfrig.sr.models import load_model

    model = load_model("warp")
    if (record := Timeline(workspace).latest) and not record.missing:
        calibration = load_calibration(workspace, record)
        white = calibration.lf.white
        hr = Frame(calibration.hr.response.white, calibration.hr.response.pattern)
        micro_image_drift(white, calibration.lf)
        lf = decode_views(white, calibration.lf, move=Move(white.size, (1.0, 0.0)))
        local_disparity(lf)
        ViewRenderer(lf.select(3), resample_hr(hr, calibration.hr_sampling(2)).pixels, model).captured(1, 1)


def preview(
    workspace: Workspace,
    name: str | None = None,
    model: str | None = None,
    scale: int = 2,
    device: str | None = None,
    progress: Progress = quiet,
    frames: Frames | None = None,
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
        from lfrig.sr.inference import super_resolve
        from lfrig.sr.models import default_model, load_model

        model = model or default_model(True, 3, scale, device)
        loaded = load_model(model, scale, device, tuned=workspace.weights_folder)
        pair = decoding.result()

    views = loaded.network.views or 3
    stride = widest_stride(pair.lf.valid_views, views)
    captured = pair.lf.select(views, stride)
    result = super_resolve(pair.lf.thinned(views, stride), pair.hr[scale].pixels, loaded, progress)
    bicubic = super_resolve(captured, None, load_model("bicubic", scale, "cpu"))
    registered = pair.lf.provenance.registered
    warnings = list(registered.moved.values()) if registered else []
    done = Preview(page_of(workspace, shot.name), shot.name, warnings=warnings, **loaded.describe())
    disparity = local_disparity(pair.lf) * stride * scale
    write_text(done.page, preview_page(asdict(done), bicubic, result, disparity))
    return done


def _decoded(timeline: Timeline, shot: Shot, frames: Frames | None, scale: int) -> Pair:
    measurer = Measurer(timeline.workspace, shot, frames)
    return make_pair(measurer, checked(timeline, measurer), None, [scale])
