"""From a light field and its HR image to what a network is given."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField, mean_of_valid
from lfrig.decode.support.arrays import Array
from lfrig.sr.key_views import Place
from lfrig.sr.models import Model
from lfrig.sr.networks.warp import Warp
from lfrig.sr.ops.pixels import (
    encoded,
    grid_offsets,
    linear_to_ycbcr,
)
from lfrig.sr.restoration.pairs import as_model_takes_it
from lfrig.sr.restoration.restored import Restoration

MOST_OUTPUT_PIXELS = 200_000_000  # of one view


class Inputs:
    """What a network is given of one light field, as YCbCr on its device."""

    @torch.inference_mode()
    def __init__(self, lf: LightField, hr: Array | Restoration | None, model: Model) -> None:
        shot = hr.picture if isinstance(hr, Restoration) else hr
        require_fit(lf.views.shape, None if shot is None else shot.shape, model)
        self.lf = lf
        self.model = model
        self.channels = lf.views.shape[-1]
        brightest_view = float(lf.views.max())
        self.brightest = max(brightest_view, 0 if shot is None else float(shot.max()))
        # Views from ordinary pictures end at white; a decoded light field has headroom above it.
        self.ceiling = 1 if lf.provenance.lenslets is None and brightest_view <= 1 else np.inf
        self.steps = (
            grid_offsets(*lf.valid_views.shape).numpy() * max((max(lf.valid_views.shape) - 1) / 2, 1) * lf.view_step
        )

        hr = as_model_takes_it(lf, hr, model)
        self.restoration = hr if isinstance(hr, Restoration) else None
        self.hr: Tensor | None = None
        """(1, C, sH, sW)."""
        if isinstance(hr, Restoration):
            self.hr = hr.ycbcr[None, : self.channels].to(model.device)
        elif hr is not None:
            self.hr = linear_to_ycbcr(hr * np.ones(3, np.float32), model.device)[None, : self.channels]

    @property
    def is_hurried(self) -> bool:
        """An operator waits for a pair. Other light fields are scored, and should score the same on every CPU."""
        return self.restoration is not None

    def views(self, places: Sequence[Place]) -> Tensor:
        """(N, C, H, W): those at these rows and columns."""
        if self.restoration:
            return self.restored_views(np.array([self.steps[place] for place in places]))
        if not (isinstance(self.model.network, Warp) and self.lf.denoises()):  # a fixed grid was read denoised
            return linear_to_ycbcr(np.stack([self.lf.views[place] for place in places]), self.model.device)
        views, flags = self._on_device
        around = (self.lf.neighbours(*place) for place in places)
        means = [mean_of_valid(views[each], None if flags is None else flags[each]) for each in around]
        return encoded(torch.stack(means).movedim(-1, 1))

    @cached_property
    def _on_device(self) -> tuple[Tensor, Tensor | None]:
        """All the views and their flags, sent once: each serves nine that are denoised."""
        views, flags, device = self.lf.views, self.lf.flags, self.model.device
        return torch.as_tensor(views, device=device), None if flags is None else torch.as_tensor(flags, device=device)

    def is_restored_centre(self, place: Place) -> bool:
        """That view is the restored picture itself."""
        return self.restoration is not None and not self.steps[place].any()

    def restored_views(self, steps: Array) -> Tensor:
        assert self.restoration
        return self.restoration.views(steps)[:, : self.channels].to(self.model.device)


def require_fit(shape: tuple[int, ...], hr_shape: tuple[int, ...] | None, model: Model) -> None:
    network = model.network
    (rows, columns, height, width, _) = shape
    if network.views and (rows, columns) != (network.views,) * 2:
        raise RigError(
            f"this {network.name} takes {network.views}x{network.views} views, not {rows}x{columns}. "
            "Use --model warp for any number."
        )
    if height * width * model.scale**2 > MOST_OUTPUT_PIXELS:
        raise RigError(
            f"views of {width}x{height} at x{model.scale} pass the limit of {MOST_OUTPUT_PIXELS // 10**6} "
            "megapixels. Crop them."
        )
    if network.hybrid and hr_shape is None:
        raise RigError(f"{network.name} needs an HR image at x{model.scale}. Give one with --hr, or use --model mpvr.")
    if network.hybrid and hr_shape and hr_shape[:2] != (height * model.scale, width * model.scale):
        raise RigError(
            f"the HR image is {hr_shape[1]}x{hr_shape[0]}, but x{model.scale} of the views is "
            f"{width * model.scale}x{height * model.scale}. It must cover exactly the centre view."
        )
