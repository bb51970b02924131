"""A built dataset as a torch Dataset of patches."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lfrig.decode.errors import RigError, about
from lfrig.decode.lightfield import CLIPPED, INVALID
from lfrig.decode.lightfield_file import open_light_field
from lfrig.decode.lightfield_reader import LightFieldReader, OpenFiles, Window
from lfrig.decode.support.hdf5 import as_damage_to
from lfrig.sr.data.samples import Sample, one_size_down, parallax_shifts, sheared
from lfrig.sr.data.stored import luma_sample, pair_files
from lfrig.sr.ops.pixels import grid_offsets, linear_to_ycbcr


class Patches(Dataset[dict[str, Tensor]]):
    """Every whole square of every pair: `lf` (V, U, side, side, 3) and `hr` (scale * side, scale * side, 3).

    Both are linear float32. The views span the pupil unless a stride is given. Only a patch's bytes are read.

    With `luma`, a patch is what the trainer gives a network: `lr` (V, U, side, side) and `hr` (1, scale * side,
    scale * side). Each of these options implies it:

    - `half_size` reduces both by the scale, and adds the captured views as `truth` (V, U, side, side).
    - `flips` turns each patch to one of eight orientations, drawn from torch's generator.
    - `masks` adds `lr_mask`, `hr_mask` and `truth_mask`, which are false where a pixel is clipped or invalid.
    """

    def __init__(
        self,
        folder: Path | str,
        split: str | None = "train",
        views: int = 3,
        scale: int = 2,
        side: int = 32,
        stride: int | None = None,
        *,
        luma: bool = False,
        half_size: bool = False,
        flips: bool = False,
        masks: bool = False,
    ) -> None:
        self.views = views
        self.scale = scale
        self.stride = stride
        self.luma = luma or half_size or flips or masks
        self.half_size = half_size
        self.flips = flips
        self.masks = masks
        self._open_pairs = OpenFiles()
        self.windows: list[tuple[Path, Window]] = []
        for path in pair_files(Path(folder), split):
            with open_light_field(path) as file:
                if f"hr_x{scale}" not in file:
                    raise RigError(f"{path}: has no HR image at x{scale}. Build the dataset with --scales {scale}.")
                height, width = file["lf"].shape[2:4]
            corners = (
                (top, left) for top in range(0, height - side + 1, side) for left in range(0, width - side + 1, side)
            )
            self.windows += [(path, (*corner, side)) for corner in corners]
        if not self.windows:
            raise RigError(
                f"{folder}: has no {side}-pixel patches in the split {split}. Check the folder, the split and the side."
            )

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        path, window = self.windows[index]
        with as_damage_to(path), about(path):
            pair = self._open_pairs[path]
            lf = pair.views(self.views, self.stride, window, denoised=self.luma, with_flags=False).views
            hr = pair.hr(self.scale, window)
            faults = self._faults(pair, window) if self.masks else None
        if self.luma:
            return self._as_trained(luma_sample(linear_to_ycbcr(lf), linear_to_ycbcr(hr)), faults)
        return {"lf": torch.from_numpy(lf), "hr": torch.from_numpy(hr)}

    def _as_trained(self, sample: Sample, faults: Sample | None) -> dict[str, Tensor]:
        if self.half_size:
            shifts = parallax_shifts(sample.batched())
            sample = one_size_down(sample.batched(), shifts).first()
            faults = _faults_one_size_down(faults, shifts, self.scale) if faults else None
        if self.flips:
            seed = int(torch.randint(2**31, ()))
            sample = sample.flipped(np.random.default_rng(seed))
            faults = faults.flipped(np.random.default_rng(seed)) if faults else None

        names = ["lr", "hr", "truth"] if self.half_size else ["lr", "hr"]
        patch = {name: getattr(sample, name) for name in names}
        return patch | ({f"{name}_mask": getattr(faults, name) == 0 for name in names} if faults else {})

    def _faults(self, pair: LightFieldReader, window: Window) -> Sample:
        """A sample that is 1 where a pixel is clipped or invalid, and 0 elsewhere."""
        lf = pair.views(self.views, self.stride, window)
        assert lf.flags is not None
        in_views = (lf.flags & (CLIPPED | INVALID) > 0) | ~lf.valid_views[..., None, None]
        in_hr = pair.hr_flags(self.scale, window)[None] & (CLIPPED | INVALID) > 0
        offsets = grid_offsets(self.views, self.views)
        return Sample(torch.from_numpy(in_views).float(), torch.from_numpy(in_hr).float(), offsets, torch.empty(0))


def _faults_one_size_down(faults: Sample, shifts: Tensor, scale: int) -> Sample:
    """A reduced pixel is at fault if any pixel in it is."""
    truth = sheared(faults.lr[None], shifts, scale)[0].round()
    height, width = truth.shape[-2:]
    hr = faults.hr[:, : height * scale, : width * scale]
    return Sample(torch.max_pool2d(truth, scale), torch.max_pool2d(hr, scale), faults.offsets, truth)
