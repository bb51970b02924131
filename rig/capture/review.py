"""Judge each shot as it lands, while its target is still in place."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from lfrig.calibration.colour.chart_shot import fit_chart
from lfrig.calibration.geometry.board import find_board_in_views
from lfrig.calibration.geometry.coaching import describe_pose, next_pose
from lfrig.calibration.lenslets.flat import measure_lenslets, require_usable_dark, require_usable_white
from lfrig.calibration.procedure import Inputs, Source, calibrate_rig
from lfrig.calibration.quality.content import SAME_SCENE, best_pose, has_lattice, is_featureless, miniature
from lfrig.calibration.quality.exposure import clipped_share, highlight_level, histogram
from lfrig.calibration.quality.shake import shake_px
from lfrig.calibration.registration.drift import Drift
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.calibration.registration.shot import CalibratedShot, focus_drift
from lfrig.decode.errors import RigError, about
from lfrig.decode.optics.calibration import Calibration
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.sensor.images import THUMBNAIL_PX, encode_jpeg
from lfrig.decode.support.arrays import linear_to_display
from lfrig.decode.support.files import write_bytes
from lfrig.rig.calibrate import board_of, chart_settings_of
from lfrig.rig.calibrate.check import checked
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.loading import Frames, load_calibration, load_frames
from lfrig.rig.workspace.records import Review, Shot
from lfrig.rig.workspace.setups import calibration_for

CLIPPED_WARNING, DIM_WARNING = 0.005, 0.15
NEW_FORMAT = "the lf camera or its file format changed"
SWAPPED = "the arms are swapped: the hr file shows micro-images and the lf file does not."


def arms_are_swapped(frames: Frames) -> bool:
    return not has_lattice(frames["lf"]) and has_lattice(frames["hr"], surely=True)


def review_shot(workspace: Workspace, shot: Shot, frames: Frames, warnings: Sequence[str] = ()) -> tuple[Shot, Review]:
    """Store the review and a thumbnail of the newest shot.

    A shot that cannot serve gets its fault. A calibration shot that shows a change beyond correction starts a
    new setup.
    """
    with workspace.writing(), ThreadPoolExecutor(1) as pool:
        thumbnail = pool.submit(_write_thumbnail, workspace, shot, frames)
        try:
            review = _judge(workspace, shot, frames)
        except RigError as error:
            shot = workspace.save(shot.changed(fault=str(error)))
            review = Review()
        review = review.model_copy(
            update={
                "warnings": [*warnings, *review.warnings],
                "clipped": {arm: clipped_share(frame) for arm, frame in frames.items()},
                "histograms": {arm: histogram(frame) for arm, frame in frames.items()},
            }
        )
        if review.moved and shot.kind != "scene":
            shot = workspace.save(shot.changed(setup=shot.setup + 1))
        thumbnail.result()
        review.write(workspace.shot_folder(shot.name) / "review.json")
        record = calibration_for(shot, workspace.calibrations())
        if record and shot.kind == "scene" and shot.usable:
            review = checked(workspace, shot, record)
    return shot, review


def _judge(workspace: Workspace, shot: Shot, frames: Frames) -> Review:
    if shot.kind == "dark":
        for arm in ARMS:
            with about(f"the {arm} frame"):
                require_usable_dark(frames[arm])
        return Review()
    if arms_are_swapped(frames):
        raise RigError(f"{SWAPPED} Run `rig cameras --propose`.")
    if shot.kind == "white":
        for arm in ARMS:
            with about(f"the {arm} frame"):
                require_usable_white(frames[arm])

    warnings = _exposure_warnings(frames) + (_picture_warnings(frames) if shot.kind != "white" else [])
    record = calibration_for(shot, workspace.calibrations())
    others = workspace.shots() if shot.kind != "scene" else []
    earlier = [other for other in others if other.setup == shot.setup and other.usable and other != shot]
    calibration = load_calibration(workspace, record) if record else _from_white(workspace, earlier)
    id = record.id if record else None
    if shot.kind == "white":
        drift = _white_drift(frames["lf"], calibration)
        return Review(warnings=warnings).with_drift(id, drift, drift)
    if calibration is None:
        return Review(warnings=warnings)

    loaded = CalibratedShot(frames["lf"], frames["hr"], calibration)
    drift = loaded.lattice_drift() if shot.kind == "chart" else loaded.drift()
    pose = None
    hint = None
    if shot.kind == "chart" and not drift.moved:
        fit = fit_chart(shot.name, frames.__getitem__, calibration.lf, calibration.hr, chart_settings_of(workspace))
        warnings += [f"patch {patch} is left out: {reason}" for patch, reason in fit.check.left_out.items()]
    if shot.kind == "board" and not drift.moved:
        try:
            board = find_board_in_views(loaded.images(shot.name, drift.lattice), board_of(workspace))
            pose = describe_pose(board, (calibration.lf.grid.width, calibration.lf.grid.height))
            reviews = (workspace.review_of(other) for other in earlier if other.kind == "board")
            hint = next_pose([*(review.board_pose for review in reviews if review and review.board_pose), pose])
            drift = replace(drift, focus=focus_drift(board, calibration.intrinsics) if calibration.intrinsics else None)
        except RigError as error:
            warnings.append(str(error))
    return Review(warnings=warnings, board_pose=pose, hint=hint).with_drift(id, drift, drift)


def _white_drift(white: Frame, calibration: Calibration | None) -> Drift:
    """One that no calibration vouches for must have a lattice of its own that can be used."""
    drift = Drift()
    if calibration:
        response = calibration.lf.response
        same_format = (white.pattern, white.size) == (response.pattern, response.size)
        drift = micro_image_drift(white, calibration.lf) if same_format else Drift(lost=NEW_FORMAT)
    if drift.lattice is None or drift.moved:
        with about("the lf frame"):
            measure_lenslets(white)
    return drift


def _from_white(workspace: Workspace, earlier: list[Shot]) -> Calibration | None:
    """Before the first `rig calibrate`, a white and a dark shot are enough to judge the other targets."""

    def newest(kind: str) -> list[Source]:
        shots = [other for other in earlier if other.kind == kind][-1:]
        return [Source(other.name, load_frames(workspace, other).__getitem__) for other in shots]

    key = (workspace.root, *(other.files["lf"].sha256 for other in earlier if other.kind in ("white", "dark")))
    if key not in _provisional and (whites := newest("white")):
        _provisional.clear()
        with suppress(RigError):  # `rig calibrate` reports it, against the shot that is at fault
            _provisional[key] = calibrate_rig(
                Inputs(whites, newest("dark"), lf_up=workspace.config.rig.lf_up)
            ).calibration
    return _provisional.get(key)


_provisional: dict[tuple[object, ...], Calibration] = {}


def _exposure_warnings(frames: Frames) -> list[str]:
    warnings = []
    for arm, frame in frames.items():
        if (share := clipped_share(frame)) > CLIPPED_WARNING:
            warnings.append(f"the {arm} frame is clipped in {share:.1%} of its pixels; shorten its shutter")
        elif (level := highlight_level(frame)) < DIM_WARNING:
            warnings.append(f"the {arm} frame is underexposed (highlights at {level:.0%}); see `rig meter`")
    return warnings


def _picture_warnings(frames: Frames) -> list[str]:
    warnings = []
    if smear := shake_px(frames["hr"]):
        warnings.append(f"the hr frame looks shaken by about {smear:.0f} px; try live_view in rig.toml")
    lf, hr = (miniature(frames[arm]) for arm in ARMS)
    if not is_featureless(lf) and best_pose(lf, hr)[0] < SAME_SCENE:
        warnings.append("the arms do not seem to show the same scene")
    return warnings


def _write_thumbnail(workspace: Workspace, shot: Shot, frames: Frames) -> None:
    """Both raws side by side, as they lie on the sensors, roughly white-balanced."""
    panels = []
    for frame in frames.values():
        # Averaging down in two steps keeps the micro-images from beating with the thumbnail's pixels.
        width = max(round(THUMBNAIL_PX * frame.size[0] / frame.size[1]), 1)
        small = cv2.pyrDown(cv2.GaussianBlur(frame.reduced((2 * width, 2 * THUMBNAIL_PX)), (0, 0), 1.5))
        small = np.atleast_3d(small) * np.ones(3, np.float32)
        means = np.maximum(small.mean((0, 1)), 1e-4)
        panels.append(linear_to_display(small * means.max() / means / frame.clip_level))
    write_bytes(workspace.shot_folder(shot.name) / "thumbnail.jpg", encode_jpeg(np.hstack(panels), 85))
