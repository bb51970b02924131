"""Run compiled work on torch's own threads.

They spin for milliseconds after each of torch's operations, so any other threads would find the cores taken.
"""

import ctypes
import sys
from collections.abc import Callable

import numpy as np
import torch

from lfrig.decode.support.arrays import Array

Task = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)

# From torch's stable C interface, torch/csrc/stable/c/shim.h: begin, end, the least share, the task and its context.
_parallel_for = ctypes.CDLL("torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__).torch_parallel_for
_parallel_for.argtypes = (ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, Task, ctypes.c_void_p)


def suits_kernels(x: torch.Tensor) -> bool:
    """Torch cannot see what a kernel does, so a network being compiled or exported keeps to torch's own steps."""
    return x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_compiling()


def in_shares[Result](work: Callable[[Array], Result], items: Array) -> list[Result]:
    """Each thread does `work` on one share of the items. It must release the GIL to gain anything.

    The shares are always the same, and so is the order of any sum over them: a resumed run repeats exactly.
    """
    shares = np.array_split(items, torch.get_num_threads())
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    def task(start: int, stop: int, _context: None) -> None:
        try:
            for index in range(start, stop):
                results[index] = work(shares[index])
        except BaseException as error:  # ctypes would drop it, Ctrl-C too
            errors.append(error)

    _parallel_for(0, len(shares), 1, Task(task), None)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(shares))]
