"""The processes that train together under torchrun. Alone, there is just one."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn

from lfrig.sr.models import choose_device


@dataclass(frozen=True)
class Processes:
    device: torch.device
    """This one's."""
    count: int
    leads: bool
    """Whether this is the one that writes files."""

    @property
    def hardware(self) -> str:
        if self.device.type == "cuda":
            return f"{self.count} x {torch.cuda.get_device_name(self.device)}"
        return f"{self.count} x {platform.machine()} CPU, {torch.get_num_threads()} threads"

    def share_gradients(self, modules: nn.Module) -> None:
        """Average them over all processes."""
        if self.count == 1:
            return
        gradients = [parameter.grad for parameter in modules.parameters() if parameter.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(flat)
        means = (flat / self.count).split_with_sizes([gradient.numel() for gradient in gradients])
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean.view(gradient.shape))

    def shared_clock(self, seconds: float) -> float:
        """The mean over all processes, so that all stop at the same step."""
        if self.count == 1:
            return seconds
        total = torch.tensor([seconds], device=self.device)
        distributed.all_reduce(total)
        return float(total) / self.count


@contextmanager
def joined(device_name: str | None) -> Iterator[Processes]:
    count = int(os.environ.get("WORLD_SIZE", 1))
    if count > 1 and device_name != "cpu" and torch.cuda.is_available():
        device_name = f"cuda:{os.environ['LOCAL_RANK']}"  # before anything opens GPU 0
    device = choose_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if count > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield Processes(device, count, leads=int(os.environ.get("RANK", 0)) == 0)
    if count > 1:
        distributed.destroy_process_group()
