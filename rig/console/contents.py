"""All that the page shows of the workspace."""

from dataclasses import asdict
from typing import Any

from lfrig.decode.errors import counted
from lfrig.rig.capture.metering import SHUTTERS
from lfrig.rig.console.guide import Guide
from lfrig.rig.console.standing import Dataset, Faults, Standing
from lfrig.rig.console.wording import sentence
from lfrig.rig.preview import current_pages
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS, Config, seconds
from lfrig.rig.workspace.edit import splits_of
from lfrig.rig.workspace.records import Shot
from lfrig.rig.workspace.timeline import Timeline

ISOS = (100, 125, 160, 200, 250, 320, 400, 500, 640, 800, 1000, 1250, 1600, 3200, 6400)


def contents_of(workspace: Workspace, faults: Faults, cameras_busy: bool) -> dict[str, Any]:
    timeline = Timeline(workspace)
    # A shot that is still coming in is neither good nor incomplete yet.
    landing = [shot for shot in timeline.shots[-1:] if cameras_busy and not (shot.fault or workspace.review_of(shot))]
    guide, dataset = Guide(timeline), Dataset(timeline, faults)
    standings = {shot.name: dataset.standing_of(shot) for shot in timeline.shots if shot.kind == "scene"}
    buildable = sum(standing.state != "out" for standing in standings.values())
    splits, pages = splits_of(timeline.shots), current_pages(workspace)
    shots = [
        _shot(timeline, shot, standings.get(shot.name))
        | {"split": splits[shot.name] if shot.kind == "scene" else None, "preview": str(pages.get(shot.name, ""))}
        for shot in timeline.shots
        if shot not in landing
    ]
    return {
        "shots": shots,
        "next": asdict(guide.next_step(buildable, dataset.is_due)),
        "buildable": buildable,
        "target_pairs": workspace.config.rig.target_pairs,
        "calibration": _calibration(guide),
        "dataset": _dataset(dataset),
        "settings": _settings(workspace.config),
    }


def _shot(timeline: Timeline, shot: Shot, standing: Standing | None) -> dict[str, Any]:
    review = timeline.workspace.review_of(shot)
    latest = timeline.latest
    flags = [*(review.warnings if review else [])]
    if shot.kind == "scene":  # its standing says what keeps it out
        flags += review.registration.notes if review else []
    else:
        failed = timeline.failed_charts.get(shot.fingerprint) if shot.complete else None
        flags += filter(None, [shot.problem, failed, latest.rejected.get(shot.name) if latest else None])
    drift = timeline.as_stored(shot).drift if shot.usable and shot.kind == "scene" else None
    return shot.model_dump(include={"name", "number", "kind", "tags", "note", "rejected"}) | {
        "kind_in_doubt": bool(shot.fault and review and not shot.kind_confirmed),
        "flags": list(dict.fromkeys(map(sentence, flags))),
        "standing": standing and asdict(standing),
        "in_doubt": bool(drift and drift.focus_in_doubt),
        "decodes": bool(standing and (standing.state != "out" or (drift and drift.moved))),
        "review": review and review.model_dump(include={"clipped", "histograms"}),
    }


def _calibration(guide: Guide) -> dict[str, Any]:
    record, in_use = guide.record, guide.timeline.in_use
    warnings = in_use.problems if in_use else []
    verdicts = []
    if record:
        warnings = [
            *(f"{name} was left out: {why}" for name, why in record.rejected.items()),
            *record.warnings,
            *warnings,
        ]
        verdicts = [v.model_dump() | {"passed": v.passed, "remedy": sentence(v.remedy)} for v in record.verdicts]
    return {
        "id": record and record.id,
        **guide.overall._asdict(),
        "targets": list(map(asdict, guide.targets)),
        "verdicts": verdicts,
        "warnings": list(map(sentence, warnings)),
    }


def _dataset(dataset: Dataset) -> dict[str, Any]:
    text = "There is no dataset yet."
    if dataset.is_damaged:
        text = "The dataset's manifest is damaged. Building again mends it."
    elif dataset.manifest:
        ending = ", and is out of date. Build it again." if dataset.is_due else ", and is up to date."
        text = f"The dataset has {counted(len(dataset.pairs), 'pair')}{ending}"
    return {"text": text, "due": dataset.is_due, "exists": dataset.manifest is not None}


def _settings(config: Config) -> dict[str, Any]:
    def shutter(time_s: float) -> str:
        return next((name for name in SHUTTERS if seconds(name) == time_s), f"{time_s:g}")

    return {
        "arms": {arm: {"shutter": shutter(config.arm(arm).shutter), "iso": config.arm(arm).iso} for arm in ARMS},
        "choices": {"shutter": SHUTTERS, "iso": ISOS},
        "live_view": config.capture.live_view,
        "target": config.capture.target,
        "method": config.chart.method,
        "knobs": config.simulator.knobs.model_dump() if config.rig.cameras == "simulated" else None,
    }
