"""A run's state on disk, from which it resumes."""

import hashlib
import json
import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock
from torch import Tensor, nn

from lfrig.decode.errors import RigError
from lfrig.decode.outputs import require_unprotected
from lfrig.decode.sensor.images import IMAGE_SUFFIXES
from lfrig.decode.support.files import sha256
from lfrig.sr.data.stored import pair_files
from lfrig.sr.models import read_description, read_tensors, write_tensors
from lfrig.sr.naming import files_named, plugin_named
from lfrig.sr.networks.migration import from_format_1
from lfrig.sr.training.settings import Settings
from lfrig.sr.training.soap import Optimiser

SCENE_SUFFIXES = IMAGE_SUFFIXES | {".h5", ".mat"}


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0
    best_score: float = -math.inf
    best_step: int = 0
    judging_s: float = 0.0
    log: list[dict[str, Any]] = field(default_factory=list)


class Run:
    def __init__(self, settings: Settings, modules: nn.Module, optimiser: Optimiser) -> None:
        self.out = settings.out
        self.modules = modules
        self.optimiser = optimiser
        self.folder: Path = settings.out.with_suffix(".run")
        self.path = self.folder / "state.safetensors"
        free = ("out", "steps", "minutes", "device", "workers", "cuda_graphs", "force")
        self.identity = {name: str(value) for name, value in asdict(settings).items() if name not in free}
        if plugin := plugin_named(settings.model):
            self.identity["model"] += f" {sha256(plugin.code)}"  # edited code is another model
        self.force = settings.force
        self.data = _digest_of(settings.data)
        self.id: str | None = secrets.token_hex(8)
        """Its weights' card holds this too."""
        require_unprotected(settings.out, [*settings.data, *files_named(settings.model)])

    def resume(self) -> tuple[State, dict[str, Tensor]]:
        """The state and the best weights so far. If the data has changed, the run starts afresh."""
        if not self.path.is_file():
            self.require_own_weights()
            return State(), {}
        tensors, description = read_tensors(self.path)
        self.id = description.get("id")
        self.require_own_weights()
        if changed := [
            name for name, value in self.identity.items() if description["settings"].get(name, value) != value
        ]:
            raise RigError(
                f"{self.folder}: holds a run with another --{changed[0].replace('_', '-')}. Choose another --out."
            )
        if description.get("data", self.data) != self.data:
            return State(), {}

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
                device = "cpu" if name == "step" else parameter.device  # Adam counts on the CPU
                self.optimiser.state[parameter][name] = moment.to(device, copy=True)
        return state, under("best.")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Two commands on one run would each overwrite the other's state."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock").acquire(blocking=False)
        except TimeoutError:
            raise RigError(f"{self.folder}: is being trained by another command. Wait for it, or stop it.") from None
        with lock:
            yield

    def require_own_weights(self) -> None:
        if self.force or not self.out.exists():
            return
        with suppress(RigError, KeyError):
            if read_description(self.out)["card"].get("run") == self.id:
                return
        raise RigError(
            f"{self.out}: exists already, and this run did not write it. Choose another --out, or pass --force. "
            "To train on from it, give it as --start."
        )

    def save(self, state: State, best: dict[str, Tensor]) -> None:
        groups = {"now": self.modules.state_dict(), "best": best}
        groups |= {f"optimiser.{k}": self.optimiser.state[part] for k, part in enumerate(self.modules.parameters())}
        tensors = {f"{prefix}.{name}": tensor for prefix, group in groups.items() for name, tensor in group.items()}
        write_tensors(
            self.path, tensors, {"id": self.id, "data": self.data, "settings": self.identity, "state": asdict(state)}
        )


def _digest_of(data: tuple[Path, ...]) -> str:
    """It changes whenever the data does. A dataset's manifest holds its pairs' checksums."""
    parts: list[object] = []
    for path in data:
        if pair_files(path):
            pairs = json.loads((path / "manifest.json").read_bytes())["pairs"]
            parts += [(pair["path"], pair["split"], pair.get("sha256")) for pair in pairs]
        else:
            files = [file for file in sorted([path, *path.rglob("[!.]*")]) if file.suffix.lower() in SCENE_SUFFIXES]
            parts += [(file.name, file.stat().st_size) for file in files if file.name != "curves.png"]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
