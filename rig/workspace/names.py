"""Shots' names."""

import re
import unicodedata

from lfrig.decode.errors import RigError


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


def free_name(stem: str, taken: list[str], first: int = 1) -> str:
    """The first `stem-NNN` that is not taken, in any case of letters."""
    folded = {name.casefold() for name in taken}
    names = (f"{stem}-{n:03}" for n in range(first, first + len(folded) + 1))
    return valid_name(next(name for name in names if name.casefold() not in folded))
