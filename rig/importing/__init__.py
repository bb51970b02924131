"""`rig import`: shots from files."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from lfrig.decode.errors import RigError
from lfrig.decode.sensor.exif import read_exif
from lfrig.decode.support.files import atomic, sha256
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.capture.review import SWAPPED, arms_are_swapped, review_shot
from lfrig.rig.importing.card_dumps import files_under, pair_files
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.loading import read_both
from lfrig.rig.workspace.names import free_name, new_name, valid_name
from lfrig.rig.workspace.records import Kind, RawFile, Review, Shot
from lfrig.rig.workspace.setups import next_shot


@dataclass(frozen=True)
class ImportResult:
    added: list[tuple[Shot, Review]] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    unpaired: list[Path] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def import_shots(
    workspace: Workspace,
    kind: Kind,
    lf: Path | str,
    hr: Path | str,
    name: str | None = None,
    progress: Progress = quiet,
) -> ImportResult:
    """Copy in two files as one shot, or two folders as many. Files that are there already are skipped."""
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
        shots = workspace.shots()
        for pair in track(pairs, "Importing", progress):
            paths = dict(zip(ARMS, pair, strict=True))
            digests = {arm: sha256(path) for arm, path in paths.items()}
            twin = next(
                (s for s in shots if s.kind == kind and {a: f.sha256 for a, f in s.files.items()} == digests), None
            )
            if twin:
                result.already_there.append(twin.name)
                continue
            try:
                chosen = free_name(name, shots) if name and len(pairs) > 1 else new_name(name, kind, shots)
                result.added.append(_add(workspace, next_shot(shots, chosen, kind), paths, digests))
                shots.append(result.added[-1][0])
            except RigError as error:
                if len(pairs) == 1:
                    raise
                result.failed.append(str(error))
    return result


def _add(workspace: Workspace, shot: Shot, paths: dict[str, Path], digests: dict[str, str]) -> tuple[Shot, Review]:
    frames = read_both(paths)
    if arms_are_swapped(frames):
        raise RigError(f"{paths['lf']}, {paths['hr']}: {SWAPPED} Exchange --lf and --hr.")
    files = {
        arm: RawFile(name=arm + path.suffix.lower(), sha256=digests[arm], original_name=path.name, exif=read_exif(path))
        for arm, path in paths.items()
    }
    shot = shot.changed(files=files)
    # The shot appears whole or not at all. What a killed import left here is only ever a copy.
    staging = workspace.shot_folder(".importing")
    shutil.rmtree(staging, ignore_errors=True)
    for arm, path in paths.items():
        with atomic(staging / files[arm].name) as partial:
            shutil.copyfile(path, partial)
    shot.write(staging / "shot.json")
    staging.rename(workspace.shot_folder(shot.name))
    return review_shot(workspace, shot, frames)
