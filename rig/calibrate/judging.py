"""Judge a shot by its own frames alone, so that the verdict does not depend on what else has arrived."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from lfrig.calibration.lenslets.flat import measure_lenslets, require_usable_dark, require_usable_white
from lfrig.calibration.quality.content import SAME_SCENE, best_pose, has_lattice, is_featureless, miniature
from lfrig.calibration.quality.exposure import clipped_share, highlight_level, histogram
from lfrig.calibration.quality.shake import shake_px
from lfrig.calibration.recognition import recognise
from lfrig.decode.errors import RigError, about
from lfrig.decode.sensor.images import THUMBNAIL_PX, encode_jpeg
from lfrig.decode.support.arrays import linear_to_display
from lfrig.decode.support.files import write_bytes
from lfrig.decode.support.progress import Progress, track
from lfrig.rig.calibrate.making import board_of
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.loading import Frames, load_frames
from lfrig.rig.workspace.records import Kind, Review, Shot

CLIPPED_WARNING, DIM_WARNING = 0.005, 0.15
SWAPPED = "the arms are swapped: the hr file shows micro-images and the lf file does not."


def arms_are_swapped(frames: Frames) -> bool:
    return has_lattice(frames["hr"], surely=True) and not has_lattice(frames["lf"])


def kind_of(workspace: Workspace, frames: Frames) -> Kind:
    return recognise(frames["lf"], frames["hr"], board_of(workspace))


def judge_shot(
    workspace: Workspace, shot: Shot, frames: Frames, folder: Path, warnings: Sequence[str] = ()
) -> tuple[Shot, Review]:
    """Write the shot's record, thumbnail and review into `folder`. A shot that cannot serve gets its fault.

    The review goes last: a shot that has none is judged again.
    """
    with ThreadPoolExecutor(1) as pool:
        thumbnail = pool.submit(_thumbnail, frames)
        try:
            _require_usable(workspace, shot, frames)
            warnings = [*warnings, *_warnings(shot, frames)]
        except RigError as error:
            shot = shot.changed(fault=str(error))
        review = Review(
            warnings=list(warnings),
            clipped={arm: clipped_share(frame) for arm, frame in frames.items()},
            histograms={arm: histogram(frame) for arm, frame in frames.items()},
        )
    shot.write(folder / "shot.json")
    write_bytes(folder / "thumbnail.jpg", thumbnail.result())
    review.write(folder / "review.json")
    return shot, review


def judge_pending(workspace: Workspace, progress: Progress) -> None:
    """Judge the shots whose review was cut off, lost or damaged."""
    pending = [s for s in workspace.shots() if s.complete and not s.fault and workspace.review_of(s) is None]
    for shot in track(pending, "Judging shots", progress):
        with suppress(RigError):  # whatever needs its raws reports that they cannot be read
            judge_shot(workspace, shot, load_frames(workspace, shot), workspace.shot_folder(shot.name))


def _require_usable(workspace: Workspace, shot: Shot, frames: Frames) -> None:
    if shot.kind == "dark":
        for arm in ARMS:
            with about(f"the {arm} frame"):
                require_usable_dark(frames[arm])
        return
    if arms_are_swapped(frames):
        raise RigError(f"{SWAPPED} Run `rig cameras --propose`.")
    if shot.kind == "white":
        for arm in ARMS:
            with about(f"the {arm} frame"):
                require_usable_white(frames[arm])
    if not shot.kind_confirmed:
        _require_kind(shot, kind_of(workspace, frames))
    if shot.kind == "white":
        with about("the lf frame"):
            measure_lenslets(frames["lf"])


def _require_kind(shot: Shot, seen: Kind) -> None:
    """A board or a chart that is not found looks like a scene. Calibrating tries harder, and reports on those."""
    if seen != shot.kind and not (seen == "scene" and shot.kind in ("board", "chart")):
        raise RigError(
            f"it looks like a {seen} shot, not a {shot.kind} shot. "
            f"Say which it is: `rig edit NAME --as {seen}`, or `--as {shot.kind}`."
        )


def _warnings(shot: Shot, frames: Frames) -> list[str]:
    if shot.kind == "dark":
        return []
    warnings = []
    for arm, frame in frames.items():
        if (share := clipped_share(frame)) > CLIPPED_WARNING:
            warnings.append(f"the {arm} frame is clipped in {share:.1%} of its pixels; shorten its shutter")
        elif (level := highlight_level(frame)) < DIM_WARNING:
            warnings.append(f"the {arm} frame is underexposed (highlights at {level:.0%}); see `rig meter`")
    if shot.kind == "white":
        return warnings
    if smear := shake_px(frames["hr"]):
        warnings.append(f"the hr frame looks shaken by about {smear:.0f} px; try live_view in rig.toml")
    lf, hr = (miniature(frames[arm]) for arm in ARMS)
    if not is_featureless(lf) and best_pose(lf, hr)[0] < SAME_SCENE:
        warnings.append("the arms do not seem to show the same scene")
    return warnings


def _thumbnail(frames: Frames) -> bytes:
    """Both raws side by side, as they lie on the sensors, roughly white-balanced."""
    panels = []
    for frame in frames.values():
        # Averaging down in two steps keeps the micro-images from beating with the thumbnail's pixels.
        width = max(round(THUMBNAIL_PX * frame.size[0] / frame.size[1]), 1)
        small = cv2.pyrDown(cv2.GaussianBlur(frame.reduced((2 * width, 2 * THUMBNAIL_PX)), (0, 0), 1.5))
        small = np.atleast_3d(small) * np.ones(3, np.float32)
        means = np.maximum(small.mean((0, 1)), 1e-4)
        panels.append(linear_to_display(small * means.max() / means / frame.clip_level))
    return encode_jpeg(np.hstack(panels), 85)
