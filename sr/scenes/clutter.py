"""Random heaps of textured shapes: small scenes with every kind of edge and slope, for training."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from lfrig.decode.errors import RigError
from lfrig.decode.sensor.images import IMAGE_SUFFIXES, display_to_linear, read_image
from lfrig.decode.support.arrays import Array
from lfrig.sr.scenes import prints
from lfrig.sr.scenes.render import Lens
from lfrig.sr.scenes.shapes import Form, Scene, Shape, card, turn

FOCUS_MM, DEPTH_MM = 1000.0, 220.0
PATTERNED = 0.15  # the share of surfaces like cloth, grilles and wallpaper, which alias most
PERIODS_PX = (0.9, 10.0)  # of a view
GRILLE_PERIODS_PX = (5.0, 20.0)


def texture_bank(folder: Path | None) -> list[Array]:
    """The photographs under `folder`, and half as many made-up prints."""
    paths = (
        sorted(p for p in folder.rglob("*") if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != ".")
        if folder
        else []
    )
    if folder and not paths:
        raise RigError(f"{folder}: holds no pictures. Name a folder of photographs for --textures.")
    rng = np.random.default_rng(0)
    kinds = [lambda: prints.confetti(rng), lambda: prints.poster(rng, 90, 90)] * 2 + [
        lambda: prints.wood(rng, 120, 120)
    ]
    made = [kinds[n % len(kinds)]() for n in range(max(len(paths) // 2, 12))]
    return [display_to_linear(read_image(path)) * np.ones(3, np.float32) for path in paths] + made


def clutter(
    rng: np.random.Generator, bank: Sequence[Array], side_px: int, scale: int, parallax_px: float
) -> tuple[Scene, Lens]:
    """A scene for views `side_px` wide, with detail for x`scale`, and disparity up to about `parallax_px`."""
    lens = Lens(side_px, side_px, 1.0, FOCUS_MM, parallax_px * FOCUS_MM / DEPTH_MM * 0.8)

    def texture(width_mm: float, height_mm: float) -> Array:
        picture = np.rot90(bank[int(rng.integers(len(bank)))], int(rng.integers(4)))
        density = scale * np.exp(rng.uniform(-0.2, 1.3))
        width, height = np.clip(np.array([width_mm, height_mm]) * density, 2, picture.shape[1::-1]).astype(int)
        x, y = rng.integers(picture.shape[1] - width + 1), rng.integers(picture.shape[0] - height + 1)
        piece = picture[y : y + height, x : x + width]
        if rng.uniform() < PATTERNED:
            piece = _repeating(rng, piece, density)
        contrast = min(rng.uniform(0.1, 1.8), 1)
        gain = np.float32(contrast * rng.uniform(0.6, 1.2))
        haze = np.float32((1 - contrast) * rng.uniform() ** 2)
        return np.asarray(piece * gain + haze)

    spread = DEPTH_MM * rng.uniform() ** 1.2
    far = FOCUS_MM + spread / 2 + rng.uniform(-0.6, 0.6) * DEPTH_MM
    wall_mm = side_px * 2.4 + 20
    tilt = turn(*rng.uniform(-50, 50, 2)) @ turn(z_deg=rng.uniform(0, 360) * (rng.uniform() < 0.6))
    shapes = [card(texture(wall_mm, wall_mm), (wall_mm, wall_mm), np.array([0, 0, far]), tilt)]
    for _ in range(rng.poisson(rng.uniform(0.3, 6) * (side_px / 32) ** 2)):
        size = np.exp(rng.uniform(np.log(5), np.log(50), 3))
        if rng.uniform() < 0.25:  # wires and twigs
            size = np.array([rng.uniform(0.4, 2.5), rng.uniform(20, 90), 1.0])
        centre = np.array([*rng.uniform(-0.65, 0.65, 2) * side_px, far - rng.uniform() * spread - 5])
        rotation = (
            Rotation.random(None, rng).as_matrix()
            if rng.uniform() < 0.6
            else turn(*rng.uniform(-1, 1, 3) * (30, 40, 4))
        )
        x, y, z = size
        faces = (texture(z, y), texture(x, z), texture(x * 1.5, y))
        shapes.append(Shape(Form(rng.choice(3, p=[0.5, 0.25, 0.25])), centre, size, rotation, faces))
    lamp = rng.normal((0, 0, -1), 0.7)
    x, y, z = lamp / np.linalg.norm(lamp) * rng.uniform(0, 0.75)
    return Scene(tuple(shapes), lamp=(x, y, z)), lens


def grille(rng: np.random.Generator, texture: Array, side_px: int, depth_mm: float) -> list[Shape]:
    """Crossed bars. Together they are a near surface with small holes, which show what lies behind."""
    period_px = np.exp(rng.uniform(*np.log(GRILLE_PERIODS_PX)))
    length_px = side_px * rng.uniform(0.6, 1.5)
    middle = np.array([*rng.uniform(-0.3, 0.3, 2) * side_px, depth_mm])
    first_deg = rng.uniform(0, 180)
    bars = []
    for angle_deg in (first_deg, first_deg + rng.uniform(50, 90)):
        rotation = turn(z_deg=angle_deg)
        middle[2] -= 0.1  # where bars crossed at one depth, rounding would choose between them
        for place_px in np.arange(-length_px / 2, length_px / 2, period_px):
            width_px = period_px * rng.uniform(0.3, 0.9)
            columns = max(int(texture.shape[1] * width_px / length_px), 2)
            first = rng.integers(max(texture.shape[1] - columns, 1))
            strip = texture[:, first : first + columns]
            bars.append(card(strip, (width_px, length_px), middle + rotation[:, 0] * place_px, rotation))
    return bars


def _repeating(rng: np.random.Generator, picture: Array, texels_per_px: float) -> Array:
    """The same size, covered in small copies of its own corner."""
    height, width = picture.shape[:2]
    shortest, longest = np.log(PERIODS_PX)
    periods_px = np.exp(rng.uniform(shortest, longest, 2))
    across, down = np.maximum(periods_px * texels_per_px, 2).astype(int).tolist()
    motif = cv2.resize(picture[: 4 * down, : 4 * across], (across, down), interpolation=cv2.INTER_AREA)
    return np.tile(motif, (height // down + 1, width // across + 1, 1))[:height, :width]
