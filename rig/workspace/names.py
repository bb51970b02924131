"""Shots' names."""

import re
import unicodedata

from lfrig.decode.errors import RigError
from lfrig.rig.workspace.records import Shot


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
