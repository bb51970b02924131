"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each layer's gradients.

Neighbouring pixels and views are nearly alike, so what a layer must learn lies in directions that plain Adam
hardly moves along.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import product

import torch
from torch import Tensor

MOMENTUM = 0.95
MEMORY = 0.99
FIRST_REFRESH, REFRESH_EVERY = 10, 40  # steps
SETTLED_AFTER, SETTLED_REFRESH_EVERY = 1000, 160  # steps; by then the bases turn slowly
SIDES = ("left", "right")


class Soap:
    """A step stays on the device, so that a CUDA graph can record it. Torch's base class takes a second to load."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        self.rate = torch.zeros((), device=self.parameters[0].device)
        self.state: dict[Tensor, dict[str, Tensor]] = defaultdict(dict)

    @torch.no_grad()
    def step(self) -> None:
        for parameter in self.parameters:
            if parameter.grad is not None:
                outputs = len(parameter) if parameter.ndim else 1
                direction = _direction(parameter.grad.reshape(outputs, -1), self.state[parameter])
                parameter.addcmul_(direction.reshape(parameter.shape), self.rate, value=-1)

    def refresh(self, step: int) -> None:
        """Call it after each step. From time to time it finds the eigenbases anew, all those of one size together."""
        every = REFRESH_EVERY if step < SETTLED_AFTER else SETTLED_REFRESH_EVERY
        if step % every != FIRST_REFRESH:
            return
        by_size = defaultdict(list)
        for parameter, side in product(self.parameters, SIDES):
            if parameter.requires_grad and (state := self.state[parameter]):
                by_size[len(state[side])].append((state, side))
        for group in by_size.values():
            scatters = torch.stack([state[f"{side}_scatter"] for state, side in group])
            # Should the solver fail, the old bases serve.
            with suppress(torch.linalg.LinAlgError):  # type: ignore[attr-defined]
                for (state, side), basis in zip(group, _eigenbases(scatters), strict=True):
                    _turn(state, side, basis)


Optimiser = Soap | torch.optim.Adam


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    """The update for a gradient (outputs, inputs)."""
    if not state:
        state["steps"] = gradient.new_zeros(())
        state |= {"mean": torch.zeros_like(gradient), "power": torch.zeros_like(gradient)}
        for side, size in zip(SIDES, gradient.shape, strict=True):
            state |= {side: torch.eye(size, device=gradient.device), f"{side}_scatter": gradient.new_zeros(size, size)}
    steps = state["steps"].add_(1)
    left = state["left"]
    right = state["right"]
    state["left_scatter"].addmm_(gradient, gradient.T, beta=MEMORY)
    state["right_scatter"].addmm_(gradient.T, gradient, beta=MEMORY)
    state["mean"].lerp_(gradient, 1 - MOMENTUM)
    state["power"].lerp_((left.T @ gradient @ right).square_(), 1 - MEMORY)
    turned = (left.T @ state["mean"] @ right) / (state["power"] / (1 - MEMORY**steps)).sqrt_().add_(1e-8)
    direction: Tensor = left @ turned @ right.T / (1 - MOMENTUM**steps)
    return direction


def _eigenbases(scatters: Tensor) -> Tensor:
    """Of (N, size, size)."""
    traces = scatters.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
    # A ridge keeps the solver away from the exact zeros of unused channels.
    ridge = torch.eye(scatters.shape[1], device=scatters.device) * 1e-7
    # In single precision CUDA's solver fails on a matrix of low rank.
    bases: Tensor = torch.linalg.eigh((scatters / (traces + 1e-30) + ridge).double()).eigenvectors
    return bases.float()


def _turn(state: dict[str, Tensor], side: str, basis: Tensor) -> None:
    """Carry the gradients' power over to a new basis. In place, since a CUDA graph keeps to its memory."""
    shares = (basis.T @ state[side]).square()
    power = state["power"]
    power.copy_(shares @ power if side == "left" else power @ shares.T)
    state[side].copy_(basis)
