"""Samples cut from stored light fields: a built dataset, or scenes with full-resolution views."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lfrig.decode.errors import RigError
from lfrig.decode.layouts import read_truth, scenes_under
from lfrig.decode.layouts.arrangement import MEASURED, Arrangement
from lfrig.decode.lightfield import widest_stride
from lfrig.decode.lightfield_file import is_pair, open_light_field, read_h5, read_h5_hr
from lfrig.decode.lightfield_reader import Window
from lfrig.decode.limits import DATASET_FORMAT
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.files import require_format
from lfrig.sr.data.half_size import ShotAgain
from lfrig.sr.data.samples import Sample, one_size_down, reduced
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.ops.pixels import grid_offsets, linear_to_ycbcr
from lfrig.sr.restoration.pairs import SCALES, is_restorable, restore_with
from lfrig.sr.restoration.restored import Restoration

HELD_OUT_EVERY = 8
RESTORING_MARGIN_PX = 6
RESTORED_REUSE = 3


def scene_luma(path: Path, views: int, arrangement: Arrangement = MEASURED) -> Tensor:
    """(V, U, H, W)."""
    return linear_to_ycbcr(read_truth(path, views, 1, arrangement).views)[:, :, 0].contiguous()


def pair_sample(path: Path, views: int, scale: int, window: Window | None = None, stride: int | None = None) -> Sample:
    """A whole pair as it was shot, or the square at (top, left, side) of it. Only those bytes are read."""
    return luma_sample(*pair_as_shot(path, views, scale, window, stride))


def pair_as_shot(
    path: Path, views: int, scale: int, window: Window | None = None, stride: int | None = None
) -> tuple[Tensor, Tensor]:
    """YCbCr views (V, U, C, H, W) and HR image (C, sH, sW)."""
    hr = _hr_of(path, scale, window)
    return linear_to_ycbcr(read_h5(path, views, stride, window, denoised=True).views), linear_to_ycbcr(hr)


def restoration_of(
    path: Path, views: int, scale: int, restorer: Restorer, window: Window | None = None, stride: int | None = None
) -> tuple[Restoration, Array] | None:
    """With the steps (V, U, 2) of the views asked for. None if the pair cannot be restored."""
    lf, hr = read_h5(path, window=window), _hr_of(path, scale, window)
    if not is_restorable(lf) or scale not in SCALES:
        return None
    chosen = lf.select(views, stride or widest_stride(lf.valid_views, views))
    return restore_with(restorer, lf, hr), view_steps(views, chosen.view_step)


def restored_pair(
    path: Path, views: int, scale: int, restorer: Restorer, window: Window | None = None
) -> tuple[Tensor, Tensor] | None:
    """YCbCr views (V, U, 3, H, W) and HR image (3, sH, sW)."""
    found = restoration_of(path, views, scale, restorer, window)
    if found is None:
        return None
    restoration, steps = found
    return restoration.views(steps.reshape(-1, 2)).unflatten(0, (views, views)).cpu(), restoration.ycbcr.cpu()


def _hr_of(path: Path, scale: int, window: Window | None) -> Array:
    hr = read_h5_hr(path, scale, window)
    if hr is None:
        raise RigError(f"{path}: has no HR image at x{scale}. Build the dataset with --scales {scale}.")
    return hr


def luma_sample(views: Tensor, hr: Tensor) -> Sample:
    """From YCbCr views (V, U, C, H, W) and HR image (C, sH, sW)."""
    return Sample(views[:, :, 0].contiguous(), hr[:1], grid_offsets(*views.shape[:2]), torch.empty(0))


def _window(
    rng: np.random.Generator, shared: bool, shape: tuple[int, ...], side: int, validation: bool, name: object
) -> tuple[int, int, int]:
    """With too few scenes to hold any out, a strip of each is kept for validation instead."""
    height, width = shape
    if min(height, width) < side:
        raise RigError(f"{name}: is too small for patches of this size. Use a smaller --patch.")
    low, high = 0, width - side
    if shared and width >= 2 * side:
        low, high = (high, high) if validation else (0, high - side)
    return int(rng.integers(height - side + 1)), int(rng.integers(low, high + 1)), side


def _pick(rng: np.random.Generator, count: int, validation: bool) -> int:
    """Every eighth scene is for validation only."""
    held = [k for k in range(count) if (k % HELD_OUT_EVERY == HELD_OUT_EVERY - 1) == validation]
    return int(rng.choice(held if count >= HELD_OUT_EVERY else count))


@dataclass(frozen=True)
class Pairs:
    train: list[Path]
    validation: list[Path]
    views: int
    restorer: Restorer | None = None
    restores_inputs: bool = False
    """Otherwise the restorer only makes the truth at half size."""
    half_size: bool = False
    """Whether samples are one size down, with a truth."""
    has_truth = False

    @property
    def reuse(self) -> int:
        return RESTORED_REUSE if self.restorer and (self.restores_inputs or self.half_size) else 1

    def sample(self, rng: np.random.Generator, side: int, scale: int, validation: bool = False) -> Sample:
        paths = (self.validation if validation else None) or self.train
        path = paths[rng.integers(len(paths))]
        with open_light_field(path) as file:
            shape = file["lf"].shape[2:4]
        top, left, _ = window = _window(rng, not self.validation, shape, side, validation, path)
        if self.half_size:
            return self._one_size_down(rng, path, scale, window)
        if self.restorer is None or not self.restores_inputs:
            return pair_sample(path, self.views, scale, window)

        # Restoring needs what lies around the patch.
        wider = min(side + 2 * RESTORING_MARGIN_PX, *shape)
        y, x = (
            int(np.clip(start - RESTORING_MARGIN_PX, 0, n - wider)) for start, n in zip(window, shape, strict=False)
        )
        found = restored_pair(path, self.views, scale, self.restorer, (y, x, wider))
        if found is None:
            return pair_sample(path, self.views, scale, window)
        views, hr = (
            part.narrow(-2, (top - y) * s, side * s).narrow(-1, (left - x) * s, side * s)
            for part, s in zip(found, (1, scale), strict=True)
        )
        return luma_sample(views, hr)

    def _one_size_down(self, rng: np.random.Generator, path: Path, scale: int, window: Window) -> Sample:
        found = restoration_of(path, self.views, scale, self.restorer, window) if self.restorer else None
        if self.restorer is None or found is None:
            return one_size_down(pair_sample(path, self.views, scale, window).batched()).first()
        again = ShotAgain.of(*found, scale, rng)
        return again.restored(self.restorer) if self.restores_inputs else again.as_shot()


@dataclass(frozen=True)
class Scenes:
    luma: dict[Path, Tensor]
    has_truth = True
    reuse = 1

    @classmethod
    def load(cls, folders: list[Path], views: int, arrangement: Arrangement = MEASURED) -> Scenes:
        paths = [path for folder in folders for path in scenes_under(folder)]
        if pair := next(filter(is_pair, paths), None):
            raise RigError(f"{pair}: is a rig's pair. Name its dataset, whose manifest holds the splits.")
        return cls({path: scene_luma(path, views, arrangement).half() for path in paths})

    def sample(self, rng: np.random.Generator, side: int, scale: int, validation: bool = False) -> Sample:
        path, views = list(self.luma.items())[_pick(rng, len(self.luma), validation)]
        top, left, size = _window(rng, len(self.luma) < HELD_OUT_EVERY, views.shape[2:], side * scale, validation, path)
        return reduced(views[..., top : top + size, left : left + size].float(), scale)


def pairs_in_split(folder: Path, split: str) -> list[Path]:
    """Of a built dataset. The split may be "all", and must not be empty."""
    pairs = pair_files(folder, None if split == "all" else split)
    if not pairs:
        raise RigError(
            f"{folder}: its {split} split is empty. Put a scene there with `rig edit NAME --split {split}` and "
            "build again, or choose another --split."
        )
    return pairs


def pair_files(folder: Path, split: str | None = None) -> list[Path]:
    """The pairs of a built dataset; none if the folder is not one. Training machines may lack pydantic."""
    path = folder / "manifest.json"
    if not path.is_file():
        return []
    try:
        manifest = json.loads(path.read_bytes())
        require_format(path, manifest["format_version"], DATASET_FORMAT)
        return [folder / pair["path"] for pair in manifest["pairs"] if split in (None, pair["split"])]
    except (ValueError, KeyError, TypeError) as error:
        raise RigError(f"{path}: is damaged, or is not lfrig's. Run `rig verify`.") from error
