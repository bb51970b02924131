"""Make one calibration from chosen shots and store it, unless it has been made before."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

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
from lfrig.decode.support.progress import Progress
from lfrig.decode.support.threads import mapped
from lfrig.rig.calibrate.verdicts import summarise, verdicts_of
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.freshness import calibration_settings, digest
from lfrig.rig.workspace.loading import calibration_is_whole, load_calibration, load_frame
from lfrig.rig.workspace.records import CalibrationRecord, Shot

DAMAGED = "its raws are missing or have changed. Import its files again."


@dataclass(frozen=True)
class Chosen:
    whites: list[Shot]
    darks: list[Shot] = field(default_factory=list)
    boards: list[Shot] = field(default_factory=list)
    scenes: list[Shot] = field(default_factory=list)
    chart: Shot | None = None
    chart_is_current: bool = False
    """Whether the hr arm was, when the chart was shot, as it is in the boards."""
    colour_from: CalibrationRecord | None = None
    """Lends the chart's colours, where the chart does not fit these whites."""

    @property
    def shots(self) -> list[Shot]:
        return [*self.whites, *self.darks, *([self.chart] if self.chart else []), *self.boards, *self.scenes]

    def without(self, damaged: list[Shot]) -> Chosen:
        """Raises RigError if no calibration can do without them."""
        whites, darks, boards, scenes = (
            [shot for shot in shots if shot not in damaged]
            for shots in (self.whites, self.darks, self.boards, self.scenes)
        )
        needed = self.whites[0] if not whites else self.chart if self.chart in damaged else None
        if needed:
            raise RigError(f"{needed.kind} shot {needed.name}: {DAMAGED}")
        return replace(self, whites=whites, darks=darks, boards=boards, scenes=scenes)


def board_of(workspace: Workspace) -> Board:
    return Board(**workspace.config.board.model_dump())


def chart_settings_of(workspace: Workspace) -> ChartSettings:
    chart = workspace.config.chart
    given = {"lf": chart.lf_corners, "hr": chart.hr_corners}
    corners = {arm: np.array(points) for arm, points in given.items() if points}
    reference = read_reference(workspace.root / chart.reference) if chart.reference else SPYDERCHECKR_LAB
    return ChartSettings(reference, chart.method, corners)


def inputs_of(workspace: Workspace, chosen: Chosen, found_whole: bool = False) -> Inputs:
    """Raws that have just been `found_whole` are not hashed again."""

    def read(shot: Shot, arm: str) -> Frame:
        return read_frame(workspace.raw_path(shot, arm)) if found_whole else load_frame(workspace, shot, arm)

    def sources(shots: list[Shot]) -> list[Source]:
        return [Source(shot.name, partial(read, shot)) for shot in shots]

    return Inputs(
        whites=sources(chosen.whites),
        darks=sources(chosen.darks),
        chart=sources([chosen.chart])[0] if chosen.chart and not chosen.colour_from else None,
        boards=sources(chosen.boards),
        scenes=sources(chosen.scenes),
        chart_is_current=chosen.chart_is_current,
        earlier=load_calibration(workspace, chosen.colour_from) if chosen.colour_from else None,
        lf_up=workspace.config.rig.lf_up,
        board=board_of(workspace),
        chart_settings=chart_settings_of(workspace),
    )


def calibration_from(workspace: Workspace, chosen: Chosen, progress: Progress) -> CalibrationRecord:
    """One whose file is damaged is made again under its own id. Shots whose raws are damaged are done without."""
    recipe = digest(
        FORMAT,
        calibration_settings(workspace),
        [(shot.kind, shot.fingerprint) for shot in chosen.shots],
        chosen.chart_is_current,
        chosen.colour_from.recipe if chosen.colour_from else None,
    )
    before = next((record for record in workspace.calibrations() if record.recipe == recipe), None)
    if before and calibration_is_whole(workspace, before):
        return before
    are_whole = mapped(workspace.raws_are_whole, chosen.shots)
    if damaged := [shot for shot, whole in zip(chosen.shots, are_whole, strict=True) if not whole]:
        record = calibration_from(workspace, chosen.without(damaged), progress)
        return record.model_copy(update={"rejected": record.rejected | {shot.name: DAMAGED for shot in damaged}})

    inputs = inputs_of(workspace, chosen, found_whole=True)
    outcome = calibrate_rig(inputs, progress)
    settings = workspace.config.model_dump(mode="json", include={"board": True, "chart": True, "rig": {"lf_up"}})
    record = before or CalibrationRecord(
        id=workspace.free_calibration_id(),
        made=datetime.now().astimezone(),
        recipe=recipe,
        inputs={shot.name: {arm: shot.files[arm].sha256 for arm in ARMS} for shot in chosen.shots},
        settings=settings | {"reference_lab": inputs.chart_settings.reference_lab.tolist()},
        missing=outcome.calibration.missing,
        summary=summarise(outcome),
        verdicts=verdicts_of(outcome),
        warnings=outcome.warnings,
        rejected=outcome.rejected,
    )

    from lfrig.rig.calibrate.report import report_page  # matplotlib is slow to load, and reviews do without it

    folder = workspace.calibration_folder(record.id)
    write_calibration(outcome.calibration, folder / "calibration.h5")
    write_text(folder / "report.html", report_page(record, outcome))
    record.write(folder / "calibration.json")
    return record
