"""The user's own `nn.Module`, named as FILE.py:Class. Its file is run only when the user names it."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lfrig.decode.errors import RigError
from lfrig.decode.support.files import sha256
from lfrig.sr.networks.base import Network
from lfrig.sr.ops.pixels import single_precision

KIND = "plugin"  # what its weights files give as their network
USUAL = {"scale": 2, "views": 3}
TRIAL_BATCH, TRIAL_HEIGHT, TRIAL_WIDTH = 2, 16, 32  # unequal, so that swapped axes show


class Plugin(Network):
    """It sees whole pictures in single precision, since nothing is known of its reach or its range."""

    label_free_recipes = ("half-size", "stable", "paper")
    prefers_channels_last = False  # `.view` fails on such features

    def __init__(self, code: Path, name: str, scale: int | None = None, views: int | None = None) -> None:
        kind = _class_in(code, name)
        takes = inspect.signature(kind).parameters
        given = {"scale": scale, "views": views}
        arguments = {key: given[key] or _default_of(takes[key]) for key in USUAL if key in takes}
        super().__init__(**{"scale": scale or USUAL["scale"]} | arguments)
        self.code = code
        self.name = name
        with _blamed_on(code, f"{name} could not be built"):
            self.module = kind(**arguments)
        self.hybrid = len(inspect.signature(self.module.forward).parameters) > 1
        self.protocol = "mpvr" if self.views == 5 and not self.hybrid else "hlfssr"
        self._try_out(self.views or views or USUAL["views"])

    def forward(self, lr: Tensor, hr: Tensor | None = None) -> Tensor:
        scale = self.scales[0]
        inputs = [lr, hr] if self.hybrid and hr is not None else [lr]
        given = " and ".join(f"{name} {tuple(x.shape)}" for name, x in zip(("lr", "hr"), inputs, strict=False))
        with _blamed_on(self.code, f"{self.name} failed on {given}"), single_precision(lr):
            result = self.module(*(x.float().clone(memory_format=torch.contiguous_format) for x in inputs))

        wanted = (*lr.shape[:3], lr.shape[3] * scale, lr.shape[4] * scale)
        if not isinstance(result, Tensor) or result.shape != wanted:
            found = tuple(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
            raise RigError(
                f"{self.code}: given {given}, {self.name} returned {found}. At x{scale} it must return one tensor "
                f"(B, V, U, sH, sW), here {wanted}. Mend it, or give the --scale and --views that it is made for."
            )
        return result

    def stored(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Under the module's own names and in its own precision, so that its author can load them without lfrig."""
        return self.module.state_dict(), {"network": KIND, "class": self.name, "settings": self.settings}

    def _try_out(self, views: int) -> None:
        """Wrong shapes are reported before any data is read."""
        scale = self.scales[0]
        lr = torch.rand(TRIAL_BATCH, views, views, TRIAL_HEIGHT, TRIAL_WIDTH)
        hr = torch.rand(TRIAL_BATCH, 1, TRIAL_HEIGHT * scale, TRIAL_WIDTH * scale)
        with torch.no_grad():
            self.eval()(lr, hr)


def _default_of(parameter: inspect.Parameter) -> int:
    return parameter.default if isinstance(parameter.default, int) else USUAL[parameter.name]


def _class_in(code: Path, name: str) -> type[nn.Module]:
    if not code.is_file():
        raise RigError(f"{code}: there is no such file. Name your network as FILE.py:Class.")
    spec = importlib.util.spec_from_file_location(f"lfrig_plugin_{sha256(code)[:16]}", code.resolve())
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(code.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # it may import the files beside it
    with _blamed_on(code, "could not be imported"):
        spec.loader.exec_module(module)

    classes = {key: kind for key, kind in vars(module).items() if inspect.isclass(kind) and issubclass(kind, nn.Module)}
    if name not in classes:
        raise RigError(f"{code}: has no nn.Module called {name}. It has: {', '.join(classes) or 'none'}.")
    return classes[name]


@contextmanager
def _blamed_on(code: Path, what: str) -> Iterator[None]:
    """Turns a fault in the user's code into one message, with the line."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(code.resolve())]
        place = f"{code}, line {lines[-1]}" if lines else code
        raise RigError(f"{place}: {what}: {type(error).__name__}: {error}") from error
