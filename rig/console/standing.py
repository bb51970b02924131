"""Whether each scene is in the dataset, and why not."""

from dataclasses import dataclass
from typing import Literal

from lfrig.decode.errors import RigError
from lfrig.decode.manifest import MANIFEST, Manifest
from lfrig.rig.console.wording import sentence
from lfrig.rig.dataset.contents import recipe_of
from lfrig.rig.workspace.freshness import dataset_is_due, dataset_sources
from lfrig.rig.workspace.records import Shot
from lfrig.rig.workspace.timeline import Applied, Timeline

Faults = dict[tuple[str, str], str]
"""Why a scene could not be decoded, by its version and its calibration's key. Only trying shows that."""


@dataclass(frozen=True)
class Standing:
    state: Literal["built", "waiting", "out"]
    text: str


def fault_key(shot: Shot, applied: Applied) -> tuple[str, str]:
    return shot.version, applied.record.key if applied.record else ""


class Dataset:
    def __init__(self, timeline: Timeline, faults: Faults) -> None:
        """`faults` learns those that the last build met."""
        self.timeline = timeline
        self.faults = faults
        folder = timeline.workspace.dataset_folder
        self.manifest = Manifest.read_if_whole(folder)
        self.is_damaged = self.manifest is None and (folder / MANIFEST).exists()
        self.is_due = self.is_damaged or dataset_is_due(timeline, self.manifest)
        self.pairs = {pair.name: pair for pair in self.manifest.pairs} if self.manifest else {}
        self.failed: dict[str, str] = {}
        if self.manifest and self.manifest.sources == dataset_sources(timeline):
            self.failed = {shot.name: shot.reason for shot in self.manifest.excluded}
            self.failed |= {name: pair.out_of_date for name, pair in self.pairs.items() if pair.out_of_date}

    def standing_of(self, scene: Shot) -> Standing:
        applied = self.timeline.as_stored(scene)
        if reason := self._obstacle(scene, applied):
            kept = scene.usable and scene.name in self.pairs and self.pairs[scene.name].out_of_date
            return Standing("out", f"{'Its pair is out of date' if kept else 'Left out'}. {sentence(reason)}")
        pair = self.pairs.get(scene.name)
        if pair is None or not pair.is_in(self.timeline.workspace.dataset_folder):
            return Standing("waiting", "Not built yet.")
        assert self.manifest
        if applied.drift is None or pair.recipe != recipe_of(scene, applied, self.manifest.build_settings):
            return Standing("waiting", "Its pair is out of date: build again.")
        return Standing("built", f"In the dataset ({pair.split}).")

    def _obstacle(self, scene: Shot, applied: Applied) -> str | None:
        if scene.problem:
            return scene.problem
        try:
            applied.complete()
        except RigError as error:
            return f"it {error}" if applied.record is None else str(error)
        takes_moved = self.manifest and self.manifest.build_settings.include_moved
        if applied.drift and applied.drift.moved and not takes_moved:
            return "; ".join(applied.drift.moved.values())
        if not all(self.timeline.workspace.raw_path(scene, arm).is_file() for arm in scene.files):
            return "a raw file is missing. Shoot it again"
        if scene.name in self.failed:
            self.faults[fault_key(scene, applied)] = self.failed[scene.name]
        return self.faults.get(fault_key(scene, applied))
