"""What a dataset holds while it is brought up to date. A good pair goes only once its successor is on disk."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from lfrig.decode.errors import RigError
from lfrig.decode.manifest import (
    CITATION,
    CROISSANT,
    MANIFEST,
    PAGES,
    BuildSettings,
    Credits,
    Exclusion,
    Manifest,
    PairEntry,
)
from lfrig.decode.outputs import require_unprotected
from lfrig.decode.support.files import remove_partial_files, sha256
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.edit import splits_of
from lfrig.rig.workspace.freshness import DECODER_VERSION, dataset_sources, digest
from lfrig.rig.workspace.records import Shot
from lfrig.rig.workspace.timeline import Applied, Timeline

SHOT_IS_GONE = "its shot is no longer in the workspace; delete this file to drop the pair"
REMEDY = "If it was shot after the change, take new white and board shots, and run `rig calibrate`."


def recipe_of(shot: Shot, applied: Applied, settings: BuildSettings) -> str:
    assert applied.drift is not None
    corrections = applied.drift.lattice, applied.drift.arms, applied.drift.borrowed, applied.drift.moved
    return digest(
        DECODER_VERSION, shot.fingerprint, applied.complete().key, corrections, settings.views, settings.scales
    )


class Contents:
    def __init__(self, timeline: Timeline, folder: Path, force: bool) -> None:
        self.folder = folder
        self.follow(timeline)
        self.before = self._own_manifest(force)
        self.settings = self.before.build_settings if self.before else BuildSettings()
        self.entries = {entry.name: entry for entry in self._entries_on_disk()}
        """What the manifest is to list."""
        self.staged: dict[str, PairEntry] = {}
        """New pairs, whose files wait beside the dataset's."""
        self.left_out: dict[str, str] = {}
        self.not_built: dict[str, str] = {}
        self._serials = {timeline.workspace.config.arm(arm).serial for arm in ARMS}
        self._serials |= {serial for shot in timeline.shots for serial in shot.serials}
        self._serials |= {file.exif.serial or "" for shot in timeline.shots for file in shot.files.values()}
        remove_partial_files(folder / "pairs")

    def follow(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self._splits = splits_of(timeline.shots)
        self._by_source: defaultdict[str, list[Shot]] = defaultdict(list)
        for shot in timeline.shots:
            if shot.complete:
                self._by_source[shot.files["lf"].sha256].append(shot)

    def path_of(self, shot: Shot) -> Path:
        return self.folder / "pairs" / f"{shot.name}.h5"

    def staged_path(self, name: str) -> Path:
        return self.folder / "pairs" / f".{name}.partial"

    def sort_scenes(self) -> list[Shot]:
        """Settle each scene that needs nothing measured or decoded, and return the others."""
        self.left_out.clear()
        self.not_built.clear()
        wanted = []
        for shot in self.timeline.of_kind("scene"):
            applied = self.timeline.as_stored(shot)
            try:
                if (applied.record and applied.drift is None) or self.needs_pair(shot, applied):
                    wanted.append(shot)
            except RigError as error:
                self.cannot_build(shot, str(error))
        return wanted

    def needs_pair(self, shot: Shot, applied: Applied) -> bool:
        """If not, it is left out, or its pair is up to date and takes its present labels."""
        assert applied.record is None or applied.drift is not None
        if applied.drift and applied.drift.moved and not self.settings.include_moved:
            self.left_out[shot.name] = f"{'; '.join(applied.drift.moved.values())}. {REMEDY}"
            return False
        applied.complete()
        entry = self.entries.get(shot.name)
        if entry is None or entry.recipe != recipe_of(shot, applied, self.settings):
            return True
        self.entries[shot.name] = entry.model_copy(update=self.labels_of(shot, applied) | {"out_of_date": None})
        return False

    def cannot_build(self, shot: Shot, reason: str) -> None:
        self.not_built[shot.name] = reason

    def labels_of(self, shot: Shot, applied: Applied | None = None) -> dict[str, Any]:
        """What the manifest says of a pair, and its file does not."""
        labels: dict[str, Any] = {
            "scene": shot.scene,
            "split": self._splits[shot.name],
            "tags": shot.tags,
            "note": shot.note,
            "simulated": shot.simulated,
        }
        if applied and applied.drift:
            review = self.timeline.workspace.review_of(shot)
            remarks = [*(review.warnings if review else []), *applied.drift.remarks]
            labels |= {"name": shot.name, "path": f"pairs/{shot.name}.h5", "warnings": list(map(self._public, remarks))}
        return labels

    def commit(self) -> None:
        """Put the staged pairs in place. Wherever this is cut off, the dataset verifies."""
        replacing = {name: entry for name, entry in self.staged.items() if name in self.entries}
        for name in replacing:
            self._set_aside_if_only_copy(self.entries[name], replacing[name])
        announced = {
            name: self.entries[name].model_copy(update={"next_sha256": entry.sha256})
            for name, entry in replacing.items()
            if name in self.entries
        }
        if self.staged:
            self._manifest(self.entries | announced).write(self.folder / MANIFEST)
            for name, entry in self.staged.items():
                self.staged_path(name).replace(self.folder / entry.path)
            self.entries |= self.staged
            self.staged = {}
            self._manifest(self.entries).write(self.folder / MANIFEST)

    def finish(self) -> Manifest:
        """Drop the pairs that no longer belong, mark those that are out of date, and write the manifest and pages."""
        dropped = [entry for entry in list(self.entries.values()) if not self._keep(entry)]
        for entry in dropped:
            del self.entries[entry.name]

        (self.folder / "pairs").mkdir(parents=True, exist_ok=True)  # even empty, it marks the folder as a dataset
        sources = dataset_sources(self.timeline)
        files = self.before.files if self.before else {}
        manifest = self._manifest(self.entries, sources, files)
        if manifest != Manifest.read_if_whole(self.folder) or not self._pages_are_whole(files):
            from lfrig.rig.dataset.card import write_pages

            self._manifest(self.entries).write(self.folder / MANIFEST)
            manifest = self._manifest(self.entries, sources, write_pages(self.folder, manifest))
            manifest.write(self.folder / MANIFEST)
        for entry in dropped:
            if any(self.timeline.workspace.raws_are_whole(shot) for shot in self._shots_of(entry)):
                (self.folder / entry.path).unlink(missing_ok=True)  # its raws can make it again
        return manifest

    def failures(self) -> list[Exclusion]:
        reasons = self.left_out | self.not_built
        scenes = self.timeline.of_kind("scene")
        return [Exclusion(name=s.name, reason=self._public(reasons[s.name])) for s in scenes if s.name in reasons]

    def _keep(self, entry: PairEntry) -> bool:
        """Whether it stays. One that does, but is not up to date, is marked with the reason."""
        shots = self._shots_of(entry)
        shot = next((shot for shot in shots if shot.name == entry.name), None)
        if shot is None:  # it was renamed, or its folder is gone
            shot = next((shot for shot in shots if shot.name in self.not_built and shot.name not in self.entries), None)
        if shot and shot.name in self.not_built:
            stale = self.labels_of(shot) | {"out_of_date": self._public(self.not_built[shot.name])}
        elif not shots:
            stale = {"out_of_date": SHOT_IS_GONE}
        else:
            return shot is not None and shot.kind == "scene" and shot.usable and shot.name not in self.left_out
        self.entries[entry.name] = entry.model_copy(update=stale)
        return True

    def _shots_of(self, entry: PairEntry) -> list[Shot]:
        return self._by_source[entry.source]

    def _set_aside_if_only_copy(self, old: PairEntry, new: PairEntry) -> None:
        """A new scene may have the name of a pair that cannot be made again. That one gets a longer name."""
        if old.source != new.source and not any(map(self.timeline.workspace.raws_are_whole, self._shots_of(old))):
            name = f"{old.name}-{old.source[:8]}"
            self.entries[name] = old.model_copy(update={"name": name, "path": f"pairs/{name}.h5"})
            (self.folder / self.entries[name].path).write_bytes((self.folder / old.path).read_bytes())

    def _own_manifest(self, force: bool) -> Manifest | None:
        """Another workspace's dataset is never overwritten, and other people's files only by force."""
        require_unprotected(self.folder)
        manifest = Manifest.read_if_whole(self.folder)
        if self.folder == self.timeline.workspace.dataset_folder and (self.folder / "pairs").is_dir():
            return manifest
        if manifest is None:
            in_the_way = [path for name in (MANIFEST, *PAGES) if (path := self.folder / name).exists()]
            in_the_way += self.folder.glob("pairs/[!.]*")
            if in_the_way and not force:
                raise RigError(
                    f"{self.folder}: holds {in_the_way[0].name}, and is not a dataset that lfrig can read. "
                    "Choose another --out, or pass --force."
                )
        elif manifest.pairs and not any(map(self._shots_of, manifest.pairs)):
            raise RigError(
                f"{self.folder}: holds the pair {manifest.pairs[0].name}, which is not from this workspace's shots. "
                "Choose another --out."
            )
        return manifest

    def _entries_on_disk(self) -> list[PairEntry]:
        """One that a killed build was about to replace counts only if it is still the old file."""
        entries = [entry for entry in self.before.pairs if entry.is_in(self.folder)] if self.before else []
        return [
            entry.model_copy(update={"next_sha256": None})
            for entry in entries
            if not entry.next_sha256 or sha256(self.folder / entry.path) == entry.sha256
        ]

    def _pages_are_whole(self, files: dict[str, str]) -> bool:
        present = {name for name in (CITATION, CROISSANT) if (self.folder / name).is_file()}
        names = {*PAGES, CROISSANT, *present, *files}
        return all((path := self.folder / name).is_file() and sha256(path) == files.get(name) for name in names)

    def _public(self, text: str) -> str:
        """A manifest is meant for publishing, so it holds no camera's serial and no path of this machine."""
        for serial in filter(None, self._serials):
            text = re.sub(rf"\b{re.escape(serial)}\b", "[serial]", text)
        return text.replace(f"{self.timeline.workspace.root}{os.sep}", "")

    def _manifest(
        self, entries: dict[str, PairEntry], sources: str = "", files: dict[str, str] | None = None
    ) -> Manifest:
        """Without `sources` and `files` it is that of a build under way."""
        places = {shot.name: place for place, shot in enumerate(self.timeline.shots)}
        pairs = sorted(entries.values(), key=lambda entry: (places.get(entry.name, len(places)), entry.name))
        scenes = [shot for shot in self.timeline.shots if shot.kind == "scene" and shot.name not in entries]
        reasons = {s.name: s.problem or self.left_out.get(s.name) or self.not_built.get(s.name) for s in scenes}
        summaries = (self.before.calibrations if self.before else {}) | {
            record.id: record.summary for record in self.timeline.all_records
        }
        used = {pair.calibration for pair in pairs}
        return Manifest(
            credits=Credits(**self.timeline.workspace.config.dataset.model_dump()),
            settings=self.settings,
            sources=sources,
            calibrations={id: summaries[id] for id in sorted(used) if id in summaries},
            pairs=pairs,
            excluded=[Exclusion(name=name, reason=self._public(reason)) for name, reason in reasons.items() if reason],
            files=files or {},
        ).sealed()
