"""What is compared: models that run here, and views that another method wrote."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from lfrig.decode.errors import RigError, about
from lfrig.decode.layouts import scenes_under
from lfrig.sr.data.stored import scene_luma
from lfrig.sr.evaluation.protocol import Protocol, central
from lfrig.sr.evaluation.scenes import Dataset, Scene
from lfrig.sr.inference import super_resolve_luma
from lfrig.sr.models import Model

WARM_UP_PX = 32


class ModelMethod:
    def __init__(self, model: Model, protocol: Protocol) -> None:
        self.model = model
        self.protocol = protocol
        self.hybrid = model.network.hybrid
        self.views_given = model.network.views or protocol.views
        self.seconds: list[float] = []

    def result(self, dataset: Dataset, name: str, scene: Scene) -> Tensor:
        """(V, U, sH, sW) luma of the views that are scored."""
        given = scene.restored if scene.restored and self.model.restorer else scene.sample
        lr, hr = central(given.lr, self.views_given), given.hr
        if not self.seconds:  # the first call also loads kernels, which is no part of a network's time
            side = WARM_UP_PX * self.model.scale
            super_resolve_luma(lr[..., :WARM_UP_PX, :WARM_UP_PX], hr[..., :side, :side], self.model)
        began = time.perf_counter()
        result = super_resolve_luma(lr, hr, self.model).cpu()
        self.seconds.append(time.perf_counter() - began)
        if not result.isfinite().all():
            raise RigError(f"{self.model.network.name} gave NaN or infinite values, which have no score.")
        return central(result, self.protocol.views)

    def describe(self) -> dict[str, Any]:
        return self.model.describe() | {
            "parameters": sum(parameter.numel() for parameter in self.model.network.parameters()),
            "seconds": sum(self.seconds) / len(self.seconds),
            "views_given": self.views_given,
        }


class FolderMethod:
    hybrid = False  # as far as is known before it is scored

    def __init__(self, folder: Path, protocol: Protocol, datasets: Sequence[Dataset]) -> None:
        """Every scene's result is looked for at once, so that a missing one does not end an hour's run."""
        self.folder = folder
        self.protocol = protocol
        if not folder.exists():
            raise RigError(f"{folder}: there is no such folder of results.")
        found = {scene_key(path.relative_to(folder)): path for path in scenes_under(folder)}
        uses = Counter(scene_key(Path(name)) for dataset in datasets for name in dataset.scenes)
        self.paths: dict[tuple[str, str], Path] = {}
        for dataset in datasets:
            for name in dataset.scenes:
                key = scene_key(Path(name))
                places = [f"{dataset.name}/{key}"]
                places += [key] if uses[key] == 1 else []
                places += ["."] if uses.total() == 1 else []
                place = next((place for place in places if place in found), None)
                if place is None:
                    expected = key if uses[key] == 1 else places[0]
                    raise RigError(f"{folder}: has no result for {name}. Put its views in {folder / expected}.")
                self.paths[dataset.name, name] = found[place]

    def result(self, dataset: Dataset, name: str, scene: Scene) -> Tensor:
        path = self.paths[dataset.name, name]
        luma = scene_luma(path, self.protocol.views)
        height, width = scene.sample.truth.shape[-2:]
        spare = [luma.shape[-2] - height, luma.shape[-1] - width]  # the truth is cut to a multiple of the scale
        with about(path):
            if not all(0 <= pixels < self.protocol.scale for pixels in spare):
                raise RigError(
                    f"its views are {luma.shape[-1]}x{luma.shape[-2]}, and the truth's are {width}x{height}. "
                    "Run the method on what `rig evaluate --inputs DIR` writes."
                )
        return luma[..., :height, :width]

    def describe(self) -> dict[str, Any]:
        unknown = dict.fromkeys(
            ["model", "weights", "weights_sha256", "device", "parameters", "seconds", "views_given"]
        )
        return unknown | {"scale": self.protocol.scale}


Method = ModelMethod | FolderMethod


def methods_of(
    models: Sequence[Model], results: Mapping[str, Path | str], protocol: Protocol, datasets: Sequence[Dataset]
) -> dict[str, Method]:
    """By the name of each one's row. Models that share a network are told apart by their weights."""
    methods: dict[str, Method] = {}
    uses = Counter(model.network.name for model in models)
    for model in models:
        name = model.network.name
        if uses[name] > 1:
            name = f"{model.network.name} ({model.weights})"
        if name in methods:
            name = f"{model.network.name} ({model.weights}, {len(methods) + 1})"
        methods[name] = ModelMethod(model, protocol)
    for name, folder in results.items():
        if name in methods:
            raise RigError(f"{name} names both a model and a folder of results. Give the results another name.")
        methods[name] = FolderMethod(Path(folder), protocol, datasets)
    return methods


def scene_key(path: Path) -> str:
    """A scene's name without its file's ending, or the folder `views` in which BasicLFSR puts its results."""
    if path.suffix.lower() in (".h5", ".mat"):
        return path.with_suffix("").as_posix()
    return (path.parent if path.name == "views" else path).as_posix()
