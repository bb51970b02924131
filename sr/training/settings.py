"""The settings of a training run. This module is light, so that `rig train --help` can read it."""

from dataclasses import dataclass
from pathlib import Path

RECIPES = ("supervised", "stable", "paper", "half-size")
LOSSES = ("log-mse", "l1-epi")
ABLATIONS = {
    "hlfssr": ("epi-loss", "hr-loss", "reorganisation"),
    "mpvr": ("epi-loss", "spatial", "angular", "epi", "epi-h", "epi-v", "attention", "reorganisation"),
    "warp": (),
    "restorer": (),
}


@dataclass(frozen=True)
class Settings:
    out: Path
    """The weights file. The run's state, log and curves go in a folder beside it."""
    data: tuple[Path, ...] = ()
    """A built dataset, or folders of scenes. Empty renders scenes on the fly."""
    model: str = "hlfssr"
    """One of ABLATIONS, or FILE.py:Class[=WEIGHTS]."""
    start: str | None = None
    """"bundled", "scratch" or a weights file. By default bundled, unless the network's shape is changed."""
    recipe: str | None = None
    """By default supervised where side views have truth; else stable for HLFSSR and half-size for the rest."""
    loss: str | None = None
    """Against true views. By default l1-epi for MPVR and with the papers' schedule, and else log-mse."""
    scale: int | None = None
    views: int | None = None
    grid: tuple[int, int] | None = None
    order: tuple[str, ...] | None = None
    """These two are as in `Arrangement`, for folders of scenes."""
    channels: int | None = None
    blocks: int | None = None
    without: tuple[str, ...] = ()
    steps: int | None = None
    minutes: float | None = None
    batch: int = 8
    patch: int = 32
    rate: float | None = None
    papers_schedule: bool = False
    textures: Path | None = None
    rig_share: float = 0.5
    reuse: int | None = None
    """About how many times each sample is drawn. By default 8 for a rendered scene, and 20 for the restorer's."""
    restore: bool = True
    """Whether pairs are restored: for the truth at half size, and as the input of `warp` and HLFSSR.

    The paper's recipe always gets its input as shot.
    """
    seed: int = 0
    device: str | None = None
    workers: int | None = None
    cuda_graphs: bool = False
    """Record each step once and replay it, where the network and the settings allow."""
    force: bool = False
    """Replace weights at `out` that this run did not write."""
