"""`rig evaluate`: score methods on the same scenes, by the papers' protocols."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts.arrangement import MEASURED, Arrangement
from lfrig.decode.outputs import Output
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.sr.evaluation.comparison import Comparison, SceneScores
from lfrig.sr.evaluation.exhibits import Exhibit
from lfrig.sr.evaluation.lpips import Lpips, default_trunk
from lfrig.sr.evaluation.methods import methods_of, scene_key
from lfrig.sr.evaluation.metrics import epi_ssim, psnr, ssim
from lfrig.sr.evaluation.protocol import Protocol, central
from lfrig.sr.evaluation.scenes import Dataset, Scene, datasets_at
from lfrig.sr.models import Model, choose_device, load_restorer
from lfrig.sr.networks.restorer import Restorer


def evaluate(
    folder: Path | str,
    model: Model,
    protocol: str | None = None,
    views: int | None = None,
    stride: int | None = None,
    progress: Progress = quiet,
    **options: Any,
) -> dict[str, Any]:
    """One model's scores for each scene and each view, and their mean over scenes. The options are `compare`'s."""
    comparison = compare(
        [folder], [model], protocol=protocol, views=views, stride=stride, exhibits=0, progress=progress, **options
    )
    return comparison.summary(model.network.name)


def compare(
    data: Sequence[Path | str],
    models: Sequence[Model],
    results: Mapping[str, Path | str] | None = None,
    *,
    protocol: str | None = None,
    views: int | None = None,
    stride: int | None = None,
    scale: int | None = None,
    split: str | None = None,
    ssim_range: int = 1,
    lpips: str | None = None,
    exhibits: int = 3,
    restore: bool = True,
    arrangement: Arrangement = MEASURED,
    progress: Progress = quiet,
) -> Comparison:
    """Score `models`, and the views in each named folder of `results`, on each of `data`.

    A built dataset is scored on its test split, unless `split` is "validation", "train" or "all". `lpips` is "alex",
    "vgg" or "none"; by default it is "alex" where that can be had. Figures can be drawn of the first `exhibits`
    scenes of each of `data`. Without `restore`, a pair's views are the truth as they were captured.
    """
    rules = Protocol.of(models, protocol, views, scale)
    datasets = datasets_at([Path(path) for path in data], split)
    methods = methods_of(models, results or {}, rules, datasets)
    device = models[0].device if models else choose_device()
    perceptual, warnings = _perceptual(lpips, device)
    restorer = _restorer(datasets, device) if restore else None
    comparison = Comparison(rules, datasets, ssim_range, perceptual.trunk.title if perceptual else None)
    comparison.warnings = warnings
    comparison.any_hybrid = any(method.hybrid for method in methods.values())

    scenes = [(dataset, number, name) for dataset in datasets for number, name in enumerate(dataset.scenes)]
    for dataset, number, name in track(scenes, "Scoring", progress):
        scene = Scene.read(dataset.scenes[name], dataset.label_free, rules, stride, restorer, arrangement)
        truth = central(scene.sample.truth, rules.views).clamp(max=scene.ceiling)
        with about(name):
            made = {
                key: method.result(dataset, name, scene).clamp(max=scene.ceiling) for key, method in methods.items()
            }
            for key, scores in _scores(made, truth, ssim_range, perceptual).items():
                comparison.scores[key, dataset.name, name] = scores
        if number < exhibits:
            comparison.exhibits[dataset.name, name] = Exhibit.of(scene, truth, made, rules.scale)
    comparison.methods = {key: method.describe() for key, method in methods.items()}
    return comparison


def write_inputs(
    data: Sequence[Path | str],
    out: Path | str,
    protocol: Protocol,
    stride: int | None = None,
    split: str | None = None,
    progress: Progress = quiet,
    force: bool = False,
    restore: bool = True,
    arrangement: Arrangement = MEASURED,
) -> None:
    """What `compare` gives a model, as a folder of views and `hr.png` for each scene, named as results must be."""
    datasets = datasets_at([Path(path) for path in data], split)
    scenes = [(dataset, name, path) for dataset in datasets for name, path in dataset.scenes.items()]
    output = Output(Path(out), "evaluate", [path for _, _, path in scenes], force)
    restorer = _restorer(datasets, choose_device()) if restore else None
    with output.folder(lambda path: False, "inputs") as folder:
        for dataset, name, path in track(scenes, "Writing inputs", progress):
            home = folder if len(datasets) == 1 else folder / dataset.name
            scene = Scene.read(path, dataset.label_free, protocol, stride, restorer, arrangement)
            scene.write_inputs(home / scene_key(Path(name)), protocol.scale)


def _restorer(datasets: Sequence[Dataset], device: torch.device) -> Restorer | None:
    """Always the bundled one, so that every method is scored against the same truth."""
    return load_restorer(device).network if any(dataset.label_free for dataset in datasets) else None


def _perceptual(name: str | None, device: torch.device) -> tuple[Lpips | None, list[str]]:
    """With any warning. Only a network that was asked for by name must be there."""
    trunk = name or default_trunk()
    if trunk == "none":
        return None, []
    try:
        return Lpips(trunk, device), []
    except RigError as error:
        if name:
            raise
        return None, [f"LPIPS was left out: {error}"]


def _scores(
    results: dict[str, Tensor], truth: Tensor, ssim_range: int, perceptual: Lpips | None
) -> dict[str, SceneScores]:
    scores = {
        key: SceneScores(
            {"psnr_db": psnr(result, truth), "ssim": ssim(result, truth, ssim_range)},
            float(epi_ssim(result, truth, ssim_range)),
        )
        for key, result in results.items()
    }
    if perceptual:
        for key in results:
            scores[key].views["lpips"] = torch.empty(truth.shape[:2])
        for place in np.ndindex(truth.shape[:2]):
            true_features = perceptual.features(truth[place])
            for key, result in results.items():
                scores[key].views["lpips"][place] = perceptual.distance(
                    perceptual.features(result[place]), true_features
                )
    return scores
