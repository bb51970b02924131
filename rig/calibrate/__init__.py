"""`rig calibrate`: give every setup a calibration for each lamp that its scenes were shot under."""

from dataclasses import dataclass, field

from lfrig.calibration.procedure import ChartError
from lfrig.decode.errors import RigError
from lfrig.decode.support.progress import Progress, quiet
from lfrig.rig.calibrate.judging import judge_pending
from lfrig.rig.calibrate.making import calibration_from
from lfrig.rig.calibrate.setups import Divider, Setup
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.freshness import calibration_settings, calibration_shots
from lfrig.rig.workspace.loading import calibration_is_whole
from lfrig.rig.workspace.records import CalibrationRecord, InUse, Shot
from lfrig.rig.workspace.timeline import Timeline

NO_WHITE = "there is no white shot. Take one: `rig capture --as white`, or `rig import --as white`."


@dataclass
class _Made:
    records: list[CalibrationRecord] = field(default_factory=list)
    latest: CalibrationRecord | None = None
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


def calibrate(workspace: Workspace, progress: Progress = quiet) -> CalibrationRecord:
    """Make all the calibrations that the shots call for, and return that of the rig as it stands now.

    Those whose shots and settings have not changed are not made again.
    """
    with workspace.writing():
        judge_pending(workspace, progress)
        timeline = Timeline(workspace)
        if not timeline.of_kind("white"):
            _withdraw_those_of_rejected_whites(timeline)
            faulty = [shot for shot in timeline.shots if shot.kind == "white" and shot.fault and not shot.rejected]
            raise RigError(f"white shot {faulty[-1].name}: {faulty[-1].fault}" if faulty else NO_WHITE)
        made = _make_all(timeline, progress)
        latest = made.latest.id if made.latest else None
        _save_in_use(timeline, [record.id for record in made.records], latest, made.warnings)

    failed_charts = {
        c.name: why for c in timeline.of_kind("chart") if (why := timeline.failed_charts.get(c.fingerprint))
    }
    if made.latest is None:
        raise RigError(made.failure)
    if failed_charts and "colour" in made.latest.missing:
        raise RigError("chart shot {}: {}".format(*list(failed_charts.items())[-1]))
    faulty_shots = {s.name: s.fault for s in timeline.shots if s.fault and s.kind != "scene" and not s.rejected}
    rejected = faulty_shots | failed_charts | made.left_out | made.latest.rejected
    return made.latest.model_copy(update={"warnings": [*made.latest.warnings, *made.warnings], "rejected": rejected})


def mended_timeline(workspace: Workspace, progress: Progress = quiet) -> Timeline:
    """The timeline, once every review and calibration file that was missing or damaged has been made again."""
    judge_pending(workspace, progress)
    timeline = Timeline(workspace)
    listed = len(timeline.in_use.calibrations) if timeline.in_use else 0
    if len(timeline.records) < listed or not all(calibration_is_whole(workspace, r) for r in timeline.records):
        calibrate(workspace, progress)
        return Timeline(workspace)
    return timeline


def _withdraw_those_of_rejected_whites(timeline: Timeline) -> None:
    """No calibration can be made in their place, but no scene may pass as fitting them."""
    rejected = {s.fingerprint for s in timeline.shots if s.kind == "white" and s.complete and not s.usable}
    kept = [record.id for record in timeline.records if not rejected & record.used]
    if len(kept) < len(timeline.records):
        _save_in_use(timeline, kept, kept[-1] if kept else None, [])


def _save_in_use(timeline: Timeline, calibrations: list[str], latest: str | None, problems: list[str]) -> None:
    in_use = InUse(
        calibrations=list(dict.fromkeys(calibrations)),
        latest=latest,
        shots=calibration_shots(timeline),
        settings=calibration_settings(timeline.workspace),
        failed_charts=timeline.failed_charts,
        problems=problems,
    )
    timeline.workspace.save_in_use(in_use)


def _make_all(timeline: Timeline, progress: Progress) -> _Made:
    """A chart that fails changes which one lights each scene, so all is then worked out again without it."""
    timeline.failed_charts.clear()
    while True:
        try:
            return _make_with_charts(timeline, progress)
        except ChartError as error:
            timeline.failed_charts[timeline.workspace.shot(error.name).fingerprint] = error.reason


def _make_with_charts(timeline: Timeline, progress: Progress) -> _Made:
    divider = Divider(timeline, progress)
    setups = divider.setups()
    made = _Made(left_out=divider.unreadable)
    for k, setup in enumerate(setups):
        made.latest = None
        for chart in _charts_needed(timeline, setups, k):
            try:
                chosen = divider.with_chart(setup, chart, made.records)
                made.latest = calibration_from(timeline.workspace, chosen, progress)
                made.records.append(made.latest)
            except ChartError:
                raise
            except RigError as error:
                made.latest = None
                made.failure = str(error)
                made.warnings.append(f"the shots from {timeline.shots[setup.start].name} on: {error}")
                made.records += _still_serving(timeline, setup)
    return made


def _still_serving(timeline: Timeline, setup: Setup) -> list[CalibrationRecord]:
    """A setup that cannot be calibrated now keeps the calibrations that it had."""
    whites = {white.fingerprint for white in setup.chosen.whites}
    return [r for r in timeline.records if whites & r.used and calibration_is_whole(timeline.workspace, r)]


def _charts_needed(timeline: Timeline, setups: list[Setup], k: int) -> list[Shot | None]:
    """Those of the scenes that may have been shot in setup `k`, in the order of time."""
    after = setups[k - 1].end if k else -1
    is_last = k == len(setups) - 1
    before = len(timeline.shots) if is_last else setups[k + 1].end
    lit = [scene for scene in timeline.of_kind("scene") if after < timeline.place(scene) < before]
    charts = [timeline.chart_for(scene) for scene in lit]
    charts = [chart for chart in charts if not (chart and timeline.has_failed(chart))]
    if is_last:
        charts.append(next(reversed(timeline.good_charts), None))
    return list({chart.name if chart else None: chart for chart in charts}.values())
