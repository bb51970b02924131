"""What a workspace holds, and what to do next."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from lfrig.decode.manifest import MANIFEST, Manifest
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.records import CalibrationRecord, Review, Shot
from lfrig.rig.workspace.setups import calibration_for

WANTED_BOARDS = 3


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
    calibration: str | None
    missing: list[str]
    bumps: list[str]
    dataset_pairs: int
    next: str


def problem_of(shot: Shot) -> str | None:
    if shot.rejected:
        return "rejected by the operator"
    if not shot.complete:
        return f"incomplete: {shot.fault or 'the capture was cut off'}"
    return shot.fault


def bumps(reviewed: list[tuple[Shot, Review]]) -> list[str]:
    """One sentence for each run of scenes in which the same parts changed beyond correction."""
    sentences = []
    for parts, members in groupby(reviewed, lambda item: sorted(item[1].moved)):
        run = list(members)
        if parts:
            span = f"from {run[0][0].name} to {run[-1][0].name}" if len(run) > 1 else f"in {run[0][0].name}"
            sentences.append(f"{span}: {'; '.join(run[0][1].moved.values())}")
    return sentences


def checked_scenes(
    workspace: Workspace, shots: list[Shot], records: list[CalibrationRecord]
) -> list[tuple[Shot, Review]]:
    """The usable scenes that have been checked against the calibration that now applies to them."""
    scenes = [(shot, calibration_for(shot, records)) for shot in shots if shot.kind == "scene" and shot.usable]
    return [
        (shot, review)
        for shot, record in scenes
        if record and (review := workspace.review_of(shot)) and review.calibration == record.id
    ]


def needs_closing_shots(shots: list[Shot]) -> bool:
    """Whether scenes have been shot since the last white or the last board."""
    kinds = [shot.kind for shot in shots if shot.usable]
    since = kinds[len(kinds) - kinds[::-1].index("scene") :] if "scene" in kinds else ["white", "board"]
    return not {"white", "board"} <= set(since)


def status(workspace: Workspace) -> Status:
    shots = workspace.shots()
    records = workspace.calibrations()
    applied = {shot.name: calibration_for(shot, records) for shot in shots}
    scenes = [shot for shot in shots if shot.kind == "scene" and shot.usable]
    reviewed = checked_scenes(workspace, shots, records)
    manifest_path = workspace.root / "dataset" / MANIFEST
    manifest = Manifest.read(manifest_path) if manifest_path.is_file() else None
    built = {(entry.name, entry.calibration) for entry in manifest.pairs} if manifest else set()
    excluded = {entry.name for entry in manifest.excluded} if manifest else set()

    present = [shot for shot in shots if shot.setup == shots[-1].setup and shot.usable]
    record = next((r for r in reversed(records) if shots and r.setup == shots[-1].setup), None)
    step = _next_calibration_step(workspace, present, record, any(not r.missing for r in records))
    if step is None and reviewed and reviewed[-1][1].moved and reviewed[-1][0].setup == shots[-1].setup:
        step = "the rig has moved: take new white and board shots, run `rig calibrate`, then `rig bind`"
    if step is None and any(
        s.name not in excluded and (r := applied[s.name]) and (s.name, r.id) not in built for s in scenes
    ):
        step = "`rig build-dataset`, or `rig preview` to look at the latest scene"
    if step is None and len(scenes) < workspace.config.rig.target_pairs:
        step = f"`rig capture` for scene {len(scenes) + 1} of {workspace.config.rig.target_pairs}"
    return Status(
        str(workspace.root),
        workspace.config.rig.cameras,
        dict(Counter(shot.kind for shot in shots if shot.usable)),
        workspace.config.rig.target_pairs,
        [ShotStatus(s.name, s.kind, r.id if (r := applied[s.name]) else None, problem_of(s)) for s in shots],
        record.id if record else None,
        record.missing if record else ["lattice", "colour", "alignment"],
        bumps(reviewed),
        len(built),
        step or "`rig verify`; the dataset is complete",
    )


def _next_calibration_step(
    workspace: Workspace, shots: list[Shot], record: CalibrationRecord | None, has_colour: bool
) -> str | None:
    config = workspace.config
    counts = Counter(shot.kind for shot in shots)
    if record and not record.missing:
        return None
    if not shots and config.rig.cameras == "gphoto2" and not (config.lf.serial and config.hr.serial):
        return "`rig cameras` to assign the bodies, or `rig import --as white` if you have files"
    if not counts["white"]:
        return "`rig capture --as white`, with an evenly lit white target filling the field"
    if not counts["chart"] and not has_colour and (not record or "colour" in record.missing):
        return "`rig capture --as chart`, with the SpyderCheckr 24 held back until it all shows"
    if counts["board"] < WANTED_BOARDS and not counts["scene"]:
        return f"`rig capture --as board`: {WANTED_BOARDS} poses at least, 10 for good depth; see `rig targets`"
    return "`rig calibrate`"
