"""Turn settings into a network, a source of samples and a recipe."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset, default_collate, get_worker_info

from lfrig.decode.errors import RigError
from lfrig.sr.models import NETWORKS, load_model
from lfrig.sr.networks.base import Network
from lfrig.sr.patches import pair_files
from lfrig.sr.scenes.clutter import texture_bank
from lfrig.sr.training.rendered import RenderedScenes
from lfrig.sr.training.samples import Sample, flipped
from lfrig.sr.training.settings import ABLATIONS, Settings
from lfrig.sr.training.stored import Pairs, Scenes

VALIDATION_SAMPLES = 24
MOST_WORKERS = 12
REUSE, WINDOW = 4, 8  # a rendered scene is drawn about REUSE times, from among WINDOW batches' worth


@dataclass(frozen=True)
class Plan:
    network: Network
    started_from: str | dict[str, Any]
    source: RenderedScenes | Pairs | Scenes
    recipe: str
    scales: tuple[int, ...]

    def validation(self, patch: int) -> list[Sample]:
        """The same samples in every run, whatever its seed."""
        side = patch * 3 // 2 if isinstance(self.source, RenderedScenes) else patch
        rngs = (np.random.default_rng([n, 2**31]) for n in range(VALIDATION_SAMPLES))
        return [
            self.source.sample(rng, side, self.scales[n % len(self.scales)], True).batched()
            for n, rng in enumerate(rngs)
        ]

    def guard(self, patch: int) -> list[Sample]:
        """Rendered rig shots, for a run that has no truth of its own."""
        if not isinstance(self.source, Pairs):
            return []
        rendered = RenderedScenes(texture_bank(None), self.source.views, 1.0)
        return replace(self, source=rendered).validation(patch * 2 // 3)[: VALIDATION_SAMPLES // 2]


def make_plan(settings: Settings) -> Plan:
    shape = {name: value for name in ("channels", "blocks") if (value := getattr(settings, name))}
    parts = [name for name in settings.without if settings.model == "mpvr" and name != "epi-loss"]
    shape |= {"without": parts} if parts else {}
    unusual = (settings.model == "mpvr" and settings.views not in (None, 5)) or (
        settings.model == "hlfssr" and settings.scale not in (None, 2)
    )
    start = settings.start or ("scratch" if shape or unusual else "bundled")
    started_from: str | dict[str, Any] = start
    if start == "scratch":
        shape |= {"scale": settings.scale or 2} if settings.model != "warp" else {}
        shape |= {"views": settings.views or 5} if settings.model == "mpvr" else {}
        network = NETWORKS[settings.model](**shape)
    elif shape:
        raise RigError("--channels, --blocks and --without change the network, so they need --start scratch.")
    else:
        model = load_model(settings.model if start == "bundled" else start, settings.scale, "cpu")
        network, started_from = model.network.requires_grad_(True), model.card
    if unknown := set(settings.without) - set(ABLATIONS[network.name]):
        raise RigError(
            f"{network.name} has no part called {min(unknown)}. It has: {', '.join(ABLATIONS[network.name]) or 'none'}."
        )
    if settings.views and network.views not in (None, settings.views):
        raise RigError(f"this {network.name} takes {network.views}x{network.views} views. Leave out --views.")

    views = network.views or settings.views or 3
    source: RenderedScenes | Pairs | Scenes
    if not settings.data:
        source = RenderedScenes(texture_bank(settings.textures), views, settings.rig_share, network.name == "warp")
    elif any(map(pair_files, settings.data)):
        train, held_out = (
            [path for folder in settings.data for path in pair_files(folder, split)]
            for split in ("train", "validation")
        )
        if not train:
            raise RigError("the dataset has no pair in its train split. Capture more scenes.")
        source = Pairs(train, held_out, views)
    else:
        source = Scenes.load(list(settings.data), views)

    recipe = settings.recipe or (
        "supervised" if source.has_truth else "stable" if network.name == "hlfssr" else "half-size"
    )
    if recipe == "supervised" and not source.has_truth:
        raise RigError("a rig's dataset has no truth for its side views. Use --recipe stable, paper or half-size.")
    if recipe in ("stable", "paper") and network.name != "hlfssr":
        raise RigError(f"the {recipe} recipe is for hlfssr. Use --recipe half-size.")
    # `warp` learns x8 along with x4: the network's part is the same.
    scales = (
        (settings.scale,)
        if settings.scale
        else (2, 2, 4)
        if network.name == "warp" and recipe == "supervised"
        else network.scales[:1]
    )
    return Plan(network, started_from, source, recipe, scales)


class Batches(IterableDataset[Sample]):
    """Batches from step `first` on. Each depends only on the seed, the rank and its step, so a run can resume."""

    def __init__(self, plan: Plan, settings: Settings, first: int) -> None:
        self.source, self.scales, self.settings, self.first = plan.source, plan.scales, settings, first

    def __iter__(self) -> Iterator[Sample]:
        worker, settings, rank = get_worker_info(), self.settings, int(os.environ.get("RANK", 0))
        window = WINDOW * settings.batch

        # Rendering costs more than a step. Steps take turns at pools, so that each worker keeps to its own.
        @lru_cache(MOST_WORKERS * window * 2)
        def rendered(pool: int, scale: int, number: int) -> Sample:
            return self.source.sample(
                np.random.default_rng([settings.seed, rank, pool, number, 1]), settings.patch, scale
            )

        for step in count(self.first + (worker.id if worker else 0), worker.num_workers if worker else 1):
            rng, scale = np.random.default_rng([settings.seed, rank, step]), self.scales[step % len(self.scales)]
            if isinstance(self.source, RenderedScenes):
                turn, pool = divmod(step, MOST_WORKERS)
                numbers = turn * settings.batch // REUSE + rng.choice(window, settings.batch, replace=False)
                samples = [rendered(pool, scale, int(number)) for number in numbers]
            else:
                samples = [self.source.sample(rng, settings.patch, scale) for _ in range(settings.batch)]
            yield default_collate([flipped(sample, rng) for sample in samples])
