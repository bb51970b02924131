"""A built dataset as a torch Dataset of patches."""

from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import Dataset

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield_file import open_light_field, read_h5, read_h5_hr
from lfrig.sr.data.stored import pair_files


class Patches(Dataset[dict[str, Tensor]]):
    """Every whole square of every pair: `lf` (V, U, side, side, 3) and `hr` (scale * side, scale * side, 3).

    Both are linear float32. The views span the pupil unless a stride is given. Only a patch's bytes are read.
    """

    def __init__(
        self,
        folder: Path | str,
        split: str | None = "train",
        views: int = 3,
        scale: int = 2,
        side: int = 32,
        stride: int | None = None,
    ) -> None:
        self.views, self.scale, self.stride = views, scale, stride
        self.windows: list[tuple[Path, tuple[int, int, int]]] = []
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
        lf = read_h5(path, self.views, self.stride, window).views
        return {"lf": torch.from_numpy(lf), "hr": torch.from_numpy(read_h5_hr(path, self.scale, window))}
