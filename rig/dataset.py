"""`rig build-dataset` and `rig verify`."""

import hashlib
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from lfrig.decode.calibration import Calibration
from lfrig.decode.errors import RigError
from lfrig.decode.files import sha256
from lfrig.decode.lenslet import require_views
from lfrig.decode.lightfield import Pair
from lfrig.decode.lightfield_file import FORMAT, write_h5
from lfrig.decode.manifest import MANIFEST, Exclusion, Manifest, PairEntry
from lfrig.decode.pair import MAX_SCALE, decode_pair
from lfrig.decode.progress import Progress, quiet, track
from lfrig.rig.review import checked
from lfrig.rig.shots import CalibrationRecord, Shot
from lfrig.rig.status import problem_of, status
from lfrig.rig.stored import load_calibration, load_frames
from lfrig.rig.workspace import Workspace, calibration_for

USUAL_VIEWS = 19


@dataclass(frozen=True)
class BuildResult:
    folder: Path
    manifest: Manifest
    built: list[str]
    failed: list[Exclusion]
    """The exclusions that the operator has not already been told of by rejecting or losing the shot."""


def complete_calibration(shot: Shot, records: list[CalibrationRecord]) -> CalibrationRecord:
    record = calibration_for(shot, records)
    if record is None:
        raise RigError("has no calibration yet. `rig status` says what is needed.")
    if record.missing:
        raise RigError(
            f"its calibration {record.id} lacks {' and '.join(record.missing)}. `rig status` says what is needed."
        )
    return record


def view_count(calibration: Calibration, asked: int | None) -> int:
    views = asked or min(USUAL_VIEWS, calibration.lf.lattice.max_views)
    require_views(calibration.lf.lattice, views)
    return views


def make_pair(
    workspace: Workspace,
    shot: Shot,
    record: CalibrationRecord,
    views: int | None,
    scales: Sequence[int],
    include_moved: bool = False,
) -> Pair:
    """Decode one scene. Raises RigError if the rig had moved, or the arms do not match."""
    calibration, frames = load_calibration(workspace, record), load_frames(workspace, shot)
    moved = checked(workspace, shot, record.id, calibration, frames).moved
    if moved and not include_moved:
        raise RigError(
            f"{'; '.join(moved.values())}. Take new white and board shots, run `rig calibrate`, then `rig bind`."
        )
    pair = decode_pair(frames["lf"], frames["hr"], calibration, view_count(calibration, views), scales)
    return replace(
        pair, lf=replace(pair.lf, geometry=pair.lf.geometry | {"calibration": record.id, "moved": moved})
    )


def build_dataset(
    workspace: Workspace,
    out: Path | str | None = None,
    views: int | None = None,
    scales: Sequence[int] = (2, 4),
    include_moved: bool = False,
    progress: Progress = quiet,
) -> BuildResult:
    """Bring a dataset up to date with the workspace's scenes. Pairs that are up to date are left alone."""
    folder, scales = Path(out or workspace.root / "dataset").absolute(), sorted(set(scales))
    if not scales or scales[0] < 1 or scales[-1] > MAX_SCALE:
        raise RigError(
            f"scales must lie between 1 and {MAX_SCALE}: diffraction leaves no detail beyond that."
        )
    with workspace.writing():
        scenes, records = (
            [shot for shot in workspace.shots() if shot.kind == "scene"],
            workspace.calibrations(),
        )
        if not any(
            shot.usable and (r := calibration_for(shot, records)) and not r.missing for shot in scenes
        ):
            raise RigError(f"there is no scene with a complete calibration. Next: {status(workspace).next}.")
        before = _own_entries(folder, scenes)

        entries: dict[str, PairEntry] = {}
        excluded = [
            Exclusion(name=shot.name, reason=problem) for shot in scenes if (problem := problem_of(shot))
        ]
        failed, to_build = [], []
        for shot in (shot for shot in scenes if shot.usable):
            try:
                record = complete_calibration(shot, records)
            except RigError as error:
                failed.append(Exclusion(name=shot.name, reason=str(error)))
                continue
            recipe = repr(
                (FORMAT, shot.files["hr"].sha256, record.id, record.made, views, scales, include_moved)
            )
            recipe = hashlib.sha256(recipe.encode()).hexdigest()[:16]
            old = before.get(shot.name)
            if (
                old
                and old.recipe == recipe
                and (folder / old.path).is_file()
                and (folder / old.path).stat().st_size == old.size_bytes
            ):
                entries[shot.name] = old
            else:
                to_build.append((shot, record, recipe))
        if to_build:
            _require_room(
                folder, load_calibration(workspace, to_build[0][1]), views, scales, to_build, before
            )

        def save() -> Manifest:
            manifest = Manifest(
                pairs=[entries[s.name] for s in scenes if s.name in entries], excluded=excluded + failed
            )
            manifest.write(folder / MANIFEST)
            return manifest

        def store(shot: Shot, pair: Pair, record: CalibrationRecord, recipe: str) -> None:
            path = folder / "pairs" / f"{shot.name}.h5"
            write_h5(path, pair)
            entries[shot.name] = PairEntry(
                name=shot.name,
                path=f"pairs/{path.name}",
                sha256=sha256(path),
                size_bytes=path.stat().st_size,
                source=shot.files["lf"].sha256,
                calibration=record.id,
                recipe=recipe,
                lf_shape=pair.lf.views.shape,
                scales=list(scales),
            )
            save()

        # The manifest drops a pair before its file changes, so a killed build leaves a dataset that verifies.
        save()
        with ThreadPoolExecutor(1) as writer:
            writing = writer.submit(lambda: None)
            for shot, record, recipe in track(to_build, "Building pairs", progress):
                try:
                    pair = make_pair(workspace, shot, record, views, scales, include_moved)
                except (RigError, FileNotFoundError) as error:
                    failed.append(Exclusion(name=shot.name, reason=str(error)))
                    continue
                writing.result()
                writing = writer.submit(store, shot, pair, record, recipe)
                del pair
            writing.result()
        for shot in scenes:
            if shot.name not in entries and workspace.raws_exist(shot):
                (folder / "pairs" / f"{shot.name}.h5").unlink(missing_ok=True)
        return BuildResult(
            folder, save(), [shot.name for shot, _, _ in to_build if shot.name in entries], failed
        )


def verify_dataset(folder: Path | str, progress: Progress = quiet) -> tuple[int, dict[str, str]]:
    """The number of pairs, and what is wrong with each file that is missing or changed."""
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise RigError(
            f"{folder}: is not a dataset (no {MANIFEST}). Run `rig build-dataset`, or name its folder."
        )
    pairs, problems = Manifest.read(folder / MANIFEST).pairs, {}
    for entry in track(pairs, "Verifying", progress):
        if not (folder / entry.path).is_file():
            problems[entry.path] = "is missing"
        elif sha256(folder / entry.path) != entry.sha256:
            problems[entry.path] = "has changed"
    return len(pairs), problems


def _own_entries(folder: Path, scenes: list[Shot]) -> dict[str, PairEntry]:
    """The pairs already there. Another workspace's pairs are never overwritten."""
    pairs = Manifest.read(folder / MANIFEST).pairs if (folder / MANIFEST).is_file() else []
    sources = {shot.name: shot.files["lf"].sha256 for shot in scenes if shot.complete}
    for entry in pairs:
        if sources.get(entry.name) != entry.source:
            raise RigError(
                f"{folder}: holds the pair {entry.name}, which is not from this workspace's shots. Choose another --out."
            )
    return {entry.name: entry for entry in pairs}


def _require_room(
    folder: Path,
    calibration: Calibration,
    views: int | None,
    scales: Sequence[int],
    to_build: Sequence[tuple[Shot, object, str]],
    before: dict[str, PairEntry],
) -> None:
    samples = view_count(calibration, views) ** 2 + sum(scale**2 for scale in scales)
    each = 6.1 * samples * calibration.lf.grid.width * calibration.lf.grid.height
    needed = each * (len(to_build) + 1) - sum(
        before[shot.name].size_bytes for shot, _, _ in to_build if shot.name in before
    )
    free = shutil.disk_usage(next(path for path in [folder, *folder.parents] if path.exists())).free
    if needed > free:
        raise RigError(
            f"{folder}: needs {needed / 1e9:.1f} GB and has {free / 1e9:.1f}. Free some space, or choose another --out."
        )
