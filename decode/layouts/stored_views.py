"""What every reader of other people's files ends with: views as stored become a light field."""

import numpy as np

from lfrig.decode.layouts.arrangement import Arrangement
from lfrig.decode.lightfield import INVALID, LightField
from lfrig.decode.support.arrays import Array

EMPTY = 0.1  # of the brightest view; cameras' gains differ by less
OUTSIDE_PUPIL = 0.4  # likewise, for a lenslet camera whose views are not evened out


def lit_views(views: Array, dimmest: float = EMPTY) -> Array:
    """(V, U) bool."""
    brightness = views[:, :, ::3, ::3].mean((2, 3, 4))
    return np.asarray(brightness >= dimmest * brightness.max())


def in_order(
    subject: object, views: Array, valid: Array, arrangement: Arrangement, empty: Array | None = None
) -> LightField:
    """From linear views (V, U, H, W, C) as they were stored. `empty` (V, U, H, W) marks samples that hold nothing."""
    places = arrangement.places(subject, views.shape, lambda row, column: views[row, column])
    chosen = tuple(np.moveaxis(places, -1, 0))
    flags = None
    if empty is not None and empty[valid].any():
        views = np.where(empty[..., None], np.float32(0), views)
        flags = (empty[chosen] * INVALID).astype(np.uint8)
    return LightField(np.ascontiguousarray(views[chosen], np.float32), valid[chosen], flags)
