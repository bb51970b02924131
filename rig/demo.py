"""`rig demo`: the whole story on the simulated rig."""

from dataclasses import dataclass
from pathlib import Path

from lfrig.decode.errors import RigError
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.calibrate import calibrate
from lfrig.rig.capture import Session
from lfrig.rig.dataset import build_dataset
from lfrig.rig.preview import preview
from lfrig.rig.workspace import CONFIG, Workspace
from lfrig.rig.workspace.config import FULL_SIZE
from lfrig.rig.workspace.records import Kind

SHOTS: dict[Kind, int] = {"dark": 1, "white": 1, "chart": 1, "board": 8, "scene": 3}


@dataclass(frozen=True)
class Demo:
    workspace: Path
    report: Path
    dataset: Path
    preview: Path


def run_demo(folder: Path | str, full: bool = False, model: str | None = None, progress: Progress = quiet) -> Demo:
    """Capture, calibrate, build and preview. In a folder that holds an earlier demo, it carries on from there."""
    folder = Path(folder)
    if not (folder / CONFIG).exists():
        if folder.exists() and any(folder.iterdir()):
            raise RigError(f"{folder}: is not empty. Name a new folder for the demo.")
        Workspace.create(folder, simulated=True).configure(
            simulator={"width": FULL_SIZE[0], "height": FULL_SIZE[1]} if full else {}
        )
    workspace = Workspace(folder)
    if workspace.config.rig.cameras != "simulated" or (full and workspace.config.simulator.width != FULL_SIZE[0]):
        raise RigError(f"{folder}: is a workspace of another kind. Name a new folder for the demo.")

    have = [shot.kind for shot in workspace.shots() if shot.usable]
    wanted = [kind for kind, count in SHOTS.items() for _ in range(count - have.count(kind))]
    with Session(workspace) as session:
        for kind in track(wanted, "Capturing", progress):
            session.shoot(kind)
    record = calibrate(workspace, progress)
    built = build_dataset(workspace, progress=progress)
    page = preview(workspace, model=model, progress=progress).page
    return Demo(workspace.root, workspace.calibration_folder(record.id) / "report.html", built.folder, page)
