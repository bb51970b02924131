"""`rig build-dataset`. The decoder is loaded only when there is a pair to build."""

import hashlib
import os
import re
import shutil
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import MAX_SCALE
from lfrig.decode.manifest import MANIFEST, PAGES, Exclusion, Manifest, PairEntry, split_of
from lfrig.decode.support.files import remove_partial_files, sha256
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.status import problem_of, status
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.records import Shot, neighbours_of
from lfrig.rig.workspace.setups import complete_calibration

DECODING_AT_ONCE = 2  # each takes 1 GiB at full size; one more pair may be on its way to the disk
SAVE_EVERY_S = 2


@dataclass(frozen=True)
class BuildResult:
    folder: Path
    manifest: Manifest
    built: list[str]
    failed: list[Exclusion]
    """The exclusions that the operator has not already been told of by rejecting or losing the shot."""


def build_dataset(
    workspace: Workspace,
    out: Path | str | None = None,
    views: int | None = None,
    scales: Sequence[int] = (2, 4),
    include_moved: bool = False,
    progress: Progress = quiet,
) -> BuildResult:
    """Bring a dataset up to date with the workspace's scenes. Pairs that are up to date are left alone."""
    scales = sorted(set(scales))
    if not scales or scales[0] < 1 or scales[-1] > MAX_SCALE:
        raise RigError(f"scales must lie between 1 and {MAX_SCALE}: diffraction leaves no detail beyond that.")
    with workspace.writing():
        return _Build(workspace, Path(out or workspace.root / "dataset").absolute(), views, scales, include_moved).run(
            progress
        )


class _Build:
    def __init__(
        self, workspace: Workspace, folder: Path, views: int | None, scales: list[int], include_moved: bool
    ) -> None:
        self.workspace, self.folder = workspace, folder
        self.views, self.scales, self.include_moved = views, scales, include_moved
        self.shots = workspace.shots()
        self.scenes = [shot for shot in self.shots if shot.kind == "scene"]
        self.records = workspace.calibrations()
        self.entries: dict[str, PairEntry] = {}
        self.failed: dict[str, str] = {}
        self.decoding = threading.Semaphore(DECODING_AT_ONCE)

    def run(self, progress: Progress) -> BuildResult:
        before = self._own_manifest()
        wanted = self._plan({entry.name: entry for entry in before.pairs} if before else {})
        if not wanted and not self.entries:
            raise RigError(f"there is no scene with a complete calibration. Next: {status(self.workspace).next}.")
        if wanted:
            self._require_room(wanted)
            self._build(wanted, progress)
        for shot in self.scenes:
            # A pair that no longer belongs goes, but only if its raws can make it again.
            if shot.name not in self.entries and self.workspace.raws_exist(shot):
                self._path(shot).unlink(missing_ok=True)

        manifest = self._manifest(before.files if before else {})
        if (
            manifest != before
            or not manifest.files
            or not all((self.folder / name).is_file() for name in manifest.files)
        ):
            from lfrig.rig.dataset.card import write_pages

            self._manifest({}).write(self.folder / MANIFEST)
            manifest = self._manifest(write_pages(self.folder, manifest))
            manifest.write(self.folder / MANIFEST)
        built = [shot.name for shot in wanted if shot.name in self.entries]
        return BuildResult(self.folder, manifest, built, [e for e in manifest.excluded if e.name in self.failed])

    def _path(self, shot: Shot) -> Path:
        return self.folder / "pairs" / f"{shot.name}.h5"

    def _own_manifest(self) -> Manifest | None:
        """Another workspace's dataset is never overwritten, nor a folder of other things."""
        if not (self.folder / MANIFEST).is_file():
            if any((self.folder / name).exists() for name in PAGES) and not (self.folder / "pairs").is_dir():
                raise RigError(
                    f"{self.folder}: holds other files that a dataset would overwrite. Choose another --out."
                )
            return None
        manifest = Manifest.read(self.folder / MANIFEST)
        sources = {shot.name: shot.files["lf"].sha256 for shot in self.scenes if shot.complete}
        for entry in manifest.pairs:
            if sources.get(entry.name) != entry.source:
                raise RigError(
                    f"{self.folder}: holds the pair {entry.name}, which is not from this workspace's shots. "
                    "Choose another --out."
                )
        return manifest

    def _recipe(self, shot: Shot) -> str:
        record = complete_calibration(shot, self.records)
        parts = (
            Manifest.FORMAT,
            shot.files["hr"].sha256,
            record.id,
            record.made.isoformat(),
            self.views,
            self.scales,
            self.include_moved,
            *self._lenders(shot),
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def _lenders(self, shot: Shot) -> list[str]:
        """A pair that took its registration from the shots around it is out of date once those are others."""
        review = self.workspace.review_of(shot)
        if not review or not (review.registration.borrowed or review.registration.unknown):
            return []
        return [other.name for side in neighbours_of(shot, self.shots) for other in side]

    def _plan(self, before: dict[str, PairEntry]) -> list[Shot]:
        """Keep the entries that are up to date, and return the shots that need building."""
        wanted = []
        for shot in (shot for shot in self.scenes if shot.usable):
            try:
                recipe = self._recipe(shot)
                old = before.get(shot.name)
                path = self._path(shot)
            except RigError as error:
                self.failed[shot.name] = str(error)
                continue
            if old and old.recipe == recipe and path.is_file() and path.stat().st_size == old.size_bytes:
                self.entries[shot.name] = old
            else:
                wanted.append(shot)
        return wanted

    def _require_room(self, wanted: list[Shot]) -> None:
        from lfrig.rig.dataset.scene import pair_bytes

        record = complete_calibration(wanted[0], self.records)
        needed = pair_bytes(self.workspace, record, self.views, self.scales) * (len(wanted) + 2)
        needed -= sum(path.stat().st_size for path in map(self._path, wanted) if path.is_file())
        free = shutil.disk_usage(next(path for path in [self.folder, *self.folder.parents] if path.exists())).free
        if needed > free:
            raise RigError(
                f"{self.folder}: needs {needed / 1e9:.1f} GB and has {free / 1e9:.1f}. "
                "Free some space, or choose another --out."
            )

    def _build(self, wanted: list[Shot], progress: Progress) -> None:
        remove_partial_files(self.folder / "pairs")
        # The manifest drops a pair before its file changes, so a killed build leaves a dataset that verifies.
        self._manifest({}).write(self.folder / MANIFEST)
        saved = time.monotonic()
        pool = ThreadPoolExecutor(DECODING_AT_ONCE + 1)
        try:
            for shot, future in track(
                [(shot, pool.submit(self._pair, shot)) for shot in wanted], "Building pairs", progress
            ):
                try:
                    self.entries[shot.name] = future.result()
                except (RigError, FileNotFoundError) as error:
                    self.failed[shot.name] = str(error)
                if time.monotonic() - saved > SAVE_EVERY_S:
                    self._manifest({}).write(self.folder / MANIFEST)
                    saved = time.monotonic()
        finally:
            pool.shutdown(cancel_futures=True)

    def _pair(self, shot: Shot) -> PairEntry:
        from lfrig.decode.lightfield_file import write_h5
        from lfrig.rig.dataset.scene import make_pair, quality_of

        record = complete_calibration(shot, self.records)
        path = self._path(shot)
        with self.decoding:
            pair = make_pair(self.workspace, shot, record, self.views, self.scales, self.include_moved)
        write_h5(path, pair)
        review = self.workspace.review_of(shot)
        scene = shot.retake_of or shot.name
        assert review is not None
        return PairEntry(
            name=shot.name,
            path=f"pairs/{path.name}",
            sha256=sha256(path),
            size_bytes=path.stat().st_size,
            scene=scene,
            split=split_of(scene),
            tags=shot.tags,
            source=shot.files["lf"].sha256,
            calibration=record.id,
            recipe=self._recipe(shot),
            lf_shape=pair.lf.views.shape,
            scales=self.scales,
            quality=quality_of(pair),
            warnings=list(map(self._public, review.remarks)),
        )

    def _public(self, text: str) -> str:
        """A manifest is meant for publishing, so it holds no camera's serial and no path of this machine."""
        serials = {self.workspace.config.arm(arm).serial for arm in ARMS}
        serials |= {serial for shot in self.shots for serial in shot.serials}
        serials |= {file.exif.serial or "" for shot in self.shots for file in shot.files.values()}
        for serial in filter(None, serials):
            text = re.sub(rf"\b{re.escape(serial)}\b", "[serial]", text)
        return text.replace(f"{self.workspace.root}{os.sep}", "")

    def _manifest(self, files: dict[str, str]) -> Manifest:
        pairs = [self.entries[shot.name] for shot in self.scenes if shot.name in self.entries]
        reasons = {shot.name: self.failed.get(shot.name) or problem_of(shot) for shot in self.scenes}
        excluded = [Exclusion(name=name, reason=self._public(reason)) for name, reason in reasons.items() if reason]
        used = {pair.calibration for pair in pairs}
        calibrations = {record.id: record.summary for record in self.records if record.id in used}
        return Manifest(calibrations=calibrations, pairs=pairs, excluded=excluded, files=files).sealed()
