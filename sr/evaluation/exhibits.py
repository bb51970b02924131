"""What the figures show of one scene. Only this much of each result is kept."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from lfrig.decode.support.arrays import Array
from lfrig.sr.evaluation.protocol import central
from lfrig.sr.evaluation.scenes import Scene, in_colour
from lfrig.sr.ops.pixels import grid_offsets, resize
from lfrig.sr.ops.stereo import estimate_disparity

CROP_PX = 64


@dataclass(frozen=True)
class Look:
    """At the first view of the middle row: a side view, which no method was given at full size."""

    view: Array
    """(H, W, 3) linear."""
    epi: Array
    """(U, side, 3) linear, along the crop's middle row."""
    error: Array
    """(H, W): the size of the luma's error."""
    disparity: Array
    """(H, W) of the centre view, in pixels per view step."""


@dataclass(frozen=True)
class Exhibit:
    crop: tuple[int, int, int]
    """Top, left and side."""
    truth: Look
    methods: dict[str, Look]

    @classmethod
    def of(cls, scene: Scene, truth: Tensor, results: dict[str, Tensor], scale: int) -> Exhibit:
        """The methods' colour is bicubic, as in the papers."""
        middle = len(truth) // 2
        crop = _most_detailed(truth[middle, 0], scale)
        true_chroma = central(scene.chroma, len(truth))[middle]
        chroma = resize(resize(true_chroma, 1 / scale), scale)
        looks = {name: _look(result, chroma, truth, crop) for name, result in results.items()}
        return cls(crop, _look(truth, true_chroma, truth, crop), looks)


def _most_detailed(view: Tensor, scale: int) -> tuple[int, int, int]:
    """The square that loses most when it is reduced. No method has a say in it, so it flatters none."""
    side = min(CROP_PX, min(view.shape) // 2)
    lost = (view - resize(resize(view, 1 / scale), scale)).square()
    step = max(side // 4, 1)
    squares = F.avg_pool2d(lost[None], side, step)[0]
    row, column = divmod(int(squares.argmax()), squares.shape[1])
    return row * step, column * step, side


def _look(luma: Tensor, chroma: Tensor, truth: Tensor, crop: tuple[int, int, int]) -> Look:
    top, left, side = crop
    middle = len(luma) // 2
    row = in_colour(luma[middle], chroma)
    views = luma.flatten(0, 1)[None]
    offsets = grid_offsets(*luma.shape[:2]).flatten(0, 1)[None]
    with torch.inference_mode():
        to_outermost = estimate_disparity(views[:, views.shape[1] // 2, None], views, offsets)[0, 0]
    return Look(
        view=row[0].copy(),
        epi=row[:, top + side // 2, left : left + side].copy(),
        error=(luma[middle, 0] - truth[middle, 0]).abs().numpy(),
        disparity=(to_outermost / middle).numpy(),
    )
