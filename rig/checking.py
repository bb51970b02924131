"""`rig check` and `rig bind`: find bumps, and give the shots after one their new calibration."""

from dataclasses import asdict, replace

from lfrig.calibration.drift import Drift, arms_drift, micro_image_drift
from lfrig.calibration.sighting import Sighting, green_views
from lfrig.decode.calibration import Calibration
from lfrig.decode.errors import RigError, about
from lfrig.decode.progress import Progress, quiet, track
from lfrig.rig.shots import Review, Shot
from lfrig.rig.stored import Frames, load_calibration, load_frames
from lfrig.rig.workspace import Workspace, calibration_for

DRIFT_VIEWS = 11  # all that the inner view and the disparity use


def checked(
    workspace: Workspace, shot: Shot, id: str, calibration: Calibration, frames: Frames | None = None
) -> Review:
    """A scene's review, with its drift measured against that calibration. It is measured once and kept."""
    review = workspace.review_of(shot) or Review()
    if review.calibration != id:
        drift = drift_of(frames or load_frames(workspace, shot), calibration)
        review = review.model_copy(update={"calibration": id, "drift": asdict(drift), "moved": drift.moved})
        review.write(workspace.shot_folder(shot.name) / "review.json")
    return review


def drift_of(frames: Frames, calibration: Calibration, arms: bool = True) -> Drift:
    with about("the lf frame"):
        drift = micro_image_drift(frames["lf"], calibration.lf)
    if not arms or calibration.alignment is None or "lattice" in drift.moved:
        return drift
    green = green_views(frames["lf"], calibration.lf, min(DRIFT_VIEWS, calibration.lf.lattice.max_views))
    with about("the hr frame"):
        sighting = Sighting.of("", green, calibration.lf, frames["hr"], calibration.hr.response)
    return replace(drift, arms_px=arms_drift(sighting, calibration.alignment))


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
