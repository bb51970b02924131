"""Tell the operator how a new shot fits the calibration, while its target is still in place."""

from contextlib import suppress

from lfrig.calibration.colour.chart_shot import fit_chart
from lfrig.calibration.geometry.board import find_board_in_views
from lfrig.calibration.geometry.coaching import describe_pose, next_pose
from lfrig.calibration.procedure import calibrate_rig
from lfrig.calibration.registration.shot import CalibratedShot
from lfrig.decode.errors import RigError
from lfrig.decode.optics.calibration import Calibration
from lfrig.rig.calibrate.making import Chosen, board_of, chart_settings_of, inputs_of
from lfrig.rig.calibrate.measuring import Measurer, checked
from lfrig.rig.status import since_last_change
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.loading import Frames
from lfrig.rig.workspace.records import Review, Shot
from lfrig.rig.workspace.timeline import Timeline

_provisional: dict[tuple[object, ...], Calibration] = {}


def review_shot(workspace: Workspace, shot: Shot, frames: Frames) -> Review:
    """Add to a judged shot's review its drift, and for a target, whether it is found."""
    timeline = Timeline(workspace)
    measurer = Measurer(workspace, shot, frames)
    with suppress(RigError):  # a calibration that cannot be read is made again by the next command that needs it
        applied = checked(timeline, measurer) if shot.usable else None
        if applied and shot.kind in ("board", "chart"):
            if applied.record and applied.drift and not applied.drift.lenslets_changed:
                _look_for_target(timeline, shot, measurer.calibrated(shot, applied.record))
            elif calibration := _from_last_white(timeline, shot):
                _look_for_target(timeline, shot, CalibratedShot(frames["lf"], frames["hr"], calibration))
    return workspace.review_of(shot) or Review()


def _look_for_target(timeline: Timeline, shot: Shot, loaded: CalibratedShot) -> None:
    workspace, calibration = timeline.workspace, loaded.calibration
    warnings: list[str] = []
    pose = hint = None
    target_found = True
    try:
        if shot.kind == "chart":
            frames = {"lf": loaded.lf, "hr": loaded.hr_frame}
            fit = fit_chart(shot.name, frames.__getitem__, calibration.lf, calibration.hr, chart_settings_of(workspace))
            warnings = [f"patch {patch} is left out: {reason}" for patch, reason in fit.check.left_out.items()]
        else:
            drift = loaded.lattice_drift()
            if drift.moved:
                raise RigError(f"{'; '.join(drift.moved.values())}. Take a new white shot.")
            board = find_board_in_views(loaded.images(shot.name, drift.lattice), board_of(workspace))
            pose = describe_pose(board, (calibration.lf.grid.width, calibration.lf.grid.height))
            reviews = (workspace.review_of(other) for other in since_last_change(timeline) if other.kind == "board")
            hint = next_pose([*(review.board_pose for review in reviews if review and review.board_pose), pose])
    except RigError as error:
        warnings = [str(error)]
        target_found = False
    found = {"target_found": target_found, "board_pose": pose, "hint": hint}
    workspace.update_review(shot, lambda old: old.model_copy(update=found | {"warnings": [*old.warnings, *warnings]}))


def _from_last_white(timeline: Timeline, shot: Shot) -> Calibration | None:
    """Until `rig calibrate` has run, the last white and dark shots are enough to look for the other targets."""
    whites, darks = (
        [other for other in timeline.of_kind(kind) if timeline.place(other) < timeline.place(shot)][-1:]
        for kind in ("white", "dark")
    )
    workspace = timeline.workspace
    key = (workspace.config.rig.lf_up, *(other.fingerprint for other in [*whites, *darks]))
    if whites and key not in _provisional:
        _provisional.clear()
        _provisional[key] = calibrate_rig(inputs_of(workspace, Chosen(whites, darks))).calibration
    return _provisional.get(key)
