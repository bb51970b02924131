"""Open and create lfrig's HDF5 files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from lfrig.decode.errors import DamagedFile
from lfrig.decode.support.files import atomic, require_format


@contextmanager
def open_h5(path: Path, supported: int) -> Iterator[h5py.File]:
    path.stat()  # a missing file is reported as that, not as a damaged one
    with as_damage_to(path), h5py.File(path, "r") as file:
        require_format(path, file.attrs.get("format_version", 1), supported)
        yield file


@contextmanager
def as_damage_to(path: Path) -> Iterator[None]:
    """For reading it."""
    try:
        yield
    except (OSError, KeyError, RuntimeError) as error:
        raise DamagedFile(f"{path}: is damaged or is not this kind of lfrig file ({error}). Make it again.") from error


class _Spill(io.FileIO):
    """Keeps the first failure to itself. HDF5 cannot close a file that it has failed to write, and crashes."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        whole = rest = memoryview(data).cast("B")
        with self._kept_back():
            while rest and not self.failure:
                rest = rest[super().write(rest) or 0 :]
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        with self._kept_back():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _kept_back(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


@contextmanager
def create_h5(path: Path) -> Iterator[h5py.File]:
    """A new file, which takes the place of `path` only once it is whole."""
    with atomic(path) as partial, _Spill(partial, "w+") as spill:
        try:
            with h5py.File(spill, "w") as file:
                yield file
        finally:
            if spill.failure:
                raise OSError(spill.failure.errno, spill.failure.strerror, str(path))
