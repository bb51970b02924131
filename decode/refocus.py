"""Refocus a light field by shifting and adding its views."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lfrig.decode.arrays import Array
from lfrig.decode.depth import shifted
from lfrig.decode.lightfield import INVALID, LightField


def refocus(lf: LightField, disparity: float, aperture: float = 1.0) -> Array:
    """(H, W, C), sharp at that disparity (per step of the grid), through that share of the pupil's width."""
    places = np.argwhere(lf.valid_views)
    steps = (places - (np.array(lf.valid_views.shape) - 1) / 2)[:, ::-1]
    distance = np.linalg.norm(steps, axis=1)
    inside = np.flatnonzero(distance <= max(aperture * distance.max(), distance.min()))

    def summed(chosen: Array) -> Array:
        """The views' sum, with the count of valid samples as a last channel."""
        total = np.zeros((*lf.centre.shape[:2], lf.centre.shape[2] + 1), np.float32)
        for k in chosen:
            place = tuple(places[k])
            lit = np.ones(total.shape[:2], bool) if lf.flags is None else lf.flags[place] & INVALID == 0
            total += shifted(np.dstack([lf.views[place], lit]), -disparity * steps[k])
        return total

    with ThreadPoolExecutor() as pool:
        total = np.sum(list(pool.map(summed, np.array_split(inside, 4))), 0)
    return np.asarray(np.maximum(total[..., :-1], 0) / np.maximum(total[..., -1:], 0.5))
