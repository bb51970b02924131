"""Take back what the operator did to shots. Raws are never deleted, so a retake is taken back by rejecting it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from lfrig.decode.errors import RigError
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.edit import Edit, edit_shots
from lfrig.rig.workspace.records import Shot

EDITED = ("rejected", "tags", "note", "group", "split", "bound_to", "kind_confirmed", "name", "kind")


@dataclass(frozen=True)
class _Deed:
    label: str
    before: dict[int, dict[str, Any]]
    """By each shot's number: what it had in the fields that changed."""


class History:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._deeds: list[_Deed] = []

    @property
    def last(self) -> str | None:
        return self._deeds[-1].label if self._deeds else None

    @contextmanager
    def recording(self, label: str) -> Iterator[None]:
        earlier = {shot.number: shot for shot in self.workspace.shots()}
        yield
        changes = {shot.number: _changes(earlier.get(shot.number), shot) for shot in self.workspace.shots()}
        if before := {number: fields for number, fields in changes.items() if fields}:
            self._deeds.append(_Deed(label, before))

    def undo(self) -> str:
        """Returns what was undone."""
        if not self._deeds:
            raise RigError("there is nothing to undo.")
        deed = self._deeds.pop()
        for shot in self.workspace.shots():
            if fields := deed.before.get(shot.number):
                (shot,) = edit_shots(self.workspace, [shot.name], Edit(fields.get("name"), fields.get("kind")))
                self.workspace.save(shot.changed(**fields))
        return deed.label


def _changes(old: Shot | None, new: Shot) -> dict[str, Any]:
    if old is None:
        return {"rejected": True}
    return {name: getattr(old, name) for name in EDITED if getattr(old, name) != getattr(new, name)}
