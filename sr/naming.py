"""What `--model` names. This module is light, so that commands can read it without torch."""

import re
from pathlib import Path
from typing import NamedTuple

BUNDLED_PREFIX = "bundled:"
_PLUGIN = re.compile(r"(?P<code>.+?\.py):(?P<name>\w+)(?:=(?P<weights>.+))?", re.DOTALL)


class PluginName(NamedTuple):
    code: Path
    name: str
    weights: Path | None


def plugin_named(model: str | Path) -> PluginName | None:
    """The parts of FILE.py:Class[=WEIGHTS]. None for any other model."""
    if match := _PLUGIN.fullmatch(str(model)):
        weights = Path(match["weights"]).expanduser() if match["weights"] else None
        return PluginName(Path(match["code"]), match["name"], weights)
    return None


def files_named(model: str | Path) -> list[Path | None]:
    """Those that no output may replace."""
    plugin = plugin_named(model)
    return [plugin.code, plugin.weights] if plugin else [Path(model)]


def tuned_file(folder: Path, model: str) -> Path:
    """Where `rig train` leaves that model's weights, in a workspace's folder of weights."""
    plugin = plugin_named(model)
    return folder / f"{plugin.name if plugin else model}.safetensors"
