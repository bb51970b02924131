"""What a scene is made of. Millimetres; x is right, y is down, and z is away from the pupil."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.spatial.transform import Rotation

from lfrig.decode.support.arrays import Array


class Form(IntEnum):
    BOX = 0
    BALL = 1
    CAN = 2  # its axis is y


@dataclass(frozen=True)
class Shape:
    form: Form
    centre_mm: Array
    size_mm: Array
    world_from_shape: Array
    """(3, 3) rotation."""
    textures: tuple[Array, Array, Array]
    """(h, w, 3) linear reflectance of the faces across x, y and z. A ball or a can is wrapped in the last."""

    def corners(self) -> Array:
        """(8, 3) of the bounding box."""
        unit = np.array(list(np.ndindex(2, 2, 2))) - 0.5
        return np.asarray(unit * self.size_mm @ self.world_from_shape.T + self.centre_mm)


@dataclass(frozen=True)
class Scene:
    shapes: tuple[Shape, ...]
    background: float = 0.02
    lamp: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Points at the lamp. Its length is the share of light that comes from there; the rest is even."""


def turn(x_deg: float = 0, y_deg: float = 0, z_deg: float = 0) -> Array:
    return np.asarray(Rotation.from_euler("xyz", [x_deg, y_deg, z_deg], degrees=True).as_matrix())


def card(picture: Array, size_mm: tuple[float, float], centre_mm: Array, rotation: Array) -> Shape:
    """A flat picture that faces the pupil when it is not turned."""
    edge = picture[:1, :1]
    return Shape(Form.BOX, centre_mm, np.array([*size_mm, 0.01]), rotation, (edge, edge, picture))
