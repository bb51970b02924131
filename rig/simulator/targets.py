"""What stands in front of the simulated rig for each kind of shot."""

import numpy as np

from lfrig.calibration.colour.reference import COLUMNS, ROWS, SPYDERCHECKR_LAB, lab_to_linear
from lfrig.rig.simulator.model import FOCUS_MM
from lfrig.sr.scenes.prints import poster
from lfrig.sr.scenes.shapes import Scene, card, turn
from lfrig.sr.scenes.tabletop import tabletop

SQUARES = (8, 5)
SQUARE_MM = 12.0
NEAREST_MM, FARTHEST_MM = 500.0, 100_000.0


def staged(kind: str, seed: int, boldness: float = 1.0) -> Scene:
    """The subject of a shot of that kind; `seed` varies the pose or the scene, and `boldness` how far a board goes."""
    rng = np.random.default_rng([seed, 2])
    if kind == "board":
        # Successive seeds walk round the field and through the depth, as a careful operator would.
        angle = seed * 2.4
        depth = np.sin(seed * 1.7)
        offset = np.clip(1.5 * np.array([np.cos(angle), np.sin(angle)]), -1, 1) * (19, 11) * (1 + 0.35 * depth)
        return board((*offset * boldness, FOCUS_MM + 15 + 85 * depth), rng.uniform(-1, 1, 3) * (28, 28, 6))
    if kind == "chart":
        return chart(rng.uniform(-1, 1, 3) * (6, 6, 3))
    if kind == "page":  # tilted through the focus, to align on
        return Scene((card(poster(rng, 300, 200), (300, 200), np.array([0, 0, FOCUS_MM]), turn(10, 48, 3)),))
    if kind == "scene":
        return tabletop(seed, FOCUS_MM, _zooms(seed, rng))
    return Scene((), background={"white": 0.9, "dark": 0.0}[kind])


def _zooms(seed: int, rng: np.random.Generator) -> list[float]:
    """Of four scenes, two stand at the focus, one has its rows far apart, and one stands at another distance."""
    # Disparity goes with the inverse of the distance, so that is what is drawn evenly.
    distances_mm = 1 / rng.uniform(1 / FARTHEST_MM, 1 / NEAREST_MM, 4)
    layouts = [[FOCUS_MM] * 4, [FOCUS_MM] * 4, sorted(distances_mm), [distances_mm[0]] * 4]
    return [distance_mm / FOCUS_MM for distance_mm in layouts[seed % len(layouts)]]


def board(
    centre_mm: tuple[float, ...], turn_deg: tuple[float, ...] | np.ndarray, squares: tuple[int, int] = SQUARES
) -> Scene:
    """A checkerboard with a white margin of one square."""
    cells = np.pad(np.indices(squares[::-1]).sum(0) % 2, 1, constant_values=1)
    picture = np.where(cells, np.float32(0.82), np.float32(0.04)).repeat(192, 0).repeat(192, 1)
    size_mm = (cells.shape[1] * SQUARE_MM, cells.shape[0] * SQUARE_MM)
    return Scene((card(np.dstack([picture] * 3), size_mm, np.array(centre_mm), turn(*turn_deg)),), background=0.25)


def chart(turn_deg: tuple[float, ...] | np.ndarray, distance_mm: float = 1350.0) -> Scene:
    """The SpyderCheckr 24 on its side. It is larger than the field, so it stands far back, out of focus."""
    cell, gap = 64, 6  # half millimetres
    picture = np.full((ROWS * cell + 4 * gap, COLUMNS * cell + 4 * gap, 3), 0.012, np.float32)
    for (column, row), colour in zip(np.ndindex(COLUMNS, ROWS), lab_to_linear(SPYDERCHECKR_LAB), strict=True):
        top, left = row * cell + 3 * gap, column * cell + 3 * gap
        picture[top : top + cell - 2 * gap, left : left + cell - 2 * gap] = colour
    size_mm = (picture.shape[1] / 2, picture.shape[0] / 2)
    return Scene((card(picture, size_mm, np.array([0, 0, distance_mm]), turn(*turn_deg) @ turn(z_deg=-90)),), 0.15)
