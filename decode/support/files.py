"""Writes that survive a crash, checksums and format versions."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lfrig.decode.errors import RigError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to; it becomes `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")  # each writer has its own
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Clear away what killed writers left. Nobody else may be writing there."""
    for partial in folder.glob(".*.partial"):
        partial.unlink()


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_format(path: Path, found: int, supported: int) -> None:
    if found > supported:
        raise RigError(
            f"{path}: has format version {found}, from a newer lfrig; this one reads up to {supported}. Upgrade lfrig."
        )
