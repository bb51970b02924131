"""A workspace: plain files that survive a move, rsync and kill -9."""

import os
import shlex
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from lfrig.decode.errors import RigError
from lfrig.decode.outputs import WEIGHTS_FOLDER, WORKSPACE_FILE, workspace_holding
from lfrig.decode.support.files import sha256
from lfrig.rig.workspace.config import Config, read_config, write_settings
from lfrig.rig.workspace.names import free_name, valid_name
from lfrig.rig.workspace.records import CalibrationRecord, InUse, Kind, Review, Shot

CONFIG = WORKSPACE_FILE
IN_USE = "calibrations/in-use.json"
DAMAGED_RECORD = "its shot.json is damaged; import its raws again"
LOCK_WAIT_S = 2

_updating_review = threading.Lock()


class Workspace:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).absolute()
        if not (self.root / CONFIG).is_file():
            raise RigError(f"{self.root}: is not a workspace (no {CONFIG}). Run `rig init`, or name one with -C.")
        self.config: Config = read_config(self.root / CONFIG)

    @classmethod
    def create(cls, root: Path | str, simulated: bool = False) -> Workspace:
        path = Path(root, CONFIG)
        if path.exists():
            raise RigError(f"{path}: exists already, so this is a workspace. Edit it, or choose another folder.")
        write_settings(path, {"rig": {"cameras": "simulated"}} if simulated else {})
        return cls(root)

    @classmethod
    def find(cls) -> Workspace:
        """The workspace that holds the current folder."""
        return cls(workspace_holding(Path.cwd()) or Path.cwd())

    @property
    def weights_folder(self) -> Path:
        return self.root / WEIGHTS_FOLDER

    def configure(self, **sections: dict[str, Any]) -> None:
        """Change rig.toml, as in `configure(lf={"iso": 200})`."""
        with self.writing():
            write_settings(self.root / CONFIG, sections)
        self.read_settings()

    def read_settings(self) -> None:
        """Follow rig.toml as it stands now."""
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

    @property
    def dataset_folder(self) -> Path:
        return self.root / "dataset"

    def raw_is_whole(self, shot: Shot, arm: str) -> bool:
        path = self.raw_path(shot, arm)
        return path.is_file() and sha256(path) == shot.files[arm].sha256

    def raws_are_whole(self, shot: Shot) -> bool:
        return all(self.raw_is_whole(shot, arm) for arm in shot.files)

    def shots(self) -> list[Shot]:
        """In the order in which they came into the workspace."""
        return self._read_shots()[0]

    def ignored_folders(self) -> dict[str, str]:
        """The folders under shots/ that hold no shot of their own, and why."""
        return self._read_shots()[1]

    def _read_shots(self) -> tuple[list[Shot], dict[str, str]]:
        recorded = {
            path.parent.name: Shot.read_or_none(path) for path in sorted(self.root.glob("shots/[!.]*/shot.json"))
        }
        ignored = {name: DAMAGED_RECORD for name, shot in recorded.items() if shot is None}
        readable = [(name, shot) for name, shot in recorded.items() if shot]
        shots: dict[object, Shot] = {}
        # Of two folders with one record, the one that it names is the original.
        for name, shot in sorted(readable, key=lambda item: item[0] != item[1].name):
            first = shots.setdefault((shot.number, shot.taken), _named_as_its_folder(shot, name))
            if first.name != name:
                ignored[name] = f"it is a copy of {first.name}"
        return sorted(shots.values(), key=lambda shot: shot.number), ignored

    def shot(self, name: str) -> Shot:
        name = valid_name(name)
        path = self.shot_folder(name) / "shot.json"
        if not path.is_file():
            raise RigError(f"there is no shot called {name}. `rig status --json` lists them.")
        return _named_as_its_folder(Shot.read(path), name)

    def next_shot(self, kind: Kind, name: str | None = None, stem: str | None = None) -> Shot:
        """A record with no files yet, called `name`, or else the first free `stem-NNN`.

        If a failed or rejected shot has that name, this is a retake of it, and is numbered.
        """
        shots = self.shots()
        taken = [path.name for path in self.root.glob("shots/*") if path.is_file() or any(path.iterdir())]
        name = valid_name(name) if name is not None else free_name(stem or kind, taken)
        number = max((shot.number for shot in shots), default=0) + 1
        shot = Shot(name=name, number=number, kind=kind, taken=datetime.now().astimezone())
        if name.casefold() not in map(str.casefold, taken):
            return shot
        earlier = next((other for other in shots if other.name.casefold() == name.casefold()), None)
        if earlier and earlier.usable:
            raise RigError(f"there is a shot called {earlier.name} already. Choose another name.")
        return shot.changed(name=free_name(name, taken, 2), retake_of=name, group=earlier.group if earlier else None)

    def next_retake(self, earlier: Shot) -> Shot:
        first = earlier.retake_of or earlier.name
        name = free_name(first, [path.name for path in self.root.glob("shots/*")], 2)
        return self.next_shot(earlier.kind, name).changed(retake_of=first, group=earlier.group, tags=earlier.tags)

    def save(self, shot: Shot) -> Shot:
        with self.writing():
            shot.write(self.shot_folder(shot.name) / "shot.json")
        return shot

    def review_of(self, shot: Shot) -> Review | None:
        return Review.read_or_none(self.shot_folder(shot.name) / "review.json")

    def update_review(self, shot: Shot, change: Callable[[Review], Review]) -> None:
        """A shot that has not been judged gets no review here, or it would pass for judged."""
        with _updating_review:
            if (old := self.review_of(shot)) and (new := change(old)) != old:
                new.write(self.shot_folder(shot.name) / "review.json")

    def in_use(self) -> InUse | None:
        return InUse.read_or_none(self.root / IN_USE)

    def save_in_use(self, in_use: InUse) -> None:
        path = self.root / IN_USE
        if not path.is_file() or path.read_bytes() != in_use.text().encode():
            in_use.write(path)

    def free_calibration_id(self) -> str:
        taken = [int(path.name) for path in self.root.glob("calibrations/*") if path.name.isdecimal()]
        return f"{max(taken, default=0) + 1:04}"

    def calibration_folder(self, id: str) -> Path:
        return self.root / "calibrations" / id

    def calibrations(self) -> list[CalibrationRecord]:
        """Oldest first."""
        paths = sorted(self.root.glob("calibrations/*/calibration.json"))
        records = {path.parent.name: CalibrationRecord.read_or_none(path) for path in paths}
        return [record for id, record in records.items() if record and record.id == id]

    def calibration(self, id: str) -> CalibrationRecord:
        records = self.calibrations()
        for record in records:
            if record.id.lstrip("0") == id.lstrip("0"):
                return record
        raise RigError(
            f"there is no calibration {id}. This workspace has: {', '.join(r.id for r in records) or 'none'}."
        )


def _named_as_its_folder(shot: Shot, folder: str) -> Shot:
    """A renamed shot stays the same scene, and so keeps its split."""
    name = unicodedata.normalize("NFC", folder)
    return shot if shot.name == name else shot.changed(name=name, group=shot.scene)
