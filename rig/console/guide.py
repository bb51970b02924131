"""What the operator should do next, and how the calibration stands."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from lfrig.calibration.geometry.coaching import ENOUGH, ENOUGH_POSES, next_pose
from lfrig.decode.errors import counted
from lfrig.rig.console.wording import sentence
from lfrig.rig.status import needs_closing_shots, since_last_change
from lfrig.rig.workspace.freshness import calibration_is_due
from lfrig.rig.workspace.records import Kind, Overall, Shot
from lfrig.rig.workspace.timeline import Timeline

HOW = {
    "dark": "Cap the objective.",
    "white": "Fill the field with an evenly lit white target.",
    "chart": "Hold the SpyderCheckr back until all of it shows.",
    "board": "Hold the board at a new place, tilt and distance.",
}


@dataclass(frozen=True)
class Step:
    text: str
    page: Literal["align", "calibrate", "capture", "review"]
    shoot: Kind | None = None
    """The shot that it asks for."""
    press: Literal["calibrate", "build"] | None = None


@dataclass(frozen=True)
class Target:
    kind: str
    taken: int
    wanted: int
    how: str


class Guide:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.record = timeline.latest
        self.bumped = self._bumped_scene()
        """The last scene, if it shows that the rig has changed and no calibration has followed."""
        after = timeline.place(self.bumped) if self.bumped else -1
        self.fresh = [
            shot for shot in since_last_change(timeline) if timeline.place(shot) > after and self._serves(shot)
        ]
        """The shots of the rig as it stands now."""

        # Darks and charts outlive a bump.
        self.taken = Counter(shot.kind for shot in self.fresh)
        for kind in ("dark", "chart"):
            self.taken[kind] = sum(map(self._serves, timeline.of_kind(kind)))
        reviews = (timeline.workspace.review_of(shot) for shot in self.fresh if shot.kind == "board")
        poses = [review.board_pose for review in reviews if review and review.board_pose]
        self.board_advice = next_pose(poses) if poses else HOW["board"]
        if len(poses) < self.taken["board"] >= ENOUGH_POSES:  # imported ones were never looked at
            self.board_advice = ENOUGH

    @property
    def targets(self) -> list[Target]:
        boards = max(ENOUGH_POSES, self.taken["board"] + (self.board_advice != ENOUGH))
        singles = [Target(kind, self.taken[kind], 1, HOW[kind]) for kind in ("dark", "white", "chart")]
        return [*singles, Target("board", self.taken["board"], boards, self.board_advice)]

    @property
    def overall(self) -> Overall:
        """A calibration that no longer fits the rig or the shots does not pass."""
        if self.bumped:
            return Overall("poor", f"The rig has changed since the calibration, as {self.bumped.name} shows.")
        if self.record is None:
            return Overall("incomplete", "There is no calibration yet.")
        if self._is_due():
            return Overall("incomplete", f"Calibration {self.record.id} is out of date: its shots or settings changed.")
        return Overall(self.record.overall.grade, f"Calibration {self.record.id}. {self.record.overall.sentence}")

    def next_step(self, buildable: int, dataset_is_due: bool) -> Step:
        if self.overall.grade != "passed":
            return self._toward_a_pass()
        target = self.timeline.workspace.config.rig.target_pairs
        if buildable < target:
            return Step(f"Shoot scene {buildable + 1} of {target}.", "capture", "scene")
        if needs_closing_shots(self.timeline):
            kind: Kind = "board" if self.timeline.usable[-1].kind == "white" else "white"
            return Step(f"End the day with a {kind} shot, to show that nothing moved. {HOW[kind]}", "calibrate", kind)
        if dataset_is_due:
            return Step("Build the dataset.", "review", press="build")
        return Step(f"The dataset is complete, with {counted(buildable, 'pair')}.", "review")

    def _toward_a_pass(self) -> Step:
        why = ""
        if self.bumped and (drift := self.timeline.as_stored(self.bumped).drift):
            why = sentence(f"in {self.bumped.name}, {'; '.join(drift.moved.values())}") + " "
        if not self.taken["dark"] and not self.timeline.of_kind("white"):
            return Step(f"Take a dark shot. {HOW['dark']}", "calibrate", "dark")
        for kind in ("white", "chart"):
            if not self.taken[kind]:
                return Step(f"{why}Take a {kind} shot. {HOW[kind]}", "calibrate", kind)
        only_due = self.record and self.record.overall.grade == "passed" and not self._shows_change()
        if self.board_advice != ENOUGH and not only_due:
            return Step(f"Take board shot {self.taken['board'] + 1}. {self.board_advice}", "calibrate", "board")
        if self.bumped or self._is_due():
            return Step("Press Calibrate.", "calibrate", press="calibrate")

        in_use = self.timeline.in_use
        remedies = [verdict.remedy for verdict in self.record.verdicts if not verdict.passed] if self.record else []
        remedies += in_use.problems[-1:] if in_use else []
        return Step(sentence(remedies[0]) if remedies else "Take more board shots, then press Calibrate.", "calibrate")

    def _is_due(self) -> bool:
        """More boards change a calibration that has not passed, though they fit it."""
        in_use = self.timeline.in_use
        if calibration_is_due(self.timeline) or in_use is None:
            return True
        unused = any(shot.kind in ("white", "board") and shot.version not in in_use.shots for shot in self.fresh)
        return unused and not (self.record and self.record.overall.grade == "passed")

    def _shows_change(self) -> bool:
        reviews = (self.timeline.workspace.review_of(shot) for shot in self.fresh if shot.kind != "scene")
        return bool(self.bumped) or any(review and review.moved for review in reviews)

    def _bumped_scene(self) -> Shot | None:
        scenes = self.timeline.of_kind("scene")
        drift = self.timeline.as_stored(scenes[-1]).drift if scenes else None
        if drift is None or not drift.moved:
            return None
        later = [
            shot
            for shot in self.timeline.of_kind("white")
            if self.timeline.place(shot) > self.timeline.place(scenes[-1])
        ]
        in_use = self.timeline.in_use
        return None if in_use and any(white.version in in_use.shots for white in later) else scenes[-1]

    def _serves(self, shot: Shot) -> bool:
        """A board or a chart that was not found does not count."""
        review = self.timeline.workspace.review_of(shot)
        left_out = self.record is not None and shot.name in self.record.rejected
        return not (left_out or self.timeline.has_failed(shot) or (review and review.target_found is False))
