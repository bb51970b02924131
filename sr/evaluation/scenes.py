"""The scenes that are scored: what a method is given, and the truth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lfrig.decode.errors import RigError
from lfrig.decode.layouts import read_truth, scenes_under
from lfrig.decode.layouts.arrangement import MEASURED, Arrangement
from lfrig.decode.layouts.views import write_views
from lfrig.decode.lightfield import LightField
from lfrig.decode.lightfield_file import is_pair
from lfrig.decode.sensor.images import encode_png
from lfrig.decode.support.arrays import LUMA_RANGE, YCBCR_BLACK, Array, linear_to_display
from lfrig.decode.support.files import write_bytes
from lfrig.sr.data.half_size import ShotAgain
from lfrig.sr.data.samples import Sample, one_size_down, parallax_shifts, reduced, sheared
from lfrig.sr.data.stored import luma_sample, pair_as_shot, pair_files, pairs_in_split, restoration_of
from lfrig.sr.evaluation.protocol import Protocol
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.ops.pixels import linear_to_ycbcr, resize, ycbcr_to_linear

WHITE_LUMA = float(YCBCR_BLACK[0]) + LUMA_RANGE
INPUT_BITS = 16


@dataclass(frozen=True)
class Dataset:
    name: str
    scenes: dict[str, Path]
    label_free: bool
    """Whether its scenes are a rig's pairs, whose side views have no truth."""
    split: str | None
    """None unless it is a built dataset."""

    @classmethod
    def at(cls, path: Path, name: str, split: str | None) -> Dataset:
        if pair_files(path):
            split = split or "test"
            return cls(name, {pair.stem: pair for pair in pairs_in_split(path, split)}, True, split)
        scenes = {
            path.stem if scene == path else scene.relative_to(path).as_posix(): scene for scene in scenes_under(path)
        }
        kinds = set(map(is_pair, scenes.values()))
        if len(kinds) > 1:
            raise RigError(f"{path}: holds a rig's pairs among other light fields. Give each kind a folder.")
        return cls(name, scenes, kinds.pop(), None)


def datasets_at(paths: list[Path], split: str | None) -> list[Dataset]:
    """Each is named by as much of its path's end as tells it from the others."""
    whole = [path.resolve() for path in paths]
    if len(set(whole)) < len(whole):
        raise RigError("the same data is named twice. Leave one out.")
    depth = 1
    while len({path.parts[-depth:] for path in whole}) < len(whole):
        depth += 1
    names = ["-".join(path.parts[1:][-depth:]) for path in whole]
    datasets = [Dataset.at(path, name, split) for path, name in zip(paths, names, strict=True)]
    if split not in (None, "all") and not any(dataset.split for dataset in datasets):
        raise RigError(f"{paths[0]}: is not a built dataset, so it has no splits. Leave out --split.")
    return datasets


@dataclass(frozen=True)
class Scene:
    sample: Sample
    chroma: Tensor
    """(V, U, 2, sH, sW) of the truth. It is never scored."""
    ceiling: float
    """Luma above this is not scored. A pair has highlights above white, which no picture file could match."""
    restored: Sample | None = None
    """Of a pair: the same problem, for a model that restores its input first."""

    @classmethod
    def read(
        cls,
        path: Path,
        label_free: bool,
        protocol: Protocol,
        stride: int | None,
        restorer: Restorer | None = None,
        arrangement: Arrangement = MEASURED,
    ) -> Scene:
        views, scale = protocol.views_read, protocol.scale
        if label_free:
            return cls._of_pair(path, views, scale, stride, restorer)
        colour = _ycbcr(read_truth(path, views, stride or 1, arrangement))
        sample = reduced(colour[:, :, 0].contiguous(), scale)
        height, width = sample.truth.shape[-2:]
        return cls(sample, colour[:, :, 1:, :height, :width], torch.inf)

    @classmethod
    def _of_pair(cls, path: Path, views: int, scale: int, stride: int | None, restorer: Restorer | None) -> Scene:
        """With a restorer, the truth is the views freed of their blur and ghosts. Otherwise a method would be
        marked down for removing those.
        """
        if restorer and (found := restoration_of(path, views, scale, restorer, stride=stride)):
            again = ShotAgain.of(*found, scale, np.random.default_rng(0))
            return cls(again.as_shot(), again.truth()[:, :, 1:], WHITE_LUMA, again.restored(restorer))
        colour, hr = pair_as_shot(path, views, scale, stride=stride)
        captured = luma_sample(colour, hr).batched()
        shifts = parallax_shifts(captured)
        planes = colour[:, :, 1:].movedim(2, 0)
        chroma = sheared(planes, shifts.expand(len(planes), -1, -1), scale).movedim(0, 2)
        return cls(one_size_down(captured, shifts).first(), chroma, WHITE_LUMA)

    def write_inputs(self, folder: Path, scale: int) -> None:
        """The reduced views and `hr.png`, for a method that runs elsewhere."""
        middle = len(self.chroma) // 2
        views = in_colour(self.sample.lr, resize(self.chroma, 1 / scale))
        write_views(folder, LightField.all_valid(views), INPUT_BITS)
        hr = in_colour(self.sample.hr[0], self.chroma[middle, middle])
        write_bytes(folder / "hr.png", encode_png(linear_to_display(hr, INPUT_BITS)))


def in_colour(luma: Tensor, chroma: Tensor) -> Array:
    """(..., H, W) and (..., 2, H, W) -> linear (..., H, W, 3), up to white."""
    return ycbcr_to_linear(torch.cat([luma[..., None, :, :], chroma], -3), ceiling=1)


def _ycbcr(lf: LightField) -> Tensor:
    """(V, U, 3, H, W), of a mono light field too."""
    return linear_to_ycbcr(np.broadcast_to(lf.views, (*lf.views.shape[:4], 3)))
