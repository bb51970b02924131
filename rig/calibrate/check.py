"""`rig check` and `rig bind`: follow the rig's drift from shot to shot, and overrule which calibration applies."""

from dataclasses import dataclass, field

from lfrig.decode.errors import RigError
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.calibrate import mended_timeline
from lfrig.rig.calibrate.measuring import Measurer, checked
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.records import Review


@dataclass(frozen=True)
class Checked:
    reviews: dict[str, Review] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)
    """The scenes that have no calibration or cannot be read, with the reason."""


def check_scenes(workspace: Workspace, progress: Progress = quiet) -> Checked:
    """Every usable scene, in the order of time, measured against the calibration that applies to it."""
    result = Checked()
    with workspace.writing():
        timeline = mended_timeline(workspace, progress)
        for scene in track(timeline.of_kind("scene"), "Checking scenes", progress):
            try:
                checked(timeline, Measurer(workspace, scene)).complete()
                result.reviews[scene.name] = workspace.review_of(scene) or Review()
            except RigError as error:
                result.unchecked[scene.name] = str(error)
    return result


def bind(
    workspace: Workspace, names: list[str], calibration: str | None = None, progress: Progress = quiet
) -> dict[str, dict[str, str]]:
    """Bind scenes to a calibration (default: the latest), where they themselves fit it.

    With no names, it takes the scenes that fit none as things stand. Returns what speaks against each; nothing, if it
    was bound.
    """
    with workspace.writing():
        timeline = mended_timeline(workspace, progress)
        record = workspace.calibration(calibration) if calibration else timeline.latest
        if record is None:
            raise RigError("there is no calibration to bind to. Run `rig calibrate`.")
        if record.missing:
            lacks = " and ".join(record.missing)
            raise RigError(f"calibration {record.id} lacks {lacks}. `rig status` says what is needed.")
        shots = [workspace.shot(name) for name in names]
        if wrong := [shot.name for shot in shots if shot.kind != "scene" or not shot.usable]:
            raise RigError(f"{wrong[0]} is not a usable scene, so it cannot be bound.")
        if not names:
            fitting = {name for name, review in check_scenes(workspace, progress).reviews.items() if not review.moved}
            shots = [scene for scene in timeline.of_kind("scene") if scene.name not in fitting]
        against = {}
        for shot in track(shots, "Binding", progress):
            bound = shot.changed(bound_to=record.id)
            against[shot.name] = timeline.drift_under(bound, record, Measurer(workspace)).moved
            if not against[shot.name]:
                workspace.save(bound)
        return against
