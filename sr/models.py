"""Weights files: safetensors that describe their own network and training. Nothing is unpickled."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from lfrig.decode.errors import RigError
from lfrig.decode.limits import MAX_SCALE
from lfrig.decode.support.files import atomic, require_format
from lfrig.sr.networks.base import Bicubic, Network
from lfrig.sr.networks.hlfssr import HLFSSR
from lfrig.sr.networks.migration import from_format_1
from lfrig.sr.networks.mpvr import MPVR
from lfrig.sr.networks.warp import Warp

FORMAT = 2
BUNDLED = Path(__file__).resolve().parent / "weights"
NETWORKS: dict[str, type[Network]] = {"hlfssr": HLFSSR, "mpvr": MPVR, "warp": Warp}


@dataclass(frozen=True)
class Model:
    network: Network
    scale: int
    device: torch.device
    card: dict[str, Any]
    """Data, steps, hardware, what it started from, and scores."""


def choose_device(name: str | None = None) -> torch.device:
    """CUDA when it is present, or else the CPU."""
    name = name if name not in (None, "auto") else "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise RigError(
            f"device {name} is not available here. Use --device cpu, or install a CUDA build of torch."
        ) from error


def load_model(name: str | Path = "hlfssr", scale: int | None = None, device: str | None = None) -> Model:
    """`name` is hlfssr, warp, mpvr, bicubic or a weights file. The scale defaults to its smallest."""
    if scale is not None and not 1 <= scale <= MAX_SCALE:
        raise RigError(f"the scale must lie between 1 and {MAX_SCALE}.")
    network: Network
    card: dict[str, Any]
    if name == "bicubic":
        network = Bicubic(scale or 2)
        card = {}
    else:
        path = Path(name)
        if name in NETWORKS:
            offered = sorted(BUNDLED.glob(f"{name}*.safetensors"))
            path = next((file for file in offered if file.stem == f"{name}-x{scale}"), offered[0])
        elif not path.is_file():
            raise RigError(f"{name}: is not a model. Choose {', '.join(NETWORKS)}, bicubic, or a weights file.")
        network, card = read_weights(path)
    if scale is not None and scale not in network.scales:
        raise RigError(
            f"{name} has no weights for x{scale}. Use --model warp (x2, x4, x8), or train some with `rig train`."
        )
    where = choose_device(device)
    return Model(placed(network, where).eval().requires_grad_(False), scale or network.scales[0], where, card)


def placed(network: Network, device: torch.device) -> Network:
    """On the device, with 2-D kernels laid out channels last like the features."""
    for parameter in network.to(device).parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return network


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors of one of lfrig's files, and its description."""
    try:
        with safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})["lfrig"])
            require_format(path, description["format_version"], FORMAT)
            return file.get_tensors(), description
    except (SafetensorError, KeyError, ValueError) as error:
        raise RigError(f"{path}: is not an lfrig weights file. Use one that `rig train` wrote.") from error


def write_tensors(path: Path, tensors: dict[str, Tensor], description: dict[str, Any]) -> None:
    with atomic(path) as partial:
        metadata = {"lfrig": json.dumps({"format_version": FORMAT, **description})}
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, partial, metadata)
        partial.chmod(0o644)


def read_weights(path: Path) -> tuple[Network, dict[str, Any]]:
    tensors, description = read_tensors(path)
    try:
        tensors = from_format_1(tensors) if description["format_version"] == 1 else tensors
        with torch.device("meta"):  # nothing is allocated on the file's word alone
            network = NETWORKS[description["network"]](**description["settings"])
        network.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
    except (KeyError, TypeError, RuntimeError) as error:
        raise RigError(f"{path}: its weights do not fit the network that it names. Train it again.") from error
    return network, description["card"]


def write_weights(path: Path, network: Network, card: dict[str, Any]) -> None:
    tensors = {name: tensor.half() for name, tensor in network.state_dict().items()}
    write_tensors(path, tensors, {"network": network.name, "settings": network.settings, "card": card})
