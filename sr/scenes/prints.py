"""Made-up printed matter and wood. Each function returns linear reflectance (h, w, 3)."""

import colorsys
import threading

import cv2
import numpy as np

from lfrig.decode.sensor.images import display_to_linear
from lfrig.decode.support.arrays import Array, srgb_to_linear

TEXELS_PER_MM = 10
PAPER = (240, 234, 220)
INK = (38, 36, 44)
TITLES = ["OPTICS", "Light", "ATLAS", "Lenses", "COLOUR", "Prisms", "RAYS", "Tides", "Orbit", "FERNS", "Tea", "Maps"]
PROSE = (
    "a lens gathers the rays that leave each point of a scene and bends them to meet again while an array "
    "of small lenses sorts them by direction so that one exposure holds many views with fine detail"
)
FONT = cv2.FontFace("sans")
_font_in_use = threading.Lock()  # OpenCV crashes if two threads use one font

Colour = tuple[int, ...]


def paint(rng: np.random.Generator) -> Colour:
    rgb = colorsys.hsv_to_rgb(rng.uniform(), rng.uniform(0.45, 0.8), rng.uniform(0.5, 0.88))
    return tuple(int(255 * channel) for channel in rgb)


def plain(colour: Colour) -> Array:
    return display_to_linear(np.full((2, 2, 3), colour, np.uint8))


def cover(rng: np.random.Generator, width_mm: float, height_mm: float, colour: Colour) -> Array:
    """A book cover or a label: a title, a picture and small print."""
    sheet = _sheet(width_mm, height_mm, colour)
    height, width = sheet.shape[:2]
    _centred_text(sheet, str(rng.choice(TITLES)), (width // 2, height // 8), min(width // 5, height // 6), PAPER)
    _ornament(rng, sheet[height // 4 : height * 5 // 8, width // 10 : -width // 10])
    panel = sheet[height * 11 // 16 : height * 15 // 16, width // 10 : -width // 10]
    panel[:] = PAPER
    _small_print(rng, panel, rng.uniform(1.8, 2.8))
    return display_to_linear(sheet)


def spine(rng: np.random.Generator, length_mm: float, thickness_mm: float, colour: Colour) -> Array:
    sheet = _sheet(length_mm, thickness_mm, colour)
    height, width = sheet.shape[:2]
    for x in (15, 24, width - 28, width - 19):
        sheet[:, x : x + 4] = (226, 196, 120)
    title = f"{rng.choice(TITLES)}  vol. {rng.integers(1, 30)}"
    _centred_text(sheet, title, (width // 2, height // 2), min(height // 2, width // 12), PAPER)
    return display_to_linear(sheet)


def page_edges(rng: np.random.Generator, thickness_mm: float) -> Array:
    leaves = rng.uniform(0.75, 1, (int(thickness_mm * 4), 1, 1)).astype(np.float32)
    return leaves * plain(PAPER)[:1]


def block_face(rng: np.random.Generator, side_mm: float, colour: Colour) -> Array:
    sheet = _sheet(side_mm, side_mm, (232, 208, 164))
    side = len(sheet)
    cv2.rectangle(sheet, (side // 12,) * 2, (side - side // 12,) * 2, colour, side // 16, cv2.LINE_AA)
    _centred_text(sheet, chr(rng.integers(65, 91)), (side // 2, side // 2), side * 5 // 8, colour)
    return display_to_linear(sheet)


def stripes(rng: np.random.Generator) -> Array:
    bands = np.array([paint(rng), PAPER, paint(rng), PAPER] * int(rng.integers(2, 5)), np.uint8)
    return display_to_linear(np.repeat(bands, 40, 0)[None].repeat(2, 0))


def poster(rng: np.random.Generator, width_mm: float, height_mm: float) -> Array:
    """A wall of pictures and columns of print."""
    sheet = _sheet(width_mm, height_mm, PAPER)
    side = int(rng.uniform(38, 52) * TEXELS_PER_MM)
    for top in range(0, sheet.shape[0] - 80, side):
        for left in range(0, sheet.shape[1] - 80, side):
            panel = sheet[top + 20 : top + side - 20, left + 20 : left + side - 20]
            if (top // side + left // side) % 2:
                _ornament(rng, panel)
            else:
                _small_print(rng, panel, rng.uniform(2.2, 3.8))
    return display_to_linear(sheet)


def wood(rng: np.random.Generator, width_mm: float, depth_mm: float) -> Array:
    size = (int(width_mm * 5), int(depth_mm * 5))

    def noise(columns: int, rows: int) -> Array:
        return np.asarray(
            cv2.resize(rng.standard_normal((rows, columns), np.float32), size, interpolation=cv2.INTER_CUBIC)
        )

    rings = np.sin(np.arange(size[1], dtype=np.float32)[:, None] / 7 + 4 * noise(5, 9))
    tone = 1 + 0.05 * rings + 0.035 * noise(40, size[1] // 2) + 0.03 * noise(4, 14)
    tint = np.array([0.72, 0.56, 0.38]) * rng.uniform(0.8, 1.1)
    return np.asarray(srgb_to_linear(tone[..., None] * tint.astype(np.float32)))


def _sheet(width_mm: float, height_mm: float, colour: Colour) -> Array:
    return np.full((int(height_mm * TEXELS_PER_MM), int(width_mm * TEXELS_PER_MM), 3), colour, np.uint8)


def _centred_text(sheet: Array, text: str, centre: tuple[int, int], size: int, colour: Colour) -> None:
    with _font_in_use:
        width = cv2.getTextSize(sheet.shape[1::-1], text, (0, 0), FONT, size, 700)[2]
        cv2.putText(sheet, text, (centre[0] - width // 2, centre[1] + size * 3 // 8), colour, FONT, size, 700)


def _small_print(rng: np.random.Generator, panel: Array, size_mm: float) -> None:
    size = int(size_mm * TEXELS_PER_MM)
    words = PROSE.split()
    drawn = panel.copy()
    for baseline in range(size + 4, len(panel), size * 5 // 4):
        line = " ".join(np.roll(words, rng.integers(len(words)))[:14])
        with _font_in_use:
            cv2.putText(drawn, line, (8, baseline), INK, FONT, size, 500)
    panel[:] = drawn


def _ornament(rng: np.random.Generator, panel: Array) -> None:
    """Rings, a sunburst or confetti."""
    height, width = panel.shape[:2]
    drawn = np.full(panel.shape, paint(rng), np.uint8)
    colour = paint(rng)
    style = rng.integers(3)
    centre = (rng.uniform(0.3, 0.7, 2) * (width, height)).astype(int)
    if style == 0:
        for n, radius in enumerate(range(max(width, height), 0, -int(rng.integers(12, 30)))):
            cv2.circle(drawn, centre, radius, PAPER if n % 2 else colour, -1, cv2.LINE_AA)
    elif style == 1:
        angles = np.linspace(0, 2 * np.pi, 2 * int(rng.integers(10, 24)), endpoint=False).reshape(-1, 2)
        for wedge in np.stack([np.cos(angles), np.sin(angles)], -1) * (width + height):
            cv2.fillConvexPoly(drawn, np.vstack([centre, centre + wedge]).astype(np.int32), PAPER, cv2.LINE_AA)
    else:
        for _ in range(60):
            spot = (rng.uniform(size=2) * (width, height)).astype(int)
            cv2.circle(drawn, spot, int(6 / rng.uniform(0.12, 1)), paint(rng), -1, cv2.LINE_AA)
    panel[:] = drawn


def confetti(rng: np.random.Generator, side_px: int = 384) -> Array:
    """Small sharp-edged flakes and hatching, as on cloth or wallpaper: finer than photographs, so that it aliases."""
    shades = rng.uniform(0, 1, (int(rng.integers(2, 7)), 3)) ** 1.5 * 255
    sheet = np.full((2 * side_px, 2 * side_px, 3), shades[0], np.uint8)
    reach = np.exp(rng.uniform(np.log(4), np.log(24)))
    slant = rng.uniform(0, 180)
    for _ in range(int(rng.uniform(0.05, 0.6) * sheet.size / 3 / reach**2)):
        place = rng.integers(2 * side_px, size=2)
        axes = reach * rng.exponential((1, 0.3)) + 1
        angle = slant if rng.uniform() < 0.4 else rng.uniform(0, 180)
        shade = shades[rng.integers(len(shades))] * rng.uniform(0.8, 1)
        cv2.ellipse(sheet, place.tolist(), axes.astype(int).tolist(), angle, 0, 360, shade.tolist(), -1)
    return np.asarray(cv2.resize(sheet, (side_px, side_px), interpolation=cv2.INTER_AREA) / np.float32(255))
