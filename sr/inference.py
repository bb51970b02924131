"""Super-resolve a light field in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField, ViewStream
from lfrig.decode.provenance import Enlargement
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.sr.models import Model
from lfrig.sr.networks.warp import MOST_STEREO_VIEWS, Warp
from lfrig.sr.ops.pixels import grid_offsets, linear_to_ycbcr, resize, warp, ycbcr_to_linear
from lfrig.sr.ops.stereo import seen_from

MOST_OUTPUT_PIXELS = 200_000_000  # of one view
GPU_BATCH_PIXELS = 16_000_000  # enough that the GPU does not wait between launches


def super_resolve(lf: LightField, hr: Array | None, model: Model, progress: Progress = quiet) -> LightField:
    """Views (V, U, H, W, C) and `hr` (sH, sW, C), linear -> views (V, U, sH, sW, C).

    `hr` may be None if the model needs none.
    """
    return stream_views(lf, hr, model, progress).gathered()


def stream_views(lf: LightField, hr: Array | None, model: Model, progress: Progress = quiet) -> ViewStream:
    """The same, a view at a time. With `warp` and `bicubic`, only one is ever in memory."""
    _require_fit(lf.views.shape, None if hr is None else hr.shape, model)
    places = list(np.ndindex(lf.valid_views.shape))

    def views() -> Iterator[Array]:
        if isinstance(model.network, Warp):
            assert hr is not None
            renderer = ViewRenderer(lf, hr, model)
            batch = 1
            if model.device.type == "cuda":
                batch = max(GPU_BATCH_PIXELS // (hr.shape[0] * hr.shape[1]), 1)
            for first in track(range(0, len(places), batch), "warp", progress):
                yield from renderer.several(places[first : first + batch])
            return
        luma = None
        ceiling = _ceiling(lf)
        if model.network.learnt:
            guide = None if hr is None else linear_to_ycbcr(hr)[:1]
            luma = super_resolve_luma(linear_to_ycbcr(lf.views)[:, :, 0], guide, model, progress).cpu()
        for place in places:
            view = resize(linear_to_ycbcr(lf.views[place]), model.scale)  # chroma is bicubic, as in the papers
            view[0] = view[0] if luma is None else luma[place]
            yield ycbcr_to_linear(view, ceiling)

    rows, columns, height, width, channels = lf.views.shape
    enlargement = Enlargement(model.network.name, model.scale, model.weights_sha256)
    provenance = replace(lf.provenance, cameras=None, enlargement=enlargement)
    about = replace(lf, flags=None, provenance=provenance)
    peak = 2 * max(float(lf.views.max()), 0 if hr is None else float(hr.max()))
    return ViewStream(about, (rows, columns, height * model.scale, width * model.scale, channels), peak, views())


@torch.inference_mode()
def super_resolve_luma(lr: Tensor, hr: Tensor | None, model: Model, progress: Progress = quiet) -> Tensor:
    """(V, U, H, W) and (1, sH, sW) -> (V, U, sH, sW)."""
    _require_fit((*lr.shape, 1), None if hr is None else (*hr.shape[1:], 1), model)
    lr = lr[None].to(model.device)
    hr = None if hr is None else hr[None].to(model.device)
    with _precision(model):
        result = model.network.whole(lr, hr, progress).float()
    return model.network.finished(result, lr, hr)[0]


def _ceiling(lf: LightField) -> float:
    """Views from ordinary pictures end at white; a decoded light field has headroom above it."""
    return 1 if lf.provenance.lenslets is None and lf.views.max() <= 1 else np.inf


def _precision(model: Model) -> torch.autocast:
    return torch.autocast(model.device.type, torch.float16, enabled=model.device.type == "cuda")


def _require_fit(shape: tuple[int, ...], hr_shape: tuple[int, ...] | None, model: Model) -> None:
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


class ViewRenderer:
    """Renders any view of one light field with `warp`. The geometry is estimated once."""

    @torch.inference_mode()
    def __init__(self, lf: LightField, hr: Array, model: Model) -> None:
        assert isinstance(model.network, Warp)
        self.lf = lf
        self.model = model
        self.network = model.network
        self.ceiling = _ceiling(lf)
        self.places = torch.from_numpy(np.argwhere(lf.valid_views))
        offsets = grid_offsets(*lf.valid_views.shape)
        self.reach = max(float(offsets[tuple(self.places.T)].abs().max()), 1e-6)
        self.offsets = (offsets / self.reach).to(model.device)

        # The centre, then always the valid view farthest from those chosen.
        valid = self.offsets[tuple(self.places.T)]
        chosen = [int(valid.norm(dim=1).argmin())]
        while len(chosen) < min(len(valid), MOST_STEREO_VIEWS + 1):
            chosen.append(int(torch.cdist(valid, valid[chosen]).amin(1).argmax()))
        views = torch.cat([self._view(*self.places[k].tolist())[:, :1] for k in chosen], 1)
        guide = linear_to_ycbcr(hr * np.ones(3, np.float32))[None, : lf.views.shape[-1]].to(model.device)
        with _precision(model):
            self.geometry = self.network.geometry(views, valid[chosen][None], guide)

    def captured(self, row: int, column: int) -> Array:
        """(sH, sW, C). A view outside the pupil is black."""
        return self.several([(row, column)])[0]

    @torch.inference_mode()
    def several(self, places: Sequence[tuple[int, ...]]) -> list[Array]:
        """The captured views at those rows and columns, rendered as one batch."""
        rendered = {}
        if valid := [place for place in places if self.lf.valid_views[place]]:
            views = torch.cat([self._view(*place) for place in valid])
            offsets = torch.stack([self.offsets[place] for place in valid])
            rendered = dict(zip(valid, self._rendered(views, offsets), strict=True))
        black = np.zeros((*self.geometry.hr.shape[2:], self.geometry.hr.shape[1]), np.float32)
        return [rendered.get(place, black) for place in places]

    @torch.inference_mode()
    def at(self, u: float, v: float) -> Array:
        """The view that lies (u, v) grid steps from the centre, between the captured ones too."""
        offset = self.offsets.new_tensor([u, v]) / max((max(self.lf.valid_views.shape) - 1) / 2, 1) / self.reach
        valid = self.offsets[tuple(self.places.T)]
        distances, nearest = (valid - offset).norm(dim=1).topk(min(4, len(valid)), largest=False)
        disparity = seen_from(self.geometry.disparity, offset[None])
        moved = [
            warp(self._view(*self.places[k].tolist()), disparity * (offset - valid[k])[:, None, None], "bicubic")
            for k in nearest
        ]
        weights = (distances + 1e-4) ** -2
        return self._rendered(torch.tensordot(weights / weights.sum(), torch.stack(moved), 1), offset[None])[0]

    def _rendered(self, views: Tensor, offsets: Tensor) -> list[Array]:
        with _precision(self.model):
            result = self.network.render(self.geometry, views, offsets)
        return list(ycbcr_to_linear(result, self.ceiling))

    def _view(self, row: int, column: int) -> Tensor:
        return linear_to_ycbcr(self.lf.denoised(row, column), self.model.device)[None]
