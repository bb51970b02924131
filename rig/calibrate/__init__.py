"""`rig calibrate`: choose the shots of each setup, calibrate, and store the result."""

from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from lfrig.calibration.colour.chart_shot import ChartSettings
from lfrig.calibration.colour.reference import SPYDERCHECKR_LAB
from lfrig.calibration.colour.reference_file import read_reference
from lfrig.calibration.geometry.board import Board
from lfrig.calibration.procedure import Inputs, Source, calibrate_rig
from lfrig.decode.errors import RigError
from lfrig.decode.optics.calibration import FORMAT, write_calibration
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.sensor.raw import read_frame
from lfrig.decode.support.files import write_text
from lfrig.decode.support.progress import Progress, quiet
from lfrig.rig.calibrate.verdicts import summarise, verdicts_of
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.loading import load_calibration
from lfrig.rig.workspace.records import CalibrationRecord, Shot
from lfrig.rig.workspace.setups import calibration_for

MOST_AVERAGED, MOST_SCENES = 8, 3


def board_of(workspace: Workspace) -> Board:
    return Board(**workspace.config.board.model_dump())


def chart_settings_of(workspace: Workspace) -> ChartSettings:
    chart = workspace.config.chart
    corners = {
        arm: np.array(points) for arm, points in zip(ARMS, (chart.lf_corners, chart.hr_corners), strict=True) if points
    }
    reference = read_reference(workspace.root / chart.reference) if chart.reference else SPYDERCHECKR_LAB
    return ChartSettings(reference, chart.method, corners)


def calibrate(workspace: Workspace, progress: Progress = quiet) -> CalibrationRecord:
    """Calibrate the rig as it stands now. If neither shots nor settings have changed, nothing is redone.

    Earlier setups whose scenes still wait for a calibration get theirs too.
    """
    with workspace.writing():
        shots = [shot for shot in workspace.shots() if shot.complete and not shot.rejected]
        latest = max((shot.setup for shot in shots), default=1)
        records = workspace.calibrations()
        waiting = {shot.setup for shot in shots if shot.kind == "scene" and calibration_for(shot, records) is None}
        warnings = []
        for setup in sorted(waiting - {latest}):
            try:
                _calibrate_setup(workspace, shots, setup, progress)
            except RigError as error:
                warnings.append(f"the scenes of setup {setup} stay uncalibrated: {error}")
        record = _calibrate_setup(workspace, shots, latest, progress)
        return record.model_copy(update={"warnings": [*record.warnings, *warnings]})


def _calibrate_setup(workspace: Workspace, shots: list[Shot], setup: int, progress: Progress) -> CalibrationRecord:
    own = [shot for shot in shots if shot.setup == setup]
    records = workspace.calibrations()

    def of_kind(kind: str, among: list[Shot] = own) -> list[Shot]:
        return [shot for shot in among if shot.kind == kind and not shot.fault]

    whites = of_kind("white")[-MOST_AVERAGED:]
    if not whites:
        for shot in reversed(own):
            if shot.kind == "white":
                raise RigError(f"white shot {shot.name}: {shot.fault}")
        since = " since the rig moved" if setup > 1 else ""
        raise RigError(
            f"there is no white shot{since}. Take one: `rig capture --as white`, or `rig import --as white`."
        )
    # A chart that was not found when it was shot is tried again: its corners may have been given since.
    charts = [shot for shot in reversed(own) if shot.kind == "chart"]
    # A bump does not change the sensors, so older dark frames still serve, if they fit the format.
    suffix = whites[-1].files["lf"].name
    older = [dark for dark in of_kind("dark", shots) if dark.setup < setup and dark.files["lf"].name == suffix]
    darks = (of_kind("dark") or older)[-MOST_AVERAGED:]
    scenes = [shot for shot in of_kind("scene") if not ((review := workspace.review_of(shot)) and review.moved)]
    chosen = {
        "whites": whites,
        "darks": darks,
        "charts": charts,
        "boards": of_kind("board"),
        "scenes": scenes[:MOST_SCENES],
    }

    chart = chart_settings_of(workspace)
    inputs = {shot.name: {arm: shot.files[arm].sha256 for arm in ARMS} for group in chosen.values() for shot in group}
    settings = workspace.config.model_dump(mode="json", include={"board": True, "chart": True, "rig": {"lf_up"}})
    settings["reference_lab"] = chart.reference_lab.tolist()
    settings["calibration_format"] = FORMAT  # one from an older release lacks what this one measures
    last = next((record for record in reversed(records) if record.setup == setup), None)
    if last and (last.inputs, last.settings) == (inputs, settings):
        return last

    earlier = next((record for record in reversed(records) if record.setup < setup and not record.missing), None)
    sources: dict[str, Any] = {
        kind: [Source(s.name, partial(_read, workspace, s)) for s in group] for kind, group in chosen.items()
    }
    outcome = calibrate_rig(
        Inputs(
            **sources,
            earlier=load_calibration(workspace, earlier) if earlier else None,
            lf_up=workspace.config.rig.lf_up,
            board=board_of(workspace),
            chart=chart,
        ),
        progress,
    )
    used = next((shot for shot in charts if outcome.chart and shot.name == outcome.chart.name), None)
    record = CalibrationRecord(
        id=f"{int(records[-1].id) + 1 if records else 1:04}",
        made=datetime.now().astimezone(),
        setup=setup,
        first_shot=used.number if used and (setup > 1 or used != charts[-1]) else 0,
        inputs=inputs,
        settings=settings,
        missing=outcome.calibration.missing,
        summary=summarise(outcome),
        verdicts=verdicts_of(outcome),
        warnings=outcome.warnings,
        rejected={s.name: s.fault for s in own if s.fault and s.kind not in ("scene", "chart")} | outcome.rejected,
    )

    from lfrig.rig.calibrate.report import report_page  # matplotlib is slow to load, and reviews do without it

    folder = workspace.calibration_folder(record.id)
    write_calibration(outcome.calibration, folder / "calibration.h5")
    write_text(folder / "report.html", report_page(record, outcome))
    record.write(folder / "calibration.json")
    return record


def _read(workspace: Workspace, shot: Shot, arm: str) -> Frame:
    return read_frame(workspace.raw_path(shot, arm))
