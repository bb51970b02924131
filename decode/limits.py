"""Limits that light modules need too."""

from math import prod

from lfrig.decode.errors import RigError

MAX_SCALE = 8  # diffraction leaves no detail beyond it
ORDER_STEPS = ("flip-rows", "flip-columns", "transpose")  # that put a grid of views in order
DATASET_FORMAT = 1  # of its manifest
MOST_VALUES = 2_000_000_000  # in a light field that is read whole: views x pixels x channels, or 8 GB


def require_room(shape: tuple[int, ...]) -> None:
    if prod(shape) > MOST_VALUES:
        raise RigError(
            f"holds {prod(shape) / 1e9:.1f} billion values, past the limit of {MOST_VALUES / 1e9:.0f} billion for a "
            "light field. Crop it, or keep fewer views."
        )
