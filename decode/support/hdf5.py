"""Open one of lfrig's HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from lfrig.decode.errors import RigError
from lfrig.decode.support.files import require_format


@contextmanager
def open_h5(path: Path, supported: int) -> Iterator[h5py.File]:
    path.stat()  # a missing file is reported as that, not as a damaged one
    try:
        with h5py.File(path, "r") as file:
            require_format(path, file.attrs.get("format_version", 1), supported)
            yield file
    except (OSError, KeyError) as error:
        raise RigError(f"{path}: is damaged or is not this kind of lfrig file ({error}). Make it again.") from error
