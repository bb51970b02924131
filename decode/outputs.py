"""One rule for all that commands write.

A light field or a folder's files are replaced only if they record that the same command wrote them, or by force.
A single picture is simply replaced. An input, a raw, a calibration or a dataset's pair never is.
"""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lfrig.decode.errors import RigError
from lfrig.decode.support.files import write_text

RECORD = ".lfrig.json"
WORKSPACE_FILE = "rig.toml"
WEIGHTS_FOLDER = "weights"
KEPT_FOLDERS = ("shots", "calibrations", "unclaimed")


def workspace_holding(path: Path) -> Path | None:
    return next((folder for folder in [path, *path.parents] if (folder / WORKSPACE_FILE).is_file()), None)


def require_unprotected(out: Path, inputs: Sequence[Path | None] = ()) -> None:
    """Raises RigError if writing `out` would harm what no option may replace."""
    path = out.resolve()
    if out.exists() and any(given and given.exists() and out.samefile(given) for given in inputs):
        raise RigError(f"{out}: is also an input, and would be overwritten. Choose another name for -o.")
    for folder in [path, *path.parents]:
        if folder.name in KEPT_FOLDERS and (folder.parent / WORKSPACE_FILE).is_file():
            raise RigError(
                f"{out}: lies among a workspace's {folder.name}, which are never changed. Choose another -o."
            )


@dataclass(frozen=True)
class Output:
    path: Path
    command: str
    inputs: Sequence[Path | None] = ()
    force: bool = False

    def require_light_field_file(self) -> None:
        """Call this before the work, so that a refusal comes at once."""
        self._require_replaceable(
            self.path, self.path.is_file() and _attribute(self.path, "written_by") == self.command
        )

    def require_picture(self) -> None:
        """An ESLF is a light field, though its name is a picture's."""
        self._require_replaceable(self.path, own="eslf" not in self.path.name.lower())

    @contextmanager
    def folder(self, of_its_kind: Callable[[Path], bool], part: str = "") -> Iterator[Path]:
        """Yield an empty folder to write into. Its files then take the place of all that the command left before.

        Other files stay, unless they are `of_its_kind`: they would pass for part of the result. A command that
        gathers several results in one folder names each one's `part`.
        """
        require_unprotected(self.path)
        if self.path.exists() and not self.path.is_dir():
            raise RigError(f"{self.path}: is a file, and the result is a folder. Choose another name for -o.")
        record = self._record()
        key = f"{self.command} {part}".strip()
        own = {name for other, names in record.items() if other.split()[0] == self.command for name in names}
        present = [path.name for path in self.path.glob("[!.]*")]
        outgoing = {name for name in present if name in record.get(key, []) or of_its_kind(self.path / name)}
        self._require_all(outgoing, own)

        home = self.path.resolve()
        staging = home.with_name(f".{home.name[:100]}.{secrets.token_hex(4)}.partial")
        staging = home / staging.name if home.is_dir() else staging
        staging.mkdir(parents=True)
        try:
            yield staging
            names = sorted(path.name for path in staging.glob("[!.]*"))
            self._require_all(set(names) & set(present), own)
            self._put_in_place(staging, home, outgoing, record, {key: names})
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _put_in_place(
        self, staging: Path, home: Path, outgoing: set[str], record: dict[str, list[str]], new: dict[str, list[str]]
    ) -> None:
        """A folder that holds nothing else is exchanged whole."""
        (names,) = new.values()
        outgoing = outgoing | set(names)
        bystanders = {path.name for path in home.glob("*")} - outgoing - {RECORD, staging.name}
        is_fixed = Path.cwd().is_relative_to(home) or home.is_mount() or not os.access(home.parent, os.W_OK)
        if home.exists() and (bystanders or is_fixed):
            write_text(home / RECORD, json.dumps(record | {key: sorted(outgoing) for key in new}))
            for name in outgoing:
                if (home / name).exists():
                    (home / name).rename(staging / f".{name}")
                if name in names:
                    (staging / name).rename(home / name)
            write_text(home / RECORD, json.dumps(record | new))
            return
        write_text(staging / RECORD, json.dumps(new))
        if not home.exists():
            staging.rename(home)
            return
        fresh, old = (home.with_name(f"{staging.name}.{state}") for state in ("new", "old"))
        staging.rename(fresh)
        home.rename(old)
        fresh.rename(home)
        shutil.rmtree(old)

    def _record(self) -> dict[str, list[str]]:
        with suppress(OSError, ValueError):
            return dict(json.loads((self.path / RECORD).read_bytes()))
        return {}

    def _require_all(self, names: set[str], own: set[str]) -> None:
        for name in sorted(names):
            for path in [self.path / name, *(self.path / name).rglob("*")]:
                self._require_replaceable(path, name in own)

    def _require_replaceable(self, path: Path, own: bool) -> None:
        require_unprotected(path, self.inputs)
        if path.is_file() and path.suffix.lower() == ".h5" and (kind := _protected_kind(path)):
            raise RigError(f"{path}: is a {kind}, which is never overwritten. Choose another name for -o.")
        if os.path.lexists(path) and not (own or self.force):
            raise RigError(
                f"{path}: exists, and `rig {self.command}` did not write it. Choose another -o, or pass --force."
            )


def _attribute(path: Path, name: str) -> object:
    import h5py  # slow to load, and a build that finds nothing to do does without it

    with suppress(OSError), h5py.File(path) as file:
        return file.attrs.get(name)
    return None


def _protected_kind(path: Path) -> str | None:
    import h5py

    with suppress(OSError), h5py.File(path) as file:
        return "dataset's pair" if "hr_defocus_px" in file else "calibration" if "lf/lattice" in file else None
    return "dataset's pair" if (path.resolve().parent.parent / "manifest.json").is_file() else None
