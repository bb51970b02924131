"""Divide the calibration shots into setups: spans in which the rig changed by no more than can be corrected.

White shots show the lf arm's aperture and focus. Boards show, besides, the hr arm and the focus ring. The division
depends only on the shots' times and on what is measured in them.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby, islice

from lfrig.decode.errors import RigError
from lfrig.decode.support.progress import Progress
from lfrig.rig.calibrate.making import Chosen, calibration_from
from lfrig.rig.calibrate.measuring import Measurer, fits_white
from lfrig.rig.workspace.records import CalibrationRecord, Shot
from lfrig.rig.workspace.timeline import Timeline

MOST_AVERAGED, MOST_BOARDS = 8, 24
MOST_SCENES, SCENES_TRIED = 3, 6


@dataclass(frozen=True)
class Setup:
    chosen: Chosen
    """With no chart."""
    start: int
    end: int
    """The places in time of its first calibration shot, and of its last."""
    follows: int = -1
    """The place of the last board of the setup before it, if that has the same whites."""


@dataclass
class Divider:
    timeline: Timeline
    progress: Progress
    unreadable: dict[str, str] = field(default_factory=dict)
    """Shots that were passed over, by name, with the reason."""

    def setups(self) -> list[Setup]:
        """In the order of time."""
        groups = self._white_groups()
        boards: list[list[Shot]] = [[] for _ in groups]
        for board in self.timeline.of_kind("board"):
            if (group := self._group_of(board, groups)) is not None:
                boards[group].append(board)
        found = [setup for k, whites in enumerate(groups) for setup in self._by_boards(whites, boards[k], groups)]
        return sorted(found, key=lambda setup: setup.start)

    def with_chart(self, setup: Setup, chart: Shot | None, made: list[CalibrationRecord]) -> Chosen:
        """A chart that was shot with another array or format can only lend what an earlier calibration made of it."""
        if chart is None:
            return setup.chosen
        if not self._fits(chart, setup.chosen.whites[0], unless_unreadable=True):
            lender = next(
                (r for r in reversed(made) if chart.fingerprint in r.used and "colour" not in r.missing), None
            )
            return replace(setup.chosen, chart=chart, colour_from=lender) if lender else setup.chosen
        return replace(setup.chosen, chart=chart, chart_is_current=self.timeline.place(chart) > setup.follows)

    def _fits(self, shot: Shot, white: Shot, unless_unreadable: bool = False) -> bool:
        try:
            return fits_white(self.timeline.workspace, shot, white)
        except RigError as error:
            self.unreadable[shot.name] = str(error)
            return unless_unreadable

    def _white_groups(self) -> list[list[Shot]]:
        groups: list[list[Shot]] = []
        for white in self.timeline.of_kind("white"):
            if groups and self._fits(white, groups[-1][0]):
                groups[-1].append(white)
            else:
                groups.append([white])
        return groups

    def _group_of(self, shot: Shot, groups: list[list[Shot]]) -> int | None:
        """The nearest in time that it fits. Where there is only one, calibrating finds out."""
        if len(groups) == 1:
            return 0

        def remoteness(k: int) -> tuple[bool, int]:
            ahead = self.timeline.place(groups[k][0]) - self.timeline.place(shot)
            return ahead > 0, abs(ahead)

        return next((k for k in sorted(range(len(groups)), key=remoteness) if self._fits(shot, groups[k][0])), None)

    def _by_boards(self, whites: list[Shot], boards: list[Shot], groups: list[list[Shot]]) -> list[Setup]:
        """The first run of boards gives a calibration. Later boards join it, until one shows a change."""
        place = self.timeline.place
        if not boards:
            chosen = self._chosen(whites, [], len(self.timeline.shots), groups)
            return [Setup(chosen, place(whites[0]), place(whites[-1]))]
        setups: list[Setup] = []
        while boards:
            opening = self._runs(boards, lambda shot: shot.kind in ("scene", "white"))[0]
            later = boards[len(opening) :]
            chosen = self._chosen(whites, opening, place(later[0]) if later else len(self.timeline.shots), groups)
            start = place(opening[0]) if setups else min(place(opening[0]), place(whites[0]))
            setup = Setup(chosen, start, place(opening[-1]), setups[-1].end if setups else -1)
            joining, boards = self._joining(setup, later) if later else ([], [])
            chosen = replace(chosen, boards=[*opening, *joining][:MOST_BOARDS])
            setups.append(replace(setup, chosen=chosen, end=place([*opening, *joining][-1])))
        return setups

    def _joining(self, setup: Setup, later: list[Shot]) -> tuple[list[Shot], list[Shot]]:
        """The later boards that belong to the setup, and those from the first change on."""
        workspace = self.timeline.workspace
        chart = self.timeline.chart_for(setup.chosen.boards[-1])
        chosen = self.with_chart(setup, chart if chart in self.timeline.good_charts else None, [])
        try:
            record = calibration_from(workspace, chosen, self.progress)
        except RigError:
            return later, []  # the first boards alone were not enough

        def changes(board: Shot) -> bool | None:
            """None if it cannot be read, or belongs to other whites."""
            with suppress(RigError):
                drift = Measurer(workspace)(board, record)
                return None if drift.lenslets_changed else bool(drift.moved)
            return None

        joining = []
        for k, board in enumerate(later):
            changed = changes(board)
            if changed is False:
                joining.append(board)
            elif changed and not ((retake := self.timeline.board_after(board)) and changes(retake) is False):
                return joining, later[k:]
        return joining, []

    def _chosen(self, whites: list[Shot], boards: list[Shot], until: int, groups: list[list[Shot]]) -> Chosen:
        """The whites and darks that were shot nearest to those boards, and the first scenes before `until`."""
        place = self.timeline.place
        anchor = place((boards or whites)[0])

        def nearest_first(shots: list[Shot]) -> list[list[Shot]]:
            runs = self._runs(shots, lambda shot: shot.kind in ("scene", "board"))
            return sorted(runs, key=lambda run: min(abs(place(shot) - anchor) for shot in run))

        averaged = nearest_first(whites)[0][-MOST_AVERAGED:]
        # No change to the optics alters the sensors, so any dark of the same format serves.
        fitting = (
            [dark for dark in run if self._fits(dark, whites[0])]
            for run in nearest_first(self.timeline.of_kind("dark"))
        )
        darks = next(filter(None, fitting), [])[-MOST_AVERAGED:]

        scenes = self.timeline.of_kind("scene")
        nearby = [scene for scene in scenes if anchor < place(scene) < until]
        if not nearby and len(groups) == 1 and all(place(board) >= anchor for board in self.timeline.of_kind("board")):
            nearby = [scene for scene in scenes if place(scene) < anchor]
        own = (scene for scene in nearby[:SCENES_TRIED] if len(groups) == 1 or self._fits(scene, whites[0]))
        return Chosen(averaged, darks, boards[:MOST_BOARDS], list(islice(own, MOST_SCENES)))

    def _runs(self, shots: list[Shot], parts_them: Callable[[Shot], bool]) -> list[list[Shot]]:
        """The shots, split wherever a usable one of another sort lies between two of them."""
        names = {shot.name for shot in shots}
        sequence = [shot for shot in self.timeline.usable if shot.name in names or parts_them(shot)]
        return [list(run) for wanted, run in groupby(sequence, lambda shot: shot.name in names) if wanted]
