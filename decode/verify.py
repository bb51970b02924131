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
    manifest = Manifest.read(folder / MANIFEST)
    problems = {} if manifest.is_intact(folder / MANIFEST) else {MANIFEST: "has changed"}
    expected = manifest.files | {entry.path: entry.sha256 for entry in manifest.pairs}
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda name: sha256(folder / name) if (folder / name).is_file() else None, expected)
        for name, digest in zip(track(list(expected), "Verifying", progress), found, strict=True):
            if digest != expected[name]:
                problems[name] = "has changed" if digest else "is missing"
    return len(manifest.pairs), problems
