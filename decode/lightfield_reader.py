"""Read parts of an open light-field or pair file."""

import json
import os
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import INVALID, LightField, centred, widest_stride
from lfrig.decode.limits import require_room
from lfrig.decode.provenance import Provenance
from lfrig.decode.support.arrays import Array

MOST_OPEN_FILES = 200  # macOS allows a process 256

Window = tuple[int, int, int]
"""A square of the view: top, left and side."""


class LightFieldReader:
    """What is the same for every part is worked out once, so that a patch costs little more than its bytes."""

    def __init__(self, file: h5py.File) -> None:
        self._array = cache(file.__getitem__)
        self.shape = file["lf"].shape
        if len(self.shape) != 5:
            raise RigError(f"its lf has shape {self.shape}, not (V, U, H, W, C). Make it with `rig decode`.")
        self.provenance = Provenance.from_description(json.loads(file.attrs.get("geometry", "{}")))
        self.view_step = int(file.attrs.get("view_step", 1))
        self.valid = file["valid_views"][()] > 0 if "valid_views" in file else np.ones(self.shape[:2], bool)
        self._has_flags = "lf_flags" in file
        self._per_count = np.float32(1 / file.attrs["white_level"])
        self._strides: dict[int, int] = {}
        self._has_unlit: dict[tuple[int, ...], bool] = {}

    def views(
        self,
        views: int | None = None,
        stride: int | None = None,
        window: Window | None = None,
        denoised: bool = False,
        with_flags: bool = True,
    ) -> LightField:
        """As `read_h5`. Flags are compressed view by view, so they are most of a patch's cost."""
        if not views:
            require_room(self.shape if window is None else ())
            return self._part((slice(None), slice(None)), window, with_flags)
        if stride is None:
            stride = self._usual_stride(views)
        chosen = centred(self.shape, views, stride)
        lf = self._part(chosen, window, with_flags)
        if denoised and lf.denoises(stride):
            places = product(*(range(axis.start, axis.stop, stride) for axis in chosen))
            for view, place in zip(lf.views.reshape(-1, *lf.centre.shape), places, strict=True):
                view[:] = self._denoised(place, window)
        return replace(lf, view_step=self.view_step * stride)

    def hr(self, scale: int, window: Window | None = None) -> Array:
        return self._linear(f"hr_x{scale}", _slices(window, scale))

    def hr_flags(self, scale: int, window: Window | None = None) -> Array:
        return np.asarray(self._array(f"hr_x{scale}_flags")[_slices(window, scale)])

    def _usual_stride(self, views: int) -> int:
        if views not in self._strides:
            self._strides[views] = widest_stride(self.valid, views) if self.provenance.lenslets else 1
        return self._strides[views]

    def _denoised(self, place: tuple[int, ...], window: Window | None) -> Array:
        block = tuple(slice(max(n - 1, 0), n + 2) for n in place)
        if place not in self._has_unlit:
            self._has_unlit[place] = self._has_flags and bool(np.any(self._array("lf_flags")[block] & INVALID))
        around = self._part(block, window, with_flags=self._has_unlit[place])
        return around.denoised(*(min(n, 1) for n in place))

    def _part(self, chosen: tuple[slice, ...], window: Window | None, with_flags: bool) -> LightField:
        where = (*chosen, *_slices(window, 1))
        flags = self._array("lf_flags")[where] if with_flags and self._has_flags else None
        return LightField(self._linear("lf", where), self.valid[chosen], flags, self.view_step, self.provenance)

    def _linear(self, name: str, part: tuple[slice, ...]) -> Array:
        return np.asarray(self._array(name)[part] * self._per_count)


class OpenFiles:
    """Keeps the files that were read last open. A data loader's worker, forked or spawned, opens its own."""

    def __init__(self) -> None:
        self._opened = lru_cache(MOST_OPEN_FILES)(lambda path, process: LightFieldReader(h5py.File(path, "r")))

    def __getitem__(self, path: Path) -> LightFieldReader:
        return self._opened(path, os.getpid())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


def _slices(window: Window | None, scale: int) -> tuple[slice, ...]:
    return tuple(slice(start * scale, (start + window[2]) * scale) for start in window[:2]) if window else ()
