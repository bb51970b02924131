"""Models and their weights files: safetensors that describe their own network and training. No file runs code."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.overrides import TorchFunctionMode

from lfrig.decode.errors import RigError
from lfrig.decode.limits import MAX_SCALE
from lfrig.decode.support.files import atomic, require_format, sha256
from lfrig.sr.naming import BUNDLED_PREFIX, PluginName, plugin_named, tuned_file
from lfrig.sr.networks.base import Bicubic, Network
from lfrig.sr.networks.hlfssr import HLFSSR
from lfrig.sr.networks.migration import from_format_1
from lfrig.sr.networks.mpvr import MPVR
from lfrig.sr.networks.plugin import KIND, Plugin
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.networks.warp import Warp

FORMAT = 2
MOST_DETAIL = 300  # characters of torch's account of a misfit
BUNDLED = Path(__file__).resolve().parent / "weights"
NETWORKS: dict[str, type[Network]] = {"hlfssr": HLFSSR, "mpvr": MPVR, "warp": Warp}
TRAINABLE = NETWORKS | {"restorer": Restorer}
LABEL_FREE = "label-free"  # a small HLFSSR that has never seen a true side view


class NoSuchScale(RigError):
    """The model exists, but not at that scale."""


@dataclass(frozen=True)
class LoadedRestorer:
    network: Restorer
    weights_sha256: str


@dataclass(frozen=True)
class Model:
    network: Network
    scale: int
    device: torch.device
    card: dict[str, Any]
    """Data, steps, hardware, what it started from, and scores."""
    file: Path | None = None
    """Of its weights."""
    weights_sha256: str | None = None
    restorer: LoadedRestorer | None = None
    """It makes a pair's HR image sharp at every depth before the network sees it."""

    @property
    def weights(self) -> str:
        """Which they are, in words."""
        if self.file is None:
            return "no weights file"
        is_usual = self.file.parent == BUNDLED and self.file.stem != LABEL_FREE
        return "bundled" if is_usual else self.file.name

    def describe(self) -> dict[str, Any]:
        """What each result records of it."""
        return {
            "model": self.network.name,
            "weights": self.weights,
            "weights_sha256": self.weights_sha256,
            "scale": self.scale,
            "device": str(self.device),
        }


def choose_device(name: str | None = None) -> torch.device:
    """CUDA when it is present, or else the CPU."""
    name = name if name not in (None, "auto") else "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise RigError(
            f"device {name} is not available here. Use --device cpu, or install a CUDA build of torch."
        ) from error


def default_model(has_hr: bool, views: int | None, scale: int, device: str | None) -> str:
    """HLFSSR is chosen only where it is fast: it takes a minute on a CPU."""
    if not has_hr:
        return "mpvr"
    return "hlfssr" if (views, scale) == (3, 2) and choose_device(device).type == "cuda" else "warp"


def load_model(
    name: str | Path = "hlfssr",
    scale: int | None = None,
    device: str | None = None,
    views: int | None = None,
    tuned: Path | None = None,
    restore: bool = True,
) -> Model:
    """`name` is hlfssr, warp, mpvr, label-free, bicubic, a weights file or FILE.py:Class[=WEIGHTS].

    The scale defaults to its smallest. `views` is passed to a user's class. Weights that `rig train` left in the
    folder `tuned` stand in for the bundled ones, unless the name starts with "bundled:". Without `restore`, a
    pair's HR image is used as it was shot.
    """
    if scale is not None and not 1 <= scale <= MAX_SCALE:
        raise RigError(f"the scale must lie between 1 and {MAX_SCALE}.")
    network: Network
    card: dict[str, Any] = {}
    if name == "bicubic":
        file = None
        network = Bicubic(scale or 2)
    elif plugin := plugin_named(name):
        file = plugin.weights or _tuned_weights(tuned, str(name), scale)
        network, card = load_plugin(plugin, file, scale, views)
    else:
        file = weights_file(str(name), scale, tuned)
        network, card = read_weights(file)
    if isinstance(network, Restorer):
        raise RigError(
            f"{name}: restores the HR image, and makes no views. Use --model warp --views 1 for its picture."
        )
    if scale is not None and scale not in network.scales:
        raise NoSuchScale(
            f"{name} has no weights for x{scale}. Use --model warp (x2, x4, x8), or train some with `rig train`."
        )
    where = choose_device(device)
    ready = placed(network, where).eval().requires_grad_(False)
    restorer = None
    if restore and network.takes_restored:
        restorer = load_restorer(where, None if str(name).startswith(BUNDLED_PREFIX) else tuned)
    return Model(ready, scale or network.scales[0], where, card, file, sha256(file) if file else None, restorer)


def load_restorer(device: torch.device, tuned: Path | None = None) -> LoadedRestorer:
    file = weights_file(Restorer.name, None, tuned)
    network, _ = read_weights(file)
    if not isinstance(network, Restorer):
        raise RigError(f"{file}: holds {network.name}, not a restorer. Rename it.")
    placed(network, device).eval().requires_grad_(False)
    return LoadedRestorer(network, sha256(file))


def weights_file(name: str, scale: int | None = None, tuned: Path | None = None) -> Path:
    if name in TRAINABLE and (own := _tuned_weights(tuned, name, scale)):
        return own
    if (kind := name.removeprefix(BUNDLED_PREFIX)) in (*TRAINABLE, LABEL_FREE):
        offered = sorted(BUNDLED.glob(f"{kind}*.safetensors"))
        return next((file for file in offered if file.stem == f"{kind}-x{scale}"), offered[0])
    if not Path(name).is_file() or name.endswith(".py"):
        raise RigError(
            f"{name}: is not a model. Choose {', '.join(NETWORKS)}, bicubic, a weights file, or FILE.py:Class."
        )
    return Path(name)


def _tuned_weights(folder: Path | None, name: str, scale: int | None) -> Path | None:
    """None unless they serve that scale. Weights whose settings name no scale serve all."""
    if folder is None or not (file := tuned_file(folder, name)).is_file():
        return None
    made_for = read_description(file).get("settings", {}).get("scale")
    return file if scale is None or made_for in (None, scale) else None


def load_plugin(
    plugin: PluginName, file: Path | None, scale: int | None, views: int | None
) -> tuple[Network, dict[str, Any]]:
    """The user's network with the weights in `file`, and their card."""
    if file is None:
        return Plugin(plugin.code, plugin.name, scale, views), {}
    tensors, description = _read_state_dict(file)
    trained_for = description.get("settings", {})
    network = Plugin(plugin.code, plugin.name, trained_for.get("scale", scale), trained_for.get("views", views))
    try:
        network.module.load_state_dict(tensors)
    except (RuntimeError, TypeError) as error:
        raise RigError(f"{file}: does not fit {plugin.name}. {' '.join(str(error).split())[:MOST_DETAIL]}") from error
    return network, description.get("card", {})


def _read_state_dict(file: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Of `rig train` with its description, or as the user's own trainer saved it. Only tensors are ever read."""
    if not file.is_file():
        raise RigError(f"{file}: there is no such weights file.")
    with suppress(RigError):
        return read_tensors(file)
    try:
        if file.suffix == ".safetensors":
            return load_file(file), {}
        return torch.load(file, "cpu", weights_only=True), {}
    except (SafetensorError, UnpicklingError, RuntimeError, EOFError) as error:
        raise RigError(
            f"{file}: holds more than tensors, is from before torch 1.6, or is damaged. "
            "Save it with torch.save(network.state_dict(), FILE)."
        ) from error


def placed(network: Network, device: torch.device) -> Network:
    """On the device, with 2-D kernels laid out channels last like the features."""
    for parameter in network.to(device).parameters():
        if parameter.ndim == 4 and network.prefers_channels_last:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return network


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors of one of lfrig's files, and its description."""
    description = read_description(path)
    return load_file(path), description


def read_description(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            description: dict[str, Any] = json.loads((file.metadata() or {})["lfrig"])
        require_format(path, description["format_version"], FORMAT)
    except (SafetensorError, KeyError, ValueError) as error:
        raise RigError(f"{path}: is not an lfrig weights file. Use one that `rig train` wrote.") from error
    return description


def write_tensors(path: Path, tensors: dict[str, Tensor], description: dict[str, Any]) -> None:
    with atomic(path) as partial:
        metadata = {"lfrig": json.dumps({"format_version": FORMAT, **description})}
        copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
        save_file(copies, partial, metadata)  # it refuses tensors that share memory, as tied weights do
        partial.chmod(0o644)


class _Uninitialised(TorchFunctionMode):
    """Skips what is done to weights in place. On the meta device that does nothing, but takes half a second to load."""

    def __torch_function__(self, function: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        if function.__name__ in ("kaiming_uniform_", "uniform_", "normal_", "mul_"):
            return given[0] if given else named["tensor"]
        return function(*given, **named or {})


def read_weights(path: Path) -> tuple[Network, dict[str, Any]]:
    tensors, description = read_tensors(path)
    if description.get("network") == KIND:
        raise RigError(
            f"{path}: holds the weights of your own network, and no code. "
            f"Name both, as in --model FILE.py:{description.get('class')}={path}"
        )
    try:
        tensors = from_format_1(tensors) if description["format_version"] == 1 else tensors
        with torch.device("meta"), _Uninitialised():  # nothing is allocated on the file's word alone
            network = TRAINABLE[description["network"]](**description["settings"])
        network.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
    except (KeyError, TypeError, RuntimeError) as error:
        raise RigError(f"{path}: its weights do not fit the network that it names. Train it again.") from error
    return network, description["card"]


def write_weights(path: Path, network: Network, card: dict[str, Any]) -> None:
    tensors, description = network.stored()
    write_tensors(path, tensors, description | {"card": card})
