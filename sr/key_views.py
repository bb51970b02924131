"""All of a lenslet frame's views, from the few that differ.

Diffraction blurs each view over about five of its neighbours, so 19x19 views hold only about 7x7 views' worth of
detail. One key view is rendered for each cell of 3x3, and is carried along its disparity to the others in that cell.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array

CELL_VIEWS = 3

Place = tuple[int, ...]
"""A view's row and column."""


def key_places(valid_views: Array) -> dict[Place, Place]:
    """For each valid view, the one that it is carried from. The middle view is its own cell's key."""
    places = np.argwhere(valid_views)
    middle = np.array(valid_views.shape) // 2
    cells = np.round((places - middle) / CELL_VIEWS)
    keys: dict[Place, Place] = {}
    for cell in np.unique(cells, axis=0):
        members = places[(cells == cell).all(1)]
        # Where the pupil's edge cuts a cell, several views may be next to all the others. The innermost is the best.
        farthest_other = np.abs(members[:, None] - members).max((1, 2))
        radius = np.linalg.norm(members - middle, axis=1)
        key = members[np.lexsort((radius, farthest_other))[0]]
        keys |= {tuple(member): tuple(key.tolist()) for member in members.tolist()}
    return keys


@dataclass(frozen=True)
class KeyView:
    picture: Array
    """(H, W, C) linear."""
    disparity: Array
    """(H, W) in its own pixels for each view step."""

    def carried(self, u: float, v: float) -> Array:
        """What is seen (u, v) steps away. That must be too little to uncover more than a pixel or two."""
        if u == v == 0:
            return self.picture
        x, y = (cv2.scaleAdd(self.disparity, step, still) for step, still in zip((u, v), self._still, strict=True))
        # At x4 a view's finest detail is mostly noise. OpenCV's cubic would amplify it, and score lower.
        moved = cv2.remap(self.picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(moved).reshape(self.picture.shape)

    @property
    def _still(self) -> Array:
        return _pixel_places(*self.disparity.shape)


@lru_cache(1)
def _pixel_places(height: int, width: int) -> Array:
    """(2, H, W): x and y."""
    return np.indices((height, width), np.float32)[::-1].copy()
