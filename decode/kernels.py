"""Compiled loops, run on all cores.

Plain threads do this rather than numba's own pool, which must not be entered from two threads at once.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A step of a kernel. Inlining spares the reference counting of its array arguments."""
    return cast(Function, numba.njit(inline="always", fastmath=True, error_model="numpy")(function))


def in_bands(work: Callable[..., None], count: int, band: int, *arguments: Any) -> None:
    """Call `work(start, stop, *arguments)` for bands of `range(count)`, in parallel."""
    if count <= 8 * band:  # too little to be worth starting threads
        for start in range(0, count, band):
            work(start, min(start + band, count), *arguments)
        return
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda start: work(start, min(start + band, count), *arguments), range(0, count, band)))
