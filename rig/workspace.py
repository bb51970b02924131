"""A workspace: plain files that survive a move, rsync and kill -9."""

import os
import re
import shlex
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from lfrig.decode.errors import RigError
from lfrig.rig.config import Config, read_config, write_settings
from lfrig.rig.shots import CalibrationRecord, Kind, Review, Shot

CONFIG = "rig.toml"
LOCK_WAIT_S = 2


class Workspace:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).absolute()
        if not (self.root / CONFIG).is_file():
            raise RigError(f"{self.root}: is not a workspace (no {CONFIG}). Run `rig init`, or name one with -C.")
        self.config: Config = read_config(self.root / CONFIG)

    @classmethod
    def create(cls, root: Path | str, simulated: bool = False) -> "Workspace":
        path = Path(root, CONFIG)
        if path.exists():
            raise RigError(f"{path}: exists already, so this is a workspace. Edit it, or choose another folder.")
        write_settings(path, {"rig": {"cameras": "simulated"}} if simulated else {})
        return cls(root)

    @classmethod
    def find(cls) -> "Workspace":
        """The workspace that holds the current folder."""
        here = Path.cwd()
        return cls(next((folder for folder in [here, *here.parents] if (folder / CONFIG).is_file()), here))

    def configure(self, **sections: dict[str, Any]) -> None:
        """Change rig.toml, as in `configure(lf={"iso": 200})`."""
        with self.writing():
            write_settings(self.root / CONFIG, sections)
        self.config = read_config(self.root / CONFIG)

    @cached_property
    def _lock(self) -> Any:
        from filelock import FileLock

        return FileLock(self.root / ".lock", thread_local=False)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the workspace. The system frees the lock if the process dies."""
        holder = self.root / ".holder"
        try:
            self._lock.acquire(timeout=LOCK_WAIT_S)
        except TimeoutError:
            who = holder.read_text(encoding="utf-8") if holder.is_file() else "another program"
            raise RigError(f"{self.root}: is held by {who}. Wait for it, or stop it.") from None
        if self._lock.lock_counter == 1:
            holder.write_text(
                f"`{shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])}` (process {os.getpid()})", "utf-8", "replace"
            )
        try:
            yield
        finally:
            self._lock.release()

    def shot_folder(self, name: str) -> Path:
        return self.root / "shots" / name

    def raw_path(self, shot: Shot, arm: str) -> Path:
        return self.shot_folder(shot.name) / shot.files[arm].name

    def raws_exist(self, shot: Shot) -> bool:
        return all(self.raw_path(shot, arm).is_file() for arm in shot.files)

    def shots(self) -> list[Shot]:
        """In the order taken."""
        return sorted(map(Shot.read, self.root.glob("shots/[!.]*/shot.json")), key=lambda shot: shot.number)

    def shot(self, name: str) -> Shot:
        path = self.shot_folder(valid_name(name)) / "shot.json"
        if not path.is_file():
            raise RigError(f"there is no shot called {name}. `rig status --json` lists them.")
        return Shot.read(path)

    def save(self, shot: Shot) -> Shot:
        with self.writing():
            shot.write(self.shot_folder(shot.name) / "shot.json")
        return shot

    def review_of(self, shot: Shot) -> Review | None:
        path = self.shot_folder(shot.name) / "review.json"
        return Review.read(path) if path.is_file() else None

    def calibration_folder(self, id: str) -> Path:
        return self.root / "calibrations" / id

    def calibrations(self) -> list[CalibrationRecord]:
        """Oldest first."""
        return [CalibrationRecord.read(path) for path in sorted(self.root.glob("calibrations/*/calibration.json"))]

    def calibration(self, id: str) -> CalibrationRecord:
        records = self.calibrations()
        for record in records:
            if record.id.lstrip("0") == id.lstrip("0"):
                return record
        raise RigError(
            f"there is no calibration {id}. This workspace has: {', '.join(r.id for r in records) or 'none'}."
        )


def calibration_for(shot: Shot, records: list[CalibrationRecord]) -> CalibrationRecord | None:
    """The one that the shot was bound to, or else the newest of its setup that reaches back to it."""
    if shot.bound_to:
        return next((record for record in records if record.id == shot.bound_to), None)
    own = [record for record in records if record.setup == shot.setup]
    return max(own, key=lambda r: (not r.missing, r.first_shot <= shot.number, r.id), default=None)


def complete_calibration(shot: Shot, records: list[CalibrationRecord]) -> CalibrationRecord:
    record = calibration_for(shot, records)
    if record is None:
        raise RigError("has no calibration yet. `rig status` says what is needed.")
    if record.missing:
        raise RigError(
            f"its calibration {record.id} lacks {' and '.join(record.missing)}. `rig status` says what is needed."
        )
    return record


def valid_name(name: str) -> str:
    """A shot's name is also a file name, on every system that the dataset may travel to."""
    name = unicodedata.normalize("NFC", name)
    if (
        not name
        or name != name.strip(" .")
        or re.search(r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]', name)
        or len(name.encode()) > 200
    ):
        raise RigError(
            f'{name!r} cannot name a shot. Use up to 200 bytes with none of / \\ : * ? " < > | '
            "and no dot or space at either end."
        )
    return name


def free_name(stem: str, shots: list[Shot], first: int = 1) -> str:
    """The first `stem-NNN` that no shot has."""
    taken = {shot.name.casefold() for shot in shots}
    names = (f"{stem}-{n:03}" for n in range(first, first + len(taken) + 1))
    return valid_name(next(name for name in names if name.casefold() not in taken))


def new_name(name: str | None, kind: str, shots: list[Shot]) -> str:
    if name is None:
        return free_name(kind, shots)
    name = valid_name(name)
    for shot in shots:
        if shot.name.casefold() == name.casefold():
            if shot.usable:
                raise RigError(f"there is a shot called {shot.name} already. Choose another name.")
            return free_name(name, shots, 2)  # the failed or rejected one keeps its name
    return name


def next_shot(shots: list[Shot], name: str, kind: Kind) -> Shot:
    """A record with no files yet, to follow `shots`."""
    number, setup = (shots[-1].number + 1, shots[-1].setup) if shots else (1, 1)
    return Shot(name=name, number=number, kind=kind, taken=datetime.now().astimezone(), setup=setup)
