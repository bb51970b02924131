"""`rig build-dataset`. The decoder is loaded only when there is a pair to build."""

import shutil
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lfrig.decode.errors import RigError
from lfrig.decode.manifest import BuildSettings, Exclusion, Manifest, PairEntry
from lfrig.decode.support.files import remove_partial_files, sha256
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.dataset.contents import Contents, recipe_of
from lfrig.rig.status import status
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.records import Shot
from lfrig.rig.workspace.timeline import Timeline

DECODING_AT_ONCE = 2  # each takes 1 GiB at full size; one more pair may be on its way to the disk
COMMIT_EVERY_S = 2
SPARE_PAIRS = 6  # room for those that wait to take an older one's place


@dataclass(frozen=True)
class BuildResult:
    folder: Path
    manifest: Manifest
    built: list[str]
    failed: list[Exclusion]
    """The usable scenes that have no pair that is up to date."""


def build_dataset(
    workspace: Workspace,
    out: Path | str | None = None,
    views: int | None = None,
    scales: Sequence[int] | None = None,
    include_moved: bool | None = None,
    progress: Progress = quiet,
    force: bool = False,
) -> BuildResult:
    """Bring a dataset up to date with the workspace's scenes. Pairs that are up to date are left alone.

    A setting that is None stays as the dataset was last built. A new one has all views, at x2 and x4.
    """
    given = {"views": views, "scales": scales and sorted(set(scales)), "include_moved": include_moved}
    with workspace.writing():
        folder = Path(out).absolute() if out else workspace.dataset_folder
        contents = Contents(Timeline(workspace), folder, force)
        contents.settings = BuildSettings.checked(
            contents.settings.model_dump() | {name: value for name, value in given.items() if value is not None}
        )
        built = []
        unjudged = any(workspace.review_of(shot) is None for shot in contents.timeline.usable)
        if contents.sort_scenes() or contents.not_built or unjudged:
            from lfrig.rig.calibrate import mended_timeline

            contents.follow(mended_timeline(workspace, progress))
            built = _Builder(contents).build(contents.sort_scenes(), progress)
        if not contents.before and not contents.entries and not any(not r.missing for r in contents.timeline.records):
            raise RigError(f"there is no scene with a complete calibration. Next: {status(workspace).next}.")
        if not contents.before and not any(shot.kind == "scene" for shot in contents.timeline.shots):
            raise RigError(f"there is no scene. Next: {status(workspace).next}.")
        manifest = contents.finish()
    return BuildResult(folder, manifest, built, contents.failures())


class _Builder:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.workspace = contents.timeline.workspace
        self.decoding = threading.Semaphore(DECODING_AT_ONCE)

    def build(self, wanted: list[Shot], progress: Progress) -> list[str]:
        """Returns the names of the pairs that were written."""
        contents = self.contents
        if wanted:
            self._require_room(wanted)
        built = []
        committed = time.monotonic()
        pool = ThreadPoolExecutor(DECODING_AT_ONCE + 1)
        try:
            jobs = [(shot, pool.submit(self._pair, shot)) for shot in wanted]
            for shot, job in track(jobs, "Building pairs", progress):
                try:
                    if entry := job.result():
                        contents.staged[shot.name] = entry
                        built.append(shot.name)
                except RigError as error:
                    contents.cannot_build(shot, str(error))
                if time.monotonic() - committed > COMMIT_EVERY_S:
                    contents.commit()
                    committed = time.monotonic()
            contents.commit()
        finally:
            pool.shutdown(cancel_futures=True)
            remove_partial_files(contents.folder / "pairs")
        return built

    def _require_room(self, wanted: list[Shot]) -> None:
        from lfrig.rig.dataset.scene import pair_bytes

        contents, folder = self.contents, self.contents.folder
        record = contents.timeline.as_stored(wanted[0]).record
        assert record is not None
        new = sum(not contents.path_of(shot).is_file() for shot in wanted)
        count = min(new + SPARE_PAIRS, len(wanted))
        needed = count * pair_bytes(self.workspace, record, contents.settings.views, contents.settings.scales)
        free = shutil.disk_usage(next(path for path in [folder, *folder.parents] if path.exists())).free
        if needed > free:
            raise RigError(
                f"{folder}: needs {needed / 1e9:.1f} GB and has {free / 1e9:.1f}. "
                "Free some space, or choose another --out."
            )

    def _pair(self, shot: Shot) -> PairEntry | None:
        """Write its pair beside the dataset's. None if, once measured, it turns out to need no new one."""
        from lfrig.decode.lightfield_file import write_h5
        from lfrig.rig.calibrate.measuring import Measurer, checked
        from lfrig.rig.dataset.scene import make_pair, quality_of

        contents, settings = self.contents, self.contents.settings
        with self.decoding:
            measurer = Measurer(self.workspace, shot)
            applied = checked(contents.timeline, measurer)
            if not contents.needs_pair(shot, applied):
                return None
            pair = make_pair(measurer, applied, settings.views, settings.scales)
            del measurer
        staged = contents.staged_path(shot.name)
        write_h5(staged, pair)
        return PairEntry(
            **contents.labels_of(shot, applied),
            sha256=sha256(staged),
            size_bytes=staged.stat().st_size,
            source=shot.files["lf"].sha256,
            calibration=applied.complete().id,
            recipe=recipe_of(shot, applied, settings),
            lf_shape=pair.lf.views.shape,
            scales=settings.scales,
            quality=quality_of(pair),
        )
