"""Which calibration applies to a shot.

It is worked out afresh from the shots' times and from what is measured in them, never from the order of arrival.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice, takewhile
from typing import get_args

from lfrig.calibration.registration.borrowing import Neighbour, filled_in
from lfrig.calibration.registration.drift import Drift
from lfrig.decode.errors import RigError
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.records import CalibrationRecord, Kind, Shot

NEIGHBOURS = 5  # on each side; the rig may have drifted too far since a shot beyond them
BOARDS_ASKED = 3  # on each side, until one shows the focus ring
NO_CALIBRATION = "has no calibration yet. `rig status` says what is needed."
OTHER_LAMP = "was shot under the light of {}, which no calibration has used yet. Run `rig calibrate`."
FAILED_LAMP = "follows {}, which failed. Take another chart shot, or reject that one if the lamp is the same."

DriftOf = Callable[[Shot, CalibrationRecord], Drift]
"""What a shot itself shows against a calibration. It raises RigError if the shot cannot be read."""


class Unmeasured(Exception):
    """The answer needs a measurement that is not stored."""


@dataclass(frozen=True)
class Applied:
    record: CalibrationRecord | None
    drift: Drift | None = None
    """None if the shot has not been measured against it."""
    reason: str = NO_CALIBRATION
    """Why there is no record."""

    def complete(self) -> CalibrationRecord:
        if self.record is None:
            raise RigError(self.reason)
        if self.record.missing:
            lacks = " and ".join(self.record.missing)
            raise RigError(f"its calibration {self.record.id} lacks {lacks}. `rig status` says what is needed.")
        return self.record


def in_time_order(shots: list[Shot]) -> list[Shot]:
    """By the lf file's time. A shot that has none follows the one that came into the workspace before it."""
    times = {}
    time = datetime.min
    for shot in sorted(shots, key=lambda shot: shot.number):
        if "lf" in shot.files and (taken := shot.files["lf"].exif.taken):
            time = taken
        times[shot.name] = time
    return sorted(shots, key=lambda shot: (times[shot.name], shot.number))


class Timeline:
    """A workspace's shots in the order taken, with the calibrations in use."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.shots = in_time_order(workspace.shots())
        self.in_use = workspace.in_use()
        self.all_records = workspace.calibrations()
        self.records = [r for r in self.all_records if self.in_use is None or r.id in self.in_use.calibrations]
        self.failed_charts = dict(self.in_use.failed_charts) if self.in_use else {}
        self.usable = [shot for shot in self.shots if shot.usable]
        self._places = {shot.name: place for place, shot in enumerate(self.shots)}
        self._by_kind = {kind: [shot for shot in self.usable if shot.kind == kind] for kind in get_args(Kind)}
        self._inputs = {record.id: self._inputs_of(record) for record in self.all_records}

    @property
    def latest(self) -> CalibrationRecord | None:
        """That of the rig as it stands now."""
        return next((r for r in reversed(self.records) if self.in_use is None or r.id == self.in_use.latest), None)

    def place(self, shot: Shot) -> int:
        return self._places[shot.name]

    def of_kind(self, kind: str) -> list[Shot]:
        """The usable ones."""
        return self._by_kind[kind]

    def has_failed(self, chart: Shot) -> bool:
        return chart.fingerprint in self.failed_charts

    @property
    def good_charts(self) -> list[Shot]:
        return [chart for chart in self.of_kind("chart") if not self.has_failed(chart)]

    def chart_for(self, shot: Shot) -> Shot | None:
        """A second chart stands for a change of lamp, so it is the last one before the shot, or else the first.

        For one that failed, a good one with no scene between them stands in, or else the next good one. If there is
        none, the lamp is unknown, and it is the failed one.
        """
        good = self.good_charts
        before = [chart for chart in self.of_kind("chart") if self.place(chart) <= self.place(shot)]
        if not good or not before:
            return next(iter(good), None)
        last = before[-1]
        with_no_scene_between = takewhile(lambda other: other.kind != "scene", self._beside(last, -1))
        return next(
            (other for other in chain([last], with_no_scene_between, self._beside(last, 1)) if other in good), last
        )

    def as_stored(self, shot: Shot) -> Applied:
        """`applied`, with nothing measured anew. Where something would have to be, it gives the likeliest record."""

        def stored_drift(other: Shot, record: CalibrationRecord) -> Drift:
            review = self.workspace.review_of(other)
            if review is None or record.key not in review.measured:
                raise Unmeasured
            return review.measured[record.key]

        try:
            return self.applied(shot, stored_drift)
        except Unmeasured:
            return Applied(self._candidates(shot)[0])

    def applied(self, shot: Shot, drift_of: DriftOf) -> Applied:
        """The calibration nearest in time that the shot fits, or else the nearest."""
        candidates = self._candidates(shot)
        if not candidates:
            chart = self.chart_for(shot)
            if chart is None or all(record.missing for record in self.records):
                return Applied(None)
            return Applied(None, reason=(FAILED_LAMP if self.has_failed(chart) else OTHER_LAMP).format(chart.name))
        if shot.kind == "dark" or not shot.complete:
            return Applied(candidates[0], Drift())
        tried = []
        for record in candidates:
            tried.append(Applied(record, drift := self.drift_under(shot, record, drift_of)))
            if not drift.moved:
                return tried[-1]
        return tried[0]

    def drift_under(self, shot: Shot, record: CalibrationRecord, drift_of: DriftOf) -> Drift:
        """A scene's includes what only the shots around it can show."""
        drift = drift_of(shot, record)
        if shot.kind != "scene" or drift.moved:
            return drift
        before, after = (self._neighbours(shot, way, record, drift_of) for way in (-1, 1))
        drift = filled_in(drift, self.place(shot), before, after, aligned="alignment" not in record.missing)
        if shot.bound_to == record.id:
            return drift
        doubts = (self._turned_focus(shot, way, record, drift_of) for way in (-1, 1))
        return replace(drift, focus_in_doubt=next(filter(None, doubts), None))

    def _inputs_of(self, record: CalibrationRecord) -> list[Shot]:
        used = record.used
        return [shot for shot in self.shots if shot.complete and shot.fingerprint in used]

    def _candidates(self, shot: Shot) -> list[CalibrationRecord]:
        """Those made before the shot come first, the latest leading, and then those made after it."""
        if bound := [record for record in self.all_records if record.id == shot.bound_to]:
            return bound
        chart = self.chart_for(shot)

        def has_its_lamp(record: CalibrationRecord) -> bool:
            charts = [other for other in self._inputs[record.id] if other.kind == "chart"]
            return shot.kind != "scene" or not charts or charts[-1] == chart

        def remoteness(record: CalibrationRecord) -> tuple[bool, bool, int, int]:
            inputs = self._inputs[record.id]
            boards, whites = ([self.place(s) for s in inputs if s.kind == kind] for kind in ("board", "white"))
            ahead = min(boards or whites, default=0) - self.place(shot)
            return bool(record.missing), ahead > 0, abs(ahead), -int(record.id)

        return sorted(filter(has_its_lamp, self.records), key=remoteness)

    def _beside(self, shot: Shot, way: int) -> Iterator[Shot]:
        """The usable shots before it (`way` -1) or after it (1), nearest first."""
        places = range(self.place(shot) + way, len(self.shots) if way > 0 else -1, way)
        return (self.shots[place] for place in places if self.shots[place].usable)

    def _neighbours(self, shot: Shot, way: int, record: CalibrationRecord, drift_of: DriftOf) -> Iterator[Neighbour]:
        """Each is measured only when it is asked for."""
        for other in islice((other for other in self._beside(shot, way) if other.kind != "dark"), NEIGHBOURS):
            with suppress(RigError):  # its own check reports that
                yield Neighbour(other.name, self.place(other), drift_of(other, record))

    def _turned_focus(self, scene: Shot, way: int, record: CalibrationRecord, drift_of: DriftOf) -> str | None:
        """The nearest board on that side, if it shows that the focus ring has turned. No scene can show that."""

        def shows_turn(board: Shot) -> bool | None:
            if board in self._inputs[record.id]:
                return False
            with suppress(RigError):
                drift = drift_of(board, record)
                return "focus" in drift.moved if drift.focus else None
            return None

        boards = [board for board in self.of_kind("board")[::way] if (self.place(board) - self.place(scene)) * way > 0]
        for board in boards[:BOARDS_ASKED]:
            turned = shows_turn(board)
            if turned and (retake := self.board_after(board)) and shows_turn(retake) is False:
                continue  # it was only a bad board
            if turned is not None:
                return board.name if turned else None
        return None

    def board_after(self, board: Shot) -> Shot | None:
        """The next board, if no scene lies between them."""
        following = next((other for other in self._beside(board, 1) if other.kind in ("board", "scene")), None)
        return following if following and following.kind == "board" else None
