"""`rig check` and `rig bind`: follow the rig's drift from shot to shot, and find what cannot be corrected."""

import threading
from collections.abc import Iterable

from lfrig.calibration.registration.borrowing import Neighbour, filled_in, unknown_parts
from lfrig.calibration.registration.drift import Drift
from lfrig.calibration.registration.shot import CalibratedShot
from lfrig.decode.errors import RigError
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.loading import Frames, load_calibration, load_frames
from lfrig.rig.workspace.records import CalibrationRecord, Review, Shot, neighbours_of
from lfrig.rig.workspace.setups import calibration_for

_storing = threading.Lock()


def calibrated_shot(
    workspace: Workspace, shot: Shot, record: CalibrationRecord, frames: Frames | None = None
) -> CalibratedShot:
    frames = frames or load_frames(workspace, shot)
    return CalibratedShot(frames["lf"], frames["hr"], load_calibration(workspace, record))


def checked(
    workspace: Workspace, shot: Shot, record: CalibrationRecord, loaded: CalibratedShot | None = None
) -> Review:
    """A scene's review under that calibration. What it cannot show itself is taken from the shots around it."""
    stored = workspace.review_of(shot) or Review()
    own = drift = _own_drift(workspace, shot, record, loaded)
    if not own.moved and unknown_parts(own, "alignment" not in record.missing):
        before, after = (
            _measured_neighbours(workspace, side, record) for side in neighbours_of(shot, workspace.shots())
        )
        drift = filled_in(own, shot.number, before, after, "alignment" not in record.missing)
    review = stored.with_drift(record.id, own, drift)
    if review != stored:
        with _storing:
            review.write(workspace.shot_folder(shot.name) / "review.json")
    return review


def _own_drift(
    workspace: Workspace, shot: Shot, record: CalibrationRecord, loaded: CalibratedShot | None = None
) -> Drift:
    review = workspace.review_of(shot)
    if review and review.calibration == record.id and review.measured:
        return review.measured
    return (loaded or calibrated_shot(workspace, shot, record)).drift()


def _measured_neighbours(workspace: Workspace, shots: list[Shot], record: CalibrationRecord) -> Iterable[Neighbour]:
    """Each is measured only when it is asked for."""
    for shot in shots:
        try:
            yield Neighbour(shot.name, shot.number, _own_drift(workspace, shot, record))
        except (RigError, FileNotFoundError):
            continue  # its own check reports that


def check_scenes(workspace: Workspace, progress: Progress = quiet) -> list[tuple[Shot, Review]]:
    """Every usable, calibrated scene, measured against its calibration."""
    with workspace.writing():
        records = workspace.calibrations()
        scenes = [
            (s, r) for s in workspace.shots() if s.kind == "scene" and s.usable and (r := calibration_for(s, records))
        ]
        return [(s, checked(workspace, s, r)) for s, r in track(scenes, "Checking scenes", progress)]


def bind(
    workspace: Workspace, names: list[str], calibration: str | None = None, progress: Progress = quiet
) -> dict[str, Review]:
    """Bind scenes to a calibration (default: the newest), where they fit it. Returns each one's review under it.

    With no names, it takes the scenes that have no calibration or do not fit their own.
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
            usable = {shot.name for shot, review in check_scenes(workspace, progress) if not review.moved}
            shots = [s for s in workspace.shots() if s.kind == "scene" and s.usable and s.name not in usable]
        reviews = {}
        for shot in track(shots, "Binding", progress):
            reviews[shot.name] = checked(workspace, shot, record)
            if not reviews[shot.name].moved:
                workspace.save(shot.changed(bound_to=record.id))
        return reviews
