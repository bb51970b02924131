"""Super-resolve a light field in memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from lfrig.decode.depth import gains_to_match
from lfrig.decode.lightfield import LightField, ViewStream
from lfrig.decode.provenance import Enlargement
from lfrig.decode.support.arrays import YCBCR_BLACK, Array
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.sr.inputs import Inputs, require_fit
from lfrig.sr.key_views import KeyView, Place, key_places
from lfrig.sr.models import Model
from lfrig.sr.networks.warp import MOST_STEREO_VIEWS, Geometry, Warp
from lfrig.sr.ops.memory import out_of_memory_means, shrinking
from lfrig.sr.ops.pixels import (
    grid_offsets,
    half_precision,
    resize,
    spread,
    warp,
    ycbcr_to_linear,
)
from lfrig.sr.ops.stereo import seen_from
from lfrig.sr.restoration.evidence import SIDE_VIEWS_AT
from lfrig.sr.restoration.restored import Restoration

HEADROOM = 2  # a sharper picture has brighter highlights
VIEWS_READ_TOGETHER = 16  # filters give this many restored views in the time of one
FEWEST_FOR_KEYS = 50  # valid views; fewer take only seconds
LEAST_SCALE_FOR_KEYS = 4  # a view at x2 is aliased, so moving it by part of a pixel costs 1 dB
GPU_BATCH_PIXELS = 16_000_000  # enough that the GPU does not wait between launches


def super_resolve(
    lf: LightField, hr: Array | Restoration | None, model: Model, progress: Progress = quiet
) -> LightField:
    """Views (V, U, H, W, C) and `hr` (sH, sW, C), linear -> views (V, U, sH, sW, C).

    `hr` may be None if the model needs none. A pair's is first restored from the views in `lf`. To restore it from all
    of a pair's views and render only some, pass what `restore` gives.
    """
    return stream_views(lf, hr, model, progress).gathered()


def stream_views(
    lf: LightField, hr: Array | Restoration | None, model: Model, progress: Progress = quiet
) -> ViewStream:
    """The same, a view at a time. With `warp` and `bicubic`, only one is ever in memory."""
    renderer = ViewRenderer(lf, hr, model) if isinstance(model.network, Warp) else None
    inputs = renderer.inputs if renderer else Inputs(lf, hr, model)
    rows, columns, height, width, channels = lf.views.shape
    enlargement = Enlargement(model.network.name, model.scale, model.weights_sha256)
    if inputs.restoration and model.restorer:
        enlargement = replace(
            enlargement, restorer_sha256=model.restorer.weights_sha256, fallen_back=inputs.restoration.fallen_back
        )
    about = replace(lf, flags=None, provenance=replace(lf.provenance, cameras=None, enlargement=enlargement))
    views = renderer.all_views(progress) if renderer else _all_at_once(inputs, progress)
    shape = (rows, columns, height * model.scale, width * model.scale, channels)
    return ViewStream(about, shape, HEADROOM * inputs.brightest, _within_memory(views))


def _within_memory(views: Iterator[Array]) -> Iterator[Array]:
    with out_of_memory_means("Stop other programs on it, or use --device cpu."):
        yield from views


def _all_at_once(inputs: Inputs, progress: Progress) -> Iterator[Array]:
    """Chroma is bicubic, as in the papers. So is luma, if the model has learnt nothing."""
    model, grid = inputs.model, inputs.lf.valid_views.shape
    places = list(np.ndindex(grid))
    views = luma = None
    if model.network.learnt:
        views = inputs.views(places).unflatten(0, grid)
        lr = views[:, :, 0]
        luma = super_resolve_luma(
            lr, None if inputs.hr is None else inputs.hr[0, :1], model, progress, inputs.is_hurried
        )
    for place in places:
        view = resize(inputs.views([place])[0] if views is None else views[place], model.scale)
        if inputs.hr is not None and inputs.is_restored_centre(place):
            view = inputs.hr[0]
        elif luma is not None:
            view[0] = luma[place]
        yield ycbcr_to_linear(view, inputs.ceiling)


@torch.inference_mode()
def super_resolve_luma(
    lr: Tensor, hr: Tensor | None, model: Model, progress: Progress = quiet, hurried: bool = False
) -> Tensor:
    """(V, U, H, W) and (1, sH, sW) -> (V, U, sH, sW). When `hurried`, a CPU may use half precision too."""
    require_fit((*lr.shape, 1), None if hr is None else (*hr.shape[1:], 1), model)
    lr = lr[None].to(model.device)
    hr = None if hr is None else hr[None].to(model.device)
    with half_precision(model.device, on_cpu=hurried):
        result = model.network.whole(lr, hr, progress).float()
    return model.network.finished(result, lr, hr)[0]


def _as_bright_as_the_first(luma: Tensor) -> Tensor:
    """(N, 1, H, W). A gain in light is nearly a gain in encoded values too."""
    black = float(YCBCR_BLACK[0])
    light = (luma - black).movedim(1, -1).cpu().numpy()
    gains = torch.from_numpy(gains_to_match(light[0], light)).to(luma.device)
    return luma + (luma - black) * (gains[..., None, None] - 1)


class ViewRenderer:
    """Renders any view of one light field with `warp`. The geometry is estimated once."""

    def __init__(self, lf: LightField, hr: Array | Restoration | None, model: Model) -> None:
        inputs = Inputs(lf, hr, model)
        assert isinstance(inputs.model.network, Warp) and inputs.hr is not None
        self.inputs = inputs
        self.network = inputs.model.network
        self.hr = inputs.hr
        self.places = [tuple(place) for place in np.argwhere(inputs.lf.valid_views).tolist()]
        # The network counts offsets so that the farthest view lies at 1.
        self.reach_steps = max(float(np.abs(inputs.steps[inputs.lf.valid_views]).max()), 1.0)
        if inputs.restoration:
            self.reach_steps = inputs.restoration.shot.optics.pupil_steps * SIDE_VIEWS_AT
        self.offsets = torch.from_numpy(inputs.steps / self.reach_steps).to(self.hr.device)
        self.batch = max(GPU_BATCH_PIXELS // self.hr[0, 0].numel(), 1) if self.hr.is_cuda else 1

    @cached_property
    def geometry(self) -> Geometry:
        inputs, known = self.inputs, None
        if inputs.restoration:
            offsets = grid_offsets(3, 3).flatten(0, 1)
            views = inputs.restored_views(offsets.numpy() * self.reach_steps)
            known = inputs.restoration.disparity.to(self.hr.device) * self.reach_steps
        else:
            # The centre, then always the valid view farthest from those chosen.
            valid = self._offsets_of(self.places)
            chosen = [int(valid.norm(dim=1).argmin())]
            while len(chosen) < min(len(valid), MOST_STEREO_VIEWS + 1):
                chosen.append(int(torch.cdist(valid, valid[chosen]).amin(1).argmax()))
            offsets, views = valid[chosen], inputs.views([self.places[k] for k in chosen])
            views = _as_bright_as_the_first(views[:, :1])
        with self._precision():
            return self.network.geometry(views[None, :, 0], offsets[None].to(self.hr.device), self.hr, known)

    def all_views(self, progress: Progress = quiet) -> Iterator[Array]:
        """Row by row. Of many large views from a lenslet frame, a CPU renders only the key views."""
        lf = self.inputs.lf
        places = list(np.ndindex(lf.valid_views.shape))
        together = max(self.batch, VIEWS_READ_TOGETHER)
        groups = (self._each(places[first : first + together]) for first in range(0, len(places), together))
        many_large_views = len(self.places) >= FEWEST_FOR_KEYS and self.inputs.model.scale >= LEAST_SCALE_FOR_KEYS
        use_keys = lf.is_dense and many_large_views and not self.hr.is_cuda
        views = self._from_key_views(places) if use_keys else chain.from_iterable(groups)
        for _ in track(places, "warp", progress):
            yield next(views)

    def _from_key_views(self, places: Sequence[Place]) -> Iterator[Array]:
        key_of = key_places(self.inputs.lf.valid_views)
        uses_left = Counter(key_of[place] for place in places if place in key_of)
        pictures = self._each(list(uses_left))  # in the order in which they are first needed
        held: dict[Place, KeyView] = {}
        for place in places:
            key = key_of.get(place)
            if key is None:
                yield self._black()
                continue
            if key not in held:
                held[key] = KeyView(next(pictures), self._disparity_at(key))
            yield held[key].carried(u=place[1] - key[1], v=place[0] - key[0])
            uses_left[key] -= 1
            if not uses_left[key]:
                del held[key]

    @torch.inference_mode()
    def _disparity_at(self, place: Place) -> Array:
        """(sH, sW): of that view, in the result's pixels for each step."""
        scale = self.inputs.model.scale
        disparity = seen_from(self.geometry.disparity, self._offsets_of([place]))
        return spread(disparity * (scale / self.reach_steps), scale)[0, 0].numpy()

    def _black(self) -> Array:
        return np.zeros((*self.hr.shape[2:], self.hr.shape[1]), np.float32)

    def captured(self, row: int, column: int) -> Array:
        """(sH, sW, C). A view outside the pupil is black."""
        return self.several([(row, column)])[0]

    def several(self, places: Sequence[Place]) -> list[Array]:
        """The captured views at those rows and columns."""
        return list(self._each(places))

    @torch.inference_mode()
    def _each(self, places: Sequence[Place]) -> Iterator[Array]:
        inputs = self.inputs
        sides = [place for place in places if inputs.lf.valid_views[place] and not inputs.is_restored_centre(place)]
        rendered = self._side_views(sides)
        for place in places:
            if inputs.is_restored_centre(place):
                yield ycbcr_to_linear(self.hr[0])
            elif place in sides:
                yield next(rendered)
            else:
                yield self._black()

    def _side_views(self, places: Sequence[Place]) -> Iterator[Array]:
        views, offsets = self.inputs.views(places), self._offsets_of(places)
        for batch in zip(views.split(self.batch), offsets.split(self.batch), strict=True):
            yield from shrinking(partial(self._in_parts, *batch), self.batch, 1)

    def _in_parts(self, views: Tensor, offsets: Tensor, size: int) -> list[Array]:
        parts = zip(views.split(size), offsets.split(size), strict=True)
        return [view for part in parts for view in self._rendered(*part)]

    @torch.inference_mode()
    def at(self, u: float, v: float) -> Array:
        """The view that lies (u, v) grid steps from the centre, between the captured ones too."""
        steps = np.array([[u, v]]) * self.inputs.lf.view_step
        offset = self.offsets.new_tensor(steps / self.reach_steps)
        if self.inputs.restoration:
            return self._rendered(self.inputs.restored_views(steps), offset)[0]
        valid = self._offsets_of(self.places)
        distances, nearest = (valid - offset).norm(dim=1).topk(min(4, len(valid)), largest=False)
        flows = seen_from(self.geometry.disparity, offset) * (offset - valid[nearest])[..., None, None]
        moved = warp(self.inputs.views([self.places[k] for k in nearest]), flows, "bicubic")
        weights = (distances + 1e-4) ** -2
        return self._rendered(torch.tensordot(weights / weights.sum(), moved, 1)[None], offset)[0]

    def _precision(self) -> torch.autocast:
        return half_precision(self.hr.device, on_cpu=self.inputs.is_hurried)

    def _offsets_of(self, places: Sequence[Place]) -> Tensor:
        return torch.stack([self.offsets[place] for place in places])

    def _rendered(self, views: Tensor, offsets: Tensor) -> list[Array]:
        geometry = self.geometry
        with self._precision():
            result = self.network.render(geometry, views, offsets)
        return list(ycbcr_to_linear(result, self.inputs.ceiling))
