"""The scores of a comparison, and their means."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from torch import Tensor

from lfrig.sr.evaluation.exhibits import Exhibit
from lfrig.sr.evaluation.metrics import side_views
from lfrig.sr.evaluation.protocol import Protocol
from lfrig.sr.evaluation.scenes import Dataset

SCORES = ("psnr_db", "ssim", "epi_ssim", "lpips")
GIVEN_CENTRE_DB = 3  # a centre view that beats every side view by this much was not made from reduced views

Means = dict[str, float | None]
"""By the names in SCORES. LPIPS may be None."""


@dataclass(frozen=True)
class SceneScores:
    views: dict[str, Tensor]
    """(V, U) of each score but EPI SSIM."""
    epi_ssim: float

    @property
    def was_given_centre(self) -> bool:
        psnr = self.views["psnr_db"]
        return bool(psnr[len(psnr) // 2, len(psnr) // 2] > side_views(psnr).max() + GIVEN_CENTRE_DB)


@dataclass
class Comparison:
    protocol: Protocol
    datasets: list[Dataset]
    ssim_range: int
    lpips: str | None
    """The name of its network."""
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What is known of each: its weights, parameters and seconds for a scene."""
    any_hybrid: bool = False
    scores: dict[tuple[str, str, str], SceneScores] = field(default_factory=dict)
    """By method, dataset and scene."""
    exhibits: dict[tuple[str, str], Exhibit] = field(default_factory=dict)
    """By dataset and scene."""
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def scores_centre(self) -> bool:
        """A hybrid method is given the centre view. If one takes part, that view counts for none."""
        from_elsewhere = [scores for (name, *_), scores in self.scores.items() if not self.methods[name]["model"]]
        hybrid = self.any_hybrid or any(scores.was_given_centre for scores in from_elsewhere)
        return self.protocol.name == "mpvr" and not hybrid

    def scored(self, views: Tensor) -> Tensor:
        """Those of (V, U) that count."""
        return views.flatten() if self.scores_centre else side_views(views)

    def of_scene(self, method: str, dataset: str, scene: str) -> Means:
        scores = self.scores[method, dataset, scene]
        means: Means = {name: float(self.scored(views).mean()) for name, views in scores.views.items()}
        return dict.fromkeys(SCORES) | means | {"epi_ssim": scores.epi_ssim}

    def mean(self, method: str, datasets: Sequence[Dataset]) -> Means:
        """Over all their scenes."""
        rows = [self.of_scene(method, dataset.name, scene) for dataset in datasets for scene in dataset.scenes]
        found = {name: [value for row in rows if (value := row[name]) is not None] for name in SCORES}
        return {name: fmean(values) if values else None for name, values in found.items()}

    def how(self) -> str:
        """The way of scoring, in words that can go in a caption."""
        views, read = self.protocol.views, self.protocol.views_read
        grid = f"{views}x{views}" if read == views else f"the central {views}x{views} of {read}x{read}"
        which = "all" if self.scores_centre else "the side"
        parts = [f"x{self.protocol.scale}, {which} views of {grid}, luma, data range 1"]
        if self.ssim_range != 1:
            parts.append(f"SSIM with data range {self.ssim_range}")
        if self.lpips:
            parts.append(f"LPIPS with {self.lpips}")
        for dataset in self.datasets:
            if dataset.split:
                pairs = "all pairs, the training ones too" if dataset.split == "all" else f"the {dataset.split} split"
                parts.append(f"Of {dataset.name}, {pairs} ({len(dataset.scenes)})")
        if any(dataset.label_free for dataset in self.datasets):
            parts.append("Label-free: each pair is reduced once more, and scored against its captured views")
        return ". ".join(parts)

    def summary(self, method: str) -> dict[str, Any]:
        """All of one method's scores, as plain data."""
        scenes = {}
        for dataset in self.datasets:
            for scene in dataset.scenes:
                views = {name: grid.tolist() for name, grid in self.scores[method, dataset.name, scene].views.items()}
                key = scene if len(self.datasets) == 1 else f"{dataset.name}/{scene}"
                scenes[key] = self.of_scene(method, dataset.name, scene) | {"views": views}
        return self.methods[method] | {
            "method": f"{method} {self.how()}",
            "label_free": any(dataset.label_free for dataset in self.datasets),
            "protocol": self.protocol.name,
            "split": next((dataset.split for dataset in self.datasets if dataset.split), None),
            "data_range": self.ssim_range,
            "lpips_network": self.lpips,
            "scenes": scenes,
            "datasets": {dataset.name: self.mean(method, [dataset]) for dataset in self.datasets},
            "mean": self.mean(method, self.datasets),
        }
