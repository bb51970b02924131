"""`rig import`: shots from files."""

import shutil
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from lfrig.decode.errors import RigError
from lfrig.decode.sensor.exif import read_exif
from lfrig.decode.support.files import atomic, sha256
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.calibrate.judging import SWAPPED, arms_are_swapped, judge_shot, kind_of
from lfrig.rig.capture.review import review_shot
from lfrig.rig.importing.card_dumps import files_under, pair_files
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.loading import read_both
from lfrig.rig.workspace.names import valid_name
from lfrig.rig.workspace.records import Kind, RawFile, Review, Shot, fingerprint


@dataclass(frozen=True)
class ImportResult:
    added: list[tuple[Shot, Review]] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    unpaired: list[Path] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def import_shots(
    workspace: Workspace,
    kind: Kind | None,
    lf: Path | str,
    hr: Path | str,
    name: str | None = None,
    progress: Progress = quiet,
) -> ImportResult:
    """Copy in two files as one shot, or two folders as many. With no `kind`, each one's is recognised.

    Files that are there already are skipped, or restore the stored ones if those are damaged.
    """
    lf = Path(lf)
    hr = Path(hr)
    result = ImportResult()
    name = name if name is None else valid_name(name)
    if lf.samefile(hr) or lf.is_dir() != hr.is_dir():
        raise RigError(f"{lf} and {hr}: give two different files, or two different folders.")
    pairs = [(lf, hr)]
    if lf.is_dir():
        sides = files_under(lf), files_under(hr)
        pairs = pair_files(*sides, progress)
        result.unpaired.extend(sorted({*sides[0], *sides[1]} - {path for pair in pairs for path in pair}))
        if not pairs:
            raise RigError(f"no file in {lf} has a sure partner in {hr}. Check the folders, or import pair by pair.")

    with workspace.writing():
        shots = [shot for shot in workspace.shots() if shot.complete]
        for pair in track(pairs, "Importing", progress):
            paths = dict(zip(ARMS, pair, strict=True))
            digests = {arm: sha256(path) for arm, path in paths.items()}
            same = fingerprint(digests["lf"], digests["hr"])
            twin = next((shot for shot in shots if shot.fingerprint == same and kind in (None, shot.kind)), None)
            if twin:
                (result.restored if _restore(workspace, twin, paths) else result.already_there).append(twin.name)
                continue
            try:
                naming = {"name": name} if len(pairs) == 1 else {"stem": name}
                result.added.append(_add(workspace, kind, naming, paths, digests))
                shots.append(result.added[-1][0])
            except RigError as error:
                if len(pairs) == 1:
                    raise
                result.failed.append(str(error))
    return result


def _add(
    workspace: Workspace,
    kind: Kind | None,
    naming: dict[str, str | None],
    paths: dict[str, Path],
    digests: dict[str, str],
) -> tuple[Shot, Review]:
    frames = read_both(paths)
    if arms_are_swapped(frames):
        raise RigError(f"{paths['lf']}, {paths['hr']}: {SWAPPED} Exchange --lf and --hr.")
    files = {
        arm: RawFile(name=arm + path.suffix.lower(), sha256=digests[arm], original_name=path.name, exif=read_exif(path))
        for arm, path in paths.items()
    }
    shot = workspace.next_shot(kind or kind_of(workspace, frames), **naming)
    shot = shot.changed(files=files, kind_confirmed=kind is None)

    # The shot appears whole and judged, or not at all. What a killed import left here is only ever a copy.
    staging = workspace.shot_folder(".importing")
    shutil.rmtree(staging, ignore_errors=True)
    for arm, path in paths.items():
        _copy(path, staging / files[arm].name)
    shot, _ = judge_shot(workspace, shot, frames, staging)
    staging.rename(workspace.shot_folder(shot.name))
    return shot, review_shot(workspace, shot, frames)


def _restore(workspace: Workspace, shot: Shot, paths: dict[str, Path]) -> bool:
    """Put back each raw that is missing or has changed. Even a damaged one is kept."""
    damaged = [arm for arm in ARMS if not workspace.raw_is_whole(shot, arm)]
    for arm in damaged:
        stored = workspace.raw_path(shot, arm)
        if stored.exists():
            _copy(stored, workspace.root / "unclaimed" / f"damaged-{sha256(stored)[:8]}{stored.suffix}")
        workspace.save(shot.changed(restored=datetime.now().astimezone()))
        _copy(paths[arm], stored)
    return bool(damaged)


def _copy(source: Path, target: Path) -> None:
    with atomic(target) as partial:
        shutil.copyfile(source, partial)
