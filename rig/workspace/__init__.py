"""A workspace: plain files that survive a move, rsync and kill -9."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from lfrig.decode.errors import RigError
from lfrig.rig.workspace.config import Config, read_config, write_settings
from lfrig.rig.workspace.names import valid_name
from lfrig.rig.workspace.records import CalibrationRecord, Review, Shot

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
