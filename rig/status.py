"""What a workspace holds, and what to do next. It measures nothing, and loads no heavy library."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from lfrig.calibration.registration.drift import Drift
from lfrig.decode.manifest import Manifest
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.freshness import calibration_is_due, dataset_is_due
from lfrig.rig.workspace.records import CalibrationRecord, Shot
from lfrig.rig.workspace.timeline import Applied, Timeline

WANTED_BOARDS = 3
CALIBRATE = "`rig calibrate`"
TAKE_WHITE = "`rig capture --as white`, with an evenly lit white target filling the field"
TAKE_CHART = "`rig capture --as chart`, with the SpyderCheckr 24 held back until it all shows"
TAKE_BOARDS = f"`rig capture --as board`: {WANTED_BOARDS} poses at least, 10 for good depth; see `rig targets`"


@dataclass(frozen=True)
class ShotStatus:
    name: str
    kind: str
    calibration: str | None
    problem: str | None


@dataclass(frozen=True)
class Status:
    workspace: str
    cameras: str
    counts: dict[str, int]
    target_pairs: int
    shots: list[ShotStatus]
    ignored: dict[str, str]
    """Folders under shots/ that are not used, and why."""
    calibration: str | None
    missing: list[str]
    bumps: list[str]
    dataset_pairs: int
    dataset_out_of_date: bool
    next: str


def bumps(drifts: dict[str, Drift]) -> list[str]:
    """One sentence for each run of scenes in which the same parts changed beyond correction."""
    sentences = []
    for parts, members in groupby(drifts, lambda name: sorted(drifts[name].moved)):
        run = list(members)
        if parts:
            span = f"from {run[0]} to {run[-1]}" if len(run) > 1 else f"in {run[0]}"
            sentences.append(f"{span}: {'; '.join(drifts[run[0]].moved.values())}")
    return sentences


def stored_drifts(timeline: Timeline) -> dict[str, Drift]:
    """Of the usable scenes that have been measured against the calibration that applies to them."""
    return {scene.name: drift for scene in timeline.of_kind("scene") if (drift := timeline.as_stored(scene).drift)}


def needs_closing_shots(timeline: Timeline) -> bool:
    """Whether scenes have been shot since the last white or the last board."""
    kinds = [shot.kind for shot in timeline.usable]
    since = kinds[len(kinds) - kinds[::-1].index("scene") :] if "scene" in kinds else ["white", "board"]
    return not {"white", "board"} <= set(since)


def since_last_change(timeline: Timeline) -> list[Shot]:
    """The usable shots, from the last run of calibration shots that did not fit the calibration of their day."""
    start = 0
    in_run = False
    for place, shot in enumerate(timeline.usable):
        if shot.kind != "dark":
            review = timeline.workspace.review_of(shot) if shot.kind != "scene" else None
            changed = bool(review and review.moved)
            start = place if changed and not in_run else start
            in_run = changed or (in_run and shot.kind != "scene")
    return timeline.usable[start:]


def status(workspace: Workspace) -> Status:
    timeline = Timeline(workspace)
    applied = {shot.name: timeline.as_stored(shot) for shot in timeline.shots}
    scenes = {scene.name: applied[scene.name] for scene in timeline.of_kind("scene")}
    latest = timeline.latest
    manifest = Manifest.read_if_whole(workspace.dataset_folder)
    pairs = manifest.pairs if manifest else []
    due = dataset_is_due(timeline, manifest)

    step = _calibration_step(timeline, latest, scenes)
    if step is None and due:
        step = "`rig build-dataset`, or `rig preview` to look at the latest scene"
    target = workspace.config.rig.target_pairs
    if step is None and len(scenes) < target:
        step = f"`rig capture` for scene {len(scenes) + 1} of {target}"
    return Status(
        workspace=str(workspace.root),
        cameras=workspace.config.rig.cameras,
        counts=dict(Counter(shot.kind for shot in timeline.usable)),
        target_pairs=target,
        shots=[
            ShotStatus(shot.name, shot.kind, record.id if (record := applied[shot.name].record) else None, shot.problem)
            for shot in timeline.shots
        ],
        ignored=workspace.ignored_folders(),
        calibration=latest.id if latest else None,
        missing=latest.missing if latest else ["lattice", "colour", "alignment"],
        bumps=bumps({name: found.drift for name, found in scenes.items() if found.drift}),
        dataset_pairs=len(pairs),
        dataset_out_of_date=due or any(pair.out_of_date for pair in pairs),
        next=step or "`rig verify`; the dataset is complete",
    )


def _calibration_step(timeline: Timeline, latest: CalibrationRecord | None, scenes: dict[str, Applied]) -> str | None:
    config, in_use = timeline.workspace.config, timeline.in_use
    if not timeline.shots and config.rig.cameras == "gphoto2" and not (config.lf.serial and config.hr.serial):
        return "`rig cameras` to assign the bodies, or `rig import` if you have files"
    if not timeline.of_kind("white"):
        return TAKE_WHITE

    due = calibration_is_due(timeline)
    if latest is None or latest.missing:
        needs_colour = latest is None or "colour" in latest.missing
        if needs_colour and not timeline.good_charts:
            return TAKE_CHART
        present = Counter(shot.kind for shot in since_last_change(timeline))
        if due and (present["board"] >= WANTED_BOARDS or present["scene"]):
            return CALIBRATE
        if not due and in_use and in_use.latest is None:
            return f"calibrating failed for {in_use.problems[-1]}"
        return TAKE_CHART if needs_colour and latest and not due else TAKE_BOARDS
    waiting = [scene for scene in timeline.of_kind("scene") if scenes[scene.name].record is None]
    if not due and any((chart := timeline.chart_for(scene)) and timeline.has_failed(chart) for scene in waiting):
        return TAKE_CHART
    if not due and waiting and in_use and in_use.problems:
        return f"calibrating failed for {in_use.problems[0]}"
    if due or waiting:
        return CALIBRATE
    last = timeline.usable[-1]
    if last.kind != "dark" and (drift := timeline.as_stored(last).drift) and drift.moved:
        return "the rig has changed: take new white and board shots, then run `rig calibrate`"
    return None
