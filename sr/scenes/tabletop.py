"""Table-top scenes: books, cans, blocks, balls and pencils in front of a poster."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from lfrig.decode.support.arrays import Array
from lfrig.sr.scenes import prints
from lfrig.sr.scenes.shapes import Form, Scene, Shape, card, turn

TABLE_MM = (260.0, 330.0)
LOOK_DOWN_DEG = 20.0


def tabletop(seed: int, focus_mm: float = 800.0, zooms: Sequence[float] = (1, 1, 1, 1)) -> Scene:
    """A scene that fills a 16 x 11 cm field, from about 8 cm before the focal plane to 9 cm behind it.

    `zooms` enlarge its front, middle and back rows and its backdrop about the pupil. The central view stays the
    same, and each part lies that many times as far away.
    """
    rng = np.random.default_rng(seed)
    # Things are laid out on a table whose top is y = 0, in three rows from back to front.
    things: list[Shape] = []
    zoom_of: list[float] = []
    front, middle, back, backdrop = zooms
    for z, count, makers, zoom in [
        (52, 3, [_standing_book, _standing_book, _can], back),
        (-8, 3, [_book_pile, _can, _block_tower], middle),
        (-62, 4, [_block, _block, _ball, _pencil], front),
    ]:
        for x, which in zip(np.linspace(-1, 1, count) * 54, rng.permutation(count), strict=True):
            place = np.array([x + rng.uniform(-7, 7), 0, z + rng.uniform(-6, 6)])
            yaw = turn(y_deg=rng.uniform(-30, 30))
            things += [_moved(shape, yaw, place) for shape in makers[which](rng)]
        zoom_of += [zoom] * (len(things) - len(zoom_of))

    lamp = np.array([rng.choice([-1, 1]) * rng.uniform(0.3, 0.6), -0.75, -0.6])
    lamp /= np.linalg.norm(lamp)
    top = prints.wood(rng, *TABLE_MM) * _shadows(things, lamp)[..., None]
    table = Shape(
        Form.BOX, np.array([0, 5, 0]), np.array([TABLE_MM[0], 10, TABLE_MM[1]]), turn(), (top[:1], top, top[:1])
    )
    wall = card(prints.poster(rng, 240, 120), (240, 120), np.array([0, -60, 90]), turn())

    tilt = turn(x_deg=LOOK_DOWN_DEG)
    shapes = [_moved(shape, tilt, np.array([0, 24, focus_mm + 8])) for shape in [*things, table, wall]]
    shapes = [_zoomed(shape, zoom) for shape, zoom in zip(shapes, [*zoom_of, backdrop, backdrop], strict=True)]
    x, y, z = tilt @ lamp * 0.6
    return Scene(tuple(shapes), lamp=(x, y, z))


def _moved(shape: Shape, rotation: Array, shift_mm: Array) -> Shape:
    return replace(
        shape, centre_mm=rotation @ shape.centre_mm + shift_mm, world_from_shape=rotation @ shape.world_from_shape
    )


def _zoomed(shape: Shape, zoom: float) -> Shape:
    return replace(shape, centre_mm=shape.centre_mm * zoom, size_mm=shape.size_mm * zoom)


def _standing(
    form: Form, size_mm: tuple[float, ...], textures: tuple[Array, Array, Array], base_mm: float = 0, yaw_deg: float = 0
) -> Shape:
    return Shape(form, np.array([0, -base_mm - size_mm[1] / 2, 0]), np.array(size_mm), turn(y_deg=yaw_deg), textures)


def _standing_book(rng: np.random.Generator) -> list[Shape]:
    width, height, thickness = rng.uniform((38, 52, 9), (48, 72, 16))
    colour = prints.paint(rng)
    side = np.rot90(prints.spine(rng, height, thickness, colour), -1)
    textures = (side, prints.page_edges(rng, thickness), prints.cover(rng, width, height, colour))
    return [_standing(Form.BOX, (width, height, thickness), textures)]


def _book_pile(rng: np.random.Generator) -> list[Shape]:
    books = []
    base = 0.0
    for _ in range(rng.integers(2, 4)):
        length, thickness, depth = rng.uniform((44, 7, 28), (54, 11, 34))
        colour = prints.paint(rng)
        top = np.rot90(prints.cover(rng, depth, length, colour))
        textures = (prints.page_edges(rng, thickness), top, prints.spine(rng, length, thickness, colour))
        books.append(_standing(Form.BOX, (length, thickness, depth), textures, base, rng.uniform(-12, 12)))
        base += thickness
    return books


def _can(rng: np.random.Generator) -> list[Shape]:
    width, height = rng.uniform((24, 32), (32, 46))
    label = np.tile(prints.cover(rng, width * np.pi / 3, height, prints.paint(rng)), (1, 3, 1))
    lid = prints.plain((196, 198, 204))
    return [_standing(Form.CAN, (width, height, width), (lid, lid, label))]


def _block(rng: np.random.Generator, base_mm: float = 0) -> list[Shape]:
    a, b, c = (prints.block_face(rng, 16, prints.paint(rng)) for _ in range(3))
    return [_standing(Form.BOX, (16, 16, 16), (a, b, c), base_mm, rng.uniform(-25, 25))]


def _block_tower(rng: np.random.Generator) -> list[Shape]:
    return [block for level in range(rng.integers(2, 4)) for block in _block(rng, 16 * level)]


def _ball(rng: np.random.Generator) -> list[Shape]:
    skin = prints.stripes(rng)
    ball = _standing(Form.BALL, (rng.uniform(16, 24),) * 3, (skin, skin, skin))
    return [replace(ball, world_from_shape=turn(*rng.uniform(-60, 60, 3)))]


def _pencil(rng: np.random.Generator) -> list[Shape]:
    barrel = np.rot90(prints.spine(rng, 44, 15, prints.paint(rng)))
    end = prints.plain((228, 196, 150))
    return [Shape(Form.CAN, np.array([0, -2.5, -8]), np.array([5, 44, 5]), turn(z_deg=90), (end, end, barrel))]


def _shadows(things: list[Shape], lamp: Array) -> Array:
    """The share of light that reaches each texel of the table: a soft cast shadow and a contact shadow."""
    size = (np.array(TABLE_MM) * 5).astype(int)
    light = np.ones(size[::-1], np.float32)
    for direction, depth, softness_px in [(lamp, 0.45, 8), (np.array([0, -1, 0]), 0.5, 10)]:
        shadow = np.zeros_like(light)
        for thing in things:
            shrink = 1 if thing.form == Form.BOX else 0.75  # round things do not fill their boxes
            corners = thing.centre_mm + (thing.corners() - thing.centre_mm) * shrink
            ground = corners - direction * corners[:, 1:2] / direction[1]
            outline = cv2.convexHull((ground[:, ::2] * (5, -5) + size / 2).astype(np.int32))
            cv2.fillConvexPoly(shadow, outline, depth)
        light *= 1 - cv2.GaussianBlur(shadow, (0, 0), softness_px)
    return light
