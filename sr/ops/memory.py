"""Carry on when a GPU runs out of memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from lfrig.decode.errors import RigError


@contextmanager
def out_of_memory_means(remedy: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise RigError(f"the GPU is out of memory. {remedy}") from error


def shrinking[Result](work: Callable[[int], Result], size: int, least: int) -> Result:
    """`work(size)`, or if the GPU has no room for that, at half the size, and so on down to `least`."""
    while size > least:
        try:
            return work(size)
        except torch.OutOfMemoryError:
            size = max(size // 2, least)
        torch.cuda.empty_cache()  # only now, since the error held on to the tensors
    return work(size)
