"""Light fields and pairs in memory: linear float32, in which 1 is shown as white."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.microlens import ViewOptics
from lfrig.decode.provenance import Provenance
from lfrig.decode.support.arrays import Array

# The bits of a flags array.
INVALID = 1  # too little light reaches this sample to decode it; its value is 0
CLIPPED = 2  # the sensor was saturated in at least one colour
OUT_OF_GAMUT = 4  # a channel came out negative in sRGB, and was set to 0

DENOISING_STRIDE = 3  # from this stride on, the views that are kept share no neighbours


def centred(available: tuple[int, ...], views: int, stride: int) -> tuple[slice, slice]:
    """The slices that take views x views, `stride` apart, from the middle of a (V, U, ...) array."""
    span = (views - 1) * stride + 1
    if views < 1 or stride < 1 or span > min(available[:2]):
        raise RigError(
            f"{views}x{views} views {stride} apart do not fit in {available[0]}x{available[1]}. "
            "Ask for fewer views or a smaller stride."
        )
    top, left = ((count - span) // 2 for count in available[:2])
    return slice(top, top + span, stride), slice(left, left + span, stride)


def widest_stride(valid_views: Array, views: int) -> int:
    """The largest stride at which views x views stay clear of the pupil's dim edge.

    Parallax between a lenslet camera's neighbouring views is tiny, so a few views should span the pupil.
    """
    clear = sliding_window_view(np.pad(valid_views, 1, "edge"), (3, 3)).min((2, 3))
    strides = range((min(valid_views.shape) - 1) // max(views - 1, 1), 1, -1)
    return next((k for k in strides if clear[centred(clear.shape, views, k)].all()), 1)


def mean_of_valid[Pixels](views: Pixels, flags: Pixels | None) -> Pixels:
    """(N, H, W, C) -> (H, W, C), leaving out the samples that flags (N, H, W) mark as invalid, and which are 0."""
    given: Any = views
    mean = given.sum(0)
    mean /= len(given) if flags is None else (cast(Any, flags) & INVALID == 0).sum(0).clip(1)[..., None]
    return cast(Pixels, mean)


@dataclass(frozen=True)
class LightField:
    views: Array
    """(V, U, H, W, C). As U grows the viewpoint moves right; as V grows it moves down."""
    valid_views: Array
    """(V, U) bool: the views that lie inside the pupil, and are not mostly ghosts."""
    flags: Array | None = None
    """(V, U, H, W) uint8 of INVALID, CLIPPED and OUT_OF_GAMUT, where known."""
    view_step: int = 1
    """Steps of the source between neighbouring views. A decoded step is one sensor pixel."""
    provenance: Provenance = field(default_factory=Provenance)

    @classmethod
    def all_valid(cls, views: Array) -> LightField:
        return cls(np.ascontiguousarray(views, np.float32), np.ones(views.shape[:2], bool))

    @property
    def centre(self) -> Array:
        return np.asarray(self.views[self.views.shape[0] // 2, self.views.shape[1] // 2])

    @property
    def usable(self) -> Array:
        """(H, W) bool: where the central view is neither clipped nor unlit."""
        assert self.flags is not None
        return np.asarray(self.flags[len(self.flags) // 2, len(self.flags) // 2] & (CLIPPED | INVALID) == 0)

    @property
    def is_dense(self) -> bool:
        """Whether neighbouring views are neighbouring pixels of a lenslet frame."""
        return self.provenance.lenslets is not None and self.view_step == 1 and not self.provenance.enlargement

    @property
    def optics(self) -> ViewOptics | None:
        """What each view really sees, if they are a calibrated lenslet camera's own."""
        lenslets = self.provenance.lenslets
        return lenslets.optics if lenslets and not self.provenance.enlargement else None

    @property
    def camera_model(self) -> dict[str, float] | None:
        """For one step of this light field's grid, if it was calibrated with boards."""
        model = self.provenance.cameras.intrinsics if self.provenance.cameras else None
        return model | {"baseline_mm": model["baseline_mm"] * self.view_step} if model else None

    def denoises(self, stride: int | None = None) -> bool:
        """Whether views are averaged with their neighbours, when those that are kept lie `stride` apart.

        On a lenslet rig neighbours differ by a few hundredths of a pixel, and by their noise.
        """
        return self.is_dense and (stride is None or stride >= DENOISING_STRIDE)

    def thinned(self, views: int, stride: int) -> LightField:
        """`select`, with the views that it skips used to lower the noise of those that it keeps."""
        kept = self.select(views, stride)
        if not self.denoises(stride):
            return kept
        rows, columns = (range(part.start, part.stop, stride) for part in centred(self.views.shape, views, stride))
        return replace(kept, views=np.array([[self.denoised(row, column) for column in columns] for row in rows]))

    def select(self, views: int, stride: int = 1) -> LightField:
        chosen = centred(self.views.shape, views, stride)
        return replace(
            self,
            views=self.views[chosen],
            valid_views=self.valid_views[chosen],
            flags=None if self.flags is None else self.flags[chosen],
            view_step=self.view_step * stride,
        )

    def denoised(self, row: int, column: int) -> Array:
        """(H, W, C): a view, averaged with its valid neighbours if they are a lenslet frame's."""
        if not self.denoises():
            return np.asarray(self.views[row, column])
        return self._mean(self.neighbours(row, column))

    def neighbours(self, row: int, column: int) -> tuple[list[int], list[int]]:
        """The rows and the columns of a view and of the valid ones round it.

        They are taken in opposite pairs, so that their mean has its viewpoint.
        """
        valid = np.pad(self.valid_views, 1)[row : row + 3, column : column + 3]
        rows, columns = np.nonzero((valid & valid[::-1, ::-1]) | (np.arange(9) == 4).reshape(3, 3))
        return (rows + row - 1).tolist(), (columns + column - 1).tolist()

    def mean_within(self, diameter_steps: float) -> Array:
        """(H, W, C): what a camera sees through a centred stop that many view steps wide."""
        distance = np.linalg.norm(view_steps(len(self.views), self.view_step), axis=-1)
        return self._mean(np.nonzero(self.valid_views & (distance <= diameter_steps / 2)))

    def stream(self) -> ViewStream:
        views = (self.views[place] for place in np.ndindex(self.valid_views.shape))
        return ViewStream(self, self.views.shape, float(self.views.max()), views)

    def _mean(self, places: tuple[Any, ...]) -> Array:
        return np.asarray(mean_of_valid(self.views[places], None if self.flags is None else self.flags[places]))


@dataclass(frozen=True)
class ViewStream:
    """A light field whose views are made one at a time, row by row, so that it need not fit in memory."""

    about: LightField
    """All but the pixels."""
    shape: tuple[int, ...]
    peak: float
    """No value is expected above this."""
    views: Iterator[Array]

    def stream(self) -> ViewStream:
        return self

    def gathered(self) -> LightField:
        views = np.fromiter(self.views, (np.float32, self.shape[2:]), self.shape[0] * self.shape[1])
        return replace(self.about, views=views.reshape(self.shape))


@dataclass(frozen=True)
class HrImage:
    """The hr arm's picture over exactly the area of a view."""

    pixels: Array
    """(sH, sW, C)."""
    flags: Array
    """(sH, sW) uint8 of CLIPPED and OUT_OF_GAMUT, and INVALID where the enlarged views stand in for it."""


@dataclass(frozen=True)
class Pair:
    """A light field with its HR image at each scale, all on one brightness scale."""

    lf: LightField
    hr: dict[int, HrImage]
    hr_defocus_px: Array
    """(H, W): the width of the HR image's defocus blur in view pixels; NaN where nothing shows it."""
