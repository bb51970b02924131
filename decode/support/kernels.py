"""Compiled loops, run on all cores.

Plain threads do this rather than numba's own pool, which must not be entered from two threads at once.
"""

import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from lfrig.decode.support.cores import usable_cores


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk where there is a folder to write to."""
    # Numba notices edits only to a kernel's own file, and names the cache after the function.
    function.__qualname__ += f"_{zlib.crc32(_compiled_in(function)):08x}"
    compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def _compiled_in(function: Callable[..., Any]) -> bytes:
    """The source of the helpers, and the values of the constants, that become part of its machine code."""
    parts = []
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if helper := getattr(value, "__wrapped__", None):
            parts += [Path(helper.__code__.co_filename).read_bytes(), _compiled_in(helper)]
        elif isinstance(value, Number | tuple | np.ndarray):
            parts.append(repr(value).encode())
    return b"".join(parts)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A step of a kernel. Inlining spares the reference counting of its array arguments."""
    return cast(Function, numba.njit(inline="always", fastmath=True, error_model="numpy")(function))


def in_bands(work: Callable[..., None], count: int, band: int, *arguments: Any) -> None:
    """Call `work(start, stop, *arguments)` for bands of `range(count)`, in parallel."""
    if count <= 8 * band or usable_cores() == 1:  # not worth starting threads
        for start in range(0, count, band):
            work(start, min(start + band, count), *arguments)
        return
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(lambda start: work(start, min(start + band, count), *arguments), range(0, count, band)))
