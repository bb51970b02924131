"""`rig check` and `rig bind`: find bumps, and give the shots after one their new calibration."""

from lfrig.decode.errors import RigError
from lfrig.decode.progress import Progress, quiet, track
from lfrig.rig.review import checked
from lfrig.rig.shots import Review, Shot
from lfrig.rig.stored import load_calibration
from lfrig.rig.workspace import Workspace, calibration_for


def check_scenes(workspace: Workspace, progress: Progress = quiet) -> list[tuple[Shot, Review]]:
    """Every usable, calibrated scene, measured against its calibration."""
    with workspace.writing():
        records = workspace.calibrations()
        scenes = [
            (s, r) for s in workspace.shots() if s.kind == "scene" and s.usable and (r := calibration_for(s, records))
        ]
        return [
            (s, checked(workspace, s, r.id, load_calibration(workspace, r)))
            for s, r in track(scenes, "Checking scenes", progress)
        ]


def bind(
    workspace: Workspace, names: list[str], calibration: str | None = None, progress: Progress = quiet
) -> dict[str, Review]:
    """Bind scenes to a calibration (default: the newest), where they fit it. Returns each one's review under it.

    With no names, it takes the scenes that have no calibration or are out of tolerance under their own.
    """
    with workspace.writing():
        records = workspace.calibrations()
        if not records:
            raise RigError("there is no calibration to bind to. Run `rig calibrate`.")
        record = workspace.calibration(calibration) if calibration else records[-1]
        if record.missing:
            raise RigError(
                f"calibration {record.id} lacks {' and '.join(record.missing)}. `rig status` says what is needed."
            )
        shots = [workspace.shot(name) for name in names]
        if wrong := [shot.name for shot in shots if shot.kind != "scene" or not shot.usable]:
            raise RigError(f"{wrong[0]} is not a usable scene, so it cannot be bound.")
        if not names:
            sound = {shot.name for shot, review in check_scenes(workspace, progress) if not review.moved}
            shots = [s for s in workspace.shots() if s.kind == "scene" and s.usable and s.name not in sound]
        reviews = {}
        for shot in track(shots, "Binding", progress):
            reviews[shot.name] = checked(workspace, shot, record.id, load_calibration(workspace, record))
            if not reviews[shot.name].moved:
                workspace.save(shot.changed(bound_to=record.id))
        return reviews
