"""Turn settings into a network, a source of samples and a recipe."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from lfrig.decode.errors import RigError
from lfrig.decode.layouts.arrangement import Arrangement
from lfrig.decode.support.threads import mapped
from lfrig.sr.data.rendered import RenderedScenes
from lfrig.sr.data.restoring import RestoringScenes
from lfrig.sr.data.samples import Sample
from lfrig.sr.data.stored import Pairs, Scenes, pair_files
from lfrig.sr.models import TRAINABLE, load_model, load_plugin, load_restorer, read_weights, weights_file
from lfrig.sr.naming import PluginName, plugin_named
from lfrig.sr.networks.base import Network
from lfrig.sr.networks.plugin import Plugin
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.scenes.clutter import texture_bank
from lfrig.sr.training.settings import ABLATIONS, Settings

VALIDATION_SAMPLES, VALIDATION_BATCHES = 24, 6  # a multiple of the scales, so that each batch has one

Source = RenderedScenes | RestoringScenes | Pairs | Scenes


@dataclass(frozen=True)
class Plan:
    network: Network
    started_from: str | dict[str, Any]
    source: Source
    recipe: str
    loss: str
    scales: tuple[int, ...]

    def validation(self, patch: int, count: int = VALIDATION_SAMPLES) -> list[Sample]:
        """Batches of the same samples in every run, whatever its seed."""
        side = patch * 3 // 2 if isinstance(self.source, RenderedScenes) else patch

        def sample(n: int) -> Any:
            return self.source.sample(np.random.default_rng([n, 2**31]), side, self.scales[n % len(self.scales)], True)

        samples = list(mapped(sample, range(count)))
        return [default_collate(samples[first::VALIDATION_BATCHES]) for first in range(VALIDATION_BATCHES)]

    def rig_shots(self) -> Plan | None:
        """Rendered rig shots, for a run that has no truth of its own."""
        if not isinstance(self.source, Pairs):
            return None
        restorer = self.source.restorer if self.source.restores_inputs else None
        return replace(self, source=RenderedScenes(texture_bank(None), self.source.views, 1.0, restorer=restorer))

    @property
    def stage_recipe(self) -> str:
        """Pairs that are drawn at half size bring their truth with them."""
        return "supervised" if isinstance(self.source, Pairs) and self.source.half_size else self.recipe

    @property
    def hr_is_defocused(self) -> bool:
        return isinstance(self.source, Pairs) and not self.source.restores_inputs

    @property
    def rehearses(self) -> bool:
        """A lab's pairs show few kinds of scene and fault, so on them alone a network unlearns the others."""
        return self.started_from != "scratch" and self.recipe != "paper"


def make_plan(settings: Settings) -> Plan:
    network, started_from = _starting_network(settings)
    ablations = ABLATIONS["hlfssr" if isinstance(network, Plugin) else network.name]  # HLFSSR's are its recipe's
    if unknown := set(settings.without) - set(ablations):
        parts = ", ".join(ablations) or "none"
        raise RigError(f"{network.name} has no part called {min(unknown)}. It has: {parts}.")
    if settings.views and network.views not in (None, settings.views):
        raise RigError(f"this {network.name} takes {network.views}x{network.views} views. Leave out --views.")

    source = _source(settings, network)
    recipe = settings.recipe or ("supervised" if source.has_truth else network.label_free_recipes[0])
    if recipe == "supervised" and not source.has_truth:
        raise RigError("a rig's dataset has no truth for its side views. Use --recipe stable, paper or half-size.")
    if recipe not in ("supervised", *network.label_free_recipes):
        raise RigError(f"the {recipe} recipe is for hlfssr. Use --recipe half-size.")
    if recipe in ("stable", "paper") and (network.views or settings.views or 3) != 3:
        raise RigError(f"the {recipe} recipe needs 3x3 views. Use --views 3, or --recipe half-size.")
    if isinstance(source, Pairs) and recipe == "half-size":
        source = replace(source, half_size=True)
    scales = network.supervised_scales if recipe == "supervised" else network.scales[:1]
    if settings.loss == "l1-epi" and (network.free_views or isinstance(network, Restorer)):
        raise RigError(f"{network.name} does not learn on whole grids of views, so it has no EPIs. Leave out --loss.")
    loss = settings.loss or ("l1-epi" if settings.papers_schedule else network.loss)
    return Plan(network, started_from, source, recipe, loss, (settings.scale,) if settings.scale else scales)


def _starting_network(settings: Settings) -> tuple[Network, str | dict[str, Any]]:
    """The network, and the card of the weights that it starts from."""
    if plugin := plugin_named(settings.model):
        return _starting_plugin(settings, plugin)
    if settings.model not in TRAINABLE:
        raise RigError(f"{settings.model}: cannot be trained. Choose {', '.join(TRAINABLE)} or FILE.py:Class.")
    kind = TRAINABLE[settings.model]
    shape = {name: value for name in ("channels", "blocks") if (value := getattr(settings, name))}
    if removed := [name for name in settings.without if name in kind.removable_parts]:
        shape["without"] = removed
    built_for = {name: getattr(settings, name) or usual[0] for name, usual in kind.bundled_shapes.items()}
    has_weights = all(built_for[name] in usual for name, usual in kind.bundled_shapes.items())
    start = settings.start or ("bundled" if has_weights and not shape else "scratch")
    if start == "scratch":
        return kind(**shape, **built_for), start
    if shape:
        raise RigError("--channels, --blocks and --without change the network, so they need --start scratch.")
    if kind is Restorer:
        network, card = read_weights(weights_file(settings.model if start == "bundled" else start))
        return network, card
    model = load_model(weights_file(settings.model if start == "bundled" else start, settings.scale), device="cpu")
    network = model.network
    if settings.scale and settings.scale not in network.scales:
        network = network.at_scale(settings.scale)
    return network.requires_grad_(True), model.card


def _starting_plugin(settings: Settings, plugin: PluginName) -> tuple[Network, str | dict[str, Any]]:
    if settings.start == "bundled":
        raise RigError(f"{plugin.name} has no bundled weights. Leave out --start, or give it a weights file.")
    file = None if settings.start == "scratch" else settings.start or plugin.weights
    name = f"{plugin.code}:{plugin.name}"
    network, card = load_plugin(plugin, Path(file) if file else None, settings.scale, settings.views)
    if settings.scale not in (None, *network.scales):
        raise RigError(f"{file}: is not for x{settings.scale}. Leave out --scale.")
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise RigError(f"{name}: has no parameters to train.")
    return network, (card or Path(file).name) if file else "scratch"


def _source(settings: Settings, network: Network) -> Source:
    if isinstance(network, Restorer):
        if settings.data:
            raise RigError("the restorer learns from the truth, which only rendered scenes have. Use --rendered.")
        return RestoringScenes(texture_bank(settings.textures))
    views = network.views or settings.views or 3
    cpu = torch.device("cpu")  # where the batches are made
    restorer = load_restorer(cpu).network if settings.restore else None
    restores_inputs = settings.restore and network.takes_restored and settings.recipe != "paper"
    if not settings.data:
        bank = texture_bank(settings.textures)
        of_inputs = restorer if restores_inputs else None
        return RenderedScenes(bank, views, settings.rig_share, network.free_views, of_inputs)
    if not any(map(pair_files, settings.data)):
        return Scenes.load(list(settings.data), views, Arrangement(settings.grid, settings.order))
    if others := [folder for folder in settings.data if not pair_files(folder)]:
        raise RigError(
            f"{others[0]}: is not a built dataset, and the other data is. A dataset has no true side views and other "
            "scenes do, so they need different recipes. Train on one kind, then on the other with --start."
        )
    train, held_out = (
        [path for folder in settings.data for path in pair_files(folder, split)] for split in ("train", "validation")
    )
    if not train:
        raise RigError("the dataset has no pair in its train split. Capture more scenes, or use `rig edit --split`.")
    return Pairs(train, held_out, views, restorer, restores_inputs)
