"""A run's state on disk, from which it resumes."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lfrig.decode.errors import RigError
from lfrig.sr.models import read_tensors, write_tensors
from lfrig.sr.networks.migration import from_format_1
from lfrig.sr.training.settings import Settings


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0
    best_score: float = -math.inf
    best_step: int = 0
    judging_s: float = 0.0
    log: list[dict[str, Any]] = field(default_factory=list)


class Run:
    def __init__(self, settings: Settings, modules: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self.out = settings.out
        self.modules = modules
        self.optimiser = optimiser
        self.folder: Path = settings.out.with_suffix(".run")
        self.path = self.folder / "state.safetensors"
        free = ("out", "steps", "minutes", "device", "workers")
        self.identity = {name: str(value) for name, value in asdict(settings).items() if name not in free}

    def resume(self) -> tuple[State, dict[str, Tensor]]:
        if not self.path.is_file():
            if self.out.exists():
                raise RigError(
                    f"{self.out}: exists already. Choose another --out; to train on from it, give it as --start."
                )
            return State(), {}
        tensors, description = read_tensors(self.path)
        if changed := [name for name, value in self.identity.items() if description["settings"].get(name) != value]:
            raise RigError(
                f"{self.folder}: holds a run with another --{changed[0].replace('_', '-')}. Choose another --out."
            )

        def under(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

        state = State(**description["state"])
        if description["format_version"] == 1:  # its optimiser and validation samples were others; go on from its best
            self.modules.load_state_dict(
                {name: tensor for name, tensor in under("now.").items() if not name.startswith("network.")}
                | {f"network.{name}": tensor for name, tensor in from_format_1(under("best.")).items()}
            )
            return State(state.step, state.seconds), {}
        self.modules.load_state_dict(under("now."))
        for k, parameter in enumerate(self.modules.parameters()):
            for name, moment in under(f"optimiser.{k}.").items():
                self.optimiser.state[parameter][name] = moment.to(parameter.device if moment.ndim else "cpu", copy=True)
        return state, under("best.")

    def save(self, state: State, best: dict[str, Tensor]) -> None:
        groups = {"now": self.modules.state_dict(), "best": best}
        groups |= {f"optimiser.{k}": moments for k, moments in self.optimiser.state_dict()["state"].items()}
        tensors = {f"{prefix}.{name}": tensor for prefix, group in groups.items() for name, tensor in group.items()}
        write_tensors(self.path, tensors, {"settings": self.identity, "state": asdict(state)})
