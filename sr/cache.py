"""Tensors that take seconds to make, kept in the user's cache folder."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from lfrig.decode.support.files import atomic

PACKAGE = Path(__file__).resolve().parents[1]
KEPT_FOR = timedelta(days=30)


def made_once(kind: str, recipe: object, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """What `make` gives. The `repr` of `recipe` must hold all that it depends on, besides lfrig itself."""
    key = hashlib.sha256(repr(recipe).encode() + _digest_of_lfrig()).hexdigest()
    path = user_cache_path("lfrig") / kind / f"{key}.safetensors"
    with suppress(OSError, SafetensorError):
        kept: dict[str, Tensor] = load_file(path)
        return kept
    tensors = make()
    with suppress(OSError, SafetensorError), atomic(path) as partial:  # a cache that cannot be written costs only time
        save_file(tensors, partial)
        _drop_old(path.parent)
    return tensors


def _drop_old(folder: Path) -> None:
    """Each upgrade and each calibration leaves entries that nothing asks for again. Any other is simply made anew."""
    for entry in folder.glob("*.safetensors"):
        with suppress(OSError):  # another process may have been first
            if time.time() - entry.stat().st_mtime > KEPT_FOR.total_seconds():
                entry.unlink()


@cache
def _digest_of_lfrig() -> bytes:
    """Of the code and the weights that can have a part in such tensors, so that an upgrade makes them anew."""
    files = [*PACKAGE.glob("decode/**/*.py"), *PACKAGE.glob("sr/**/*.py"), *PACKAGE.glob("sr/weights/restorer*")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).digest()
