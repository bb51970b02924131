"""Training steps as CUDA graphs.

A step is thousands of tiny kernels, and Python takes longer to launch each than the GPU takes to run it. A graph
records them once and launches them together. Recorded work must not read a tensor's value, copy from the CPU, or
draw random numbers there.
"""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from lfrig.sr.data.samples import Sample

WARM_UP_STEPS = 2  # they make what a recording cannot: cached constants, and the optimiser's state

Step = Callable[[list[Sample]], Tensor]


class Replayed:
    """Does what `step` does, through one recording for each shape of batch."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.calls: Counter[tuple[torch.Size, ...]] = Counter()
        self.recordings: dict[tuple[torch.Size, ...], tuple[list[Tensor], Callable[[], Tensor]]] = {}

    def __call__(self, batches: list[Sample]) -> Tensor:
        tensors = [tensor for batch in batches for tensor in batch]
        shapes = tuple(tensor.shape for tensor in tensors)
        self.calls[shapes] += 1
        if self.calls[shapes] <= WARM_UP_STEPS:
            return self.step(batches)
        if shapes not in self.recordings:
            self.recordings[shapes] = tensors, recorded(lambda: self.step(batches))

        # A recording always reads the memory that it was made with.
        inputs, replay = self.recordings[shapes]
        for recorded_input, tensor in zip(inputs, tensors, strict=True):
            recorded_input.copy_(tensor)
        return replay()


def recorded(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Recording does not run the work."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # another thread is pinning the next batches
        result = work()

    def replay() -> Tensor:
        graph.replay()
        return result.clone()

    return replay
