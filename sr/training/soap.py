"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each layer's gradients.

Neighbouring pixels and views are nearly alike, so what a layer must learn lies in directions that plain Adam
hardly moves along.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
MEMORY = 0.99
REFRESH_EVERY = 40  # steps between eigendecompositions


class Soap:
    """It has the parts of a torch optimiser that the trainer uses. Torch's base class takes over a second to load."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.param_groups: list[dict[str, Any]] = [{"params": list(parameters), "lr": 0.0}]
        self.state: dict[Tensor, dict[str, Tensor]] = defaultdict(dict)

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for parameter in group["params"]:
            if parameter.grad is not None:
                outputs = len(parameter) if parameter.ndim else 1
                direction = _direction(parameter.grad.reshape(outputs, -1), self.state[parameter])
                parameter.sub_(direction.reshape(parameter.shape), alpha=group["lr"])


Optimiser = Soap | torch.optim.Adam


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    """The update for a gradient (outputs, inputs)."""
    if not state:
        state |= {"steps": torch.zeros(()), "mean": torch.zeros_like(gradient), "power": torch.zeros_like(gradient)}
        for side, size in zip(("left", "right"), gradient.shape, strict=True):
            state |= {side: torch.eye(size, device=gradient.device), f"{side}_scatter": gradient.new_zeros(size, size)}
    steps = int(state["steps"].add_(1))
    left = state["left"]
    right = state["right"]
    state["mean"].lerp_(gradient, 1 - MOMENTUM)
    state["power"].lerp_((left.T @ gradient @ right).square_(), 1 - MEMORY)
    turned = (left.T @ state["mean"] @ right) / (state["power"] / (1 - MEMORY**steps)).sqrt_().add_(1e-8)
    direction: Tensor = left @ turned @ right.T / (1 - MOMENTUM**steps)

    state["left_scatter"].addmm_(gradient, gradient.T, beta=MEMORY)
    state["right_scatter"].addmm_(gradient.T, gradient, beta=MEMORY)
    if steps % REFRESH_EVERY == 10:
        for side in ("left", "right"):
            scatter = state[f"{side}_scatter"]
            # A ridge keeps the solver away from the exact zeros of unused channels.
            ridge = torch.eye(len(scatter), device=scatter.device) * 1e-7
            # In single precision CUDA's solver fails on a matrix of low rank. Should it still, the old basis serves.
            with suppress(torch.linalg.LinAlgError):  # type: ignore[attr-defined]
                basis = torch.linalg.eigh((scatter / (scatter.trace() + 1e-30) + ridge).double()).eigenvectors
                state[side] = basis.float().contiguous()
        state["power"] = (state["left"].T @ left).square() @ state["power"] @ (right.T @ state["right"]).square()
    return direction
