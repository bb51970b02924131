"""Weights of format 1, brought up to date."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.sr.networks.warp import Warp

ADDED_TO_WARP = ("review", "lift", "fine", "polish")


def from_format_1(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A network's tensors. `warp` had fewer stages; they are added with no say, so that it computes the same."""
    if "shifts.weight" not in tensors:
        return tensors
    blocks = sum(name.startswith("fuse.") and name.endswith("first.weight") for name in tensors)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        fresh = Warp(len(tensors["centre.0.weight"]), blocks).state_dict()
    added = {name: tensor * ("_out." not in name) for name, tensor in fresh.items() if name.startswith(ADDED_TO_WARP)}
    return tensors | added | {"fuse.0.weight": F.pad(tensors["fuse.0.weight"], (0, 0, 0, 0, 0, 4))}
