"""`rig verify`."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lfrig.decode.errors import RigError
from lfrig.decode.manifest import MANIFEST, Manifest
from lfrig.decode.support.files import sha256
from lfrig.decode.support.progress import Progress, quiet, track


def verify_dataset(folder: Path | str, progress: Progress = quiet) -> tuple[int, dict[str, str]]:
    """The number of pairs, and what is wrong with each file that is missing or changed."""
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise RigError(f"{folder}: is not a dataset (no {MANIFEST}). Run `rig build-dataset`, or name its folder.")
    manifest = Manifest.read_or_none(folder / MANIFEST)
    if manifest is None:
        return 0, {MANIFEST: "is damaged"}
    problems = {} if manifest.is_intact(folder / MANIFEST) else {MANIFEST: "has changed"}
    expected: dict[str, set[str | None]] = {name: {digest} for name, digest in manifest.files.items()}
    expected |= {entry.path: {entry.sha256, entry.next_sha256} for entry in manifest.pairs}
    return len(manifest.pairs), problems | verify_files(folder, expected, "Verifying", progress)


def unlisted_files(folder: Path) -> list[str]:
    """Those in a dataset's folder that its manifest has no checksum for. Hidden files do not count."""
    manifest = Manifest.read_or_none(folder / MANIFEST)
    if manifest is None:
        return []
    listed = {MANIFEST, *manifest.files, *(entry.path for entry in manifest.pairs)}
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    visible = [path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts)]
    return [name for name in visible if name not in listed]


def verify_files(folder: Path, expected: dict[str, set[str | None]], label: str, progress: Progress) -> dict[str, str]:
    """What is wrong with each of the folder's files that does not have one of its expected checksums."""
    problems = {}
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda name: sha256(folder / name) if (folder / name).is_file() else None, expected)
        for name, digest in zip(track(list(expected), label, progress), found, strict=True):
            if digest is None or digest not in expected[name]:
                problems[name] = "has changed" if digest else "is missing"
    return problems
