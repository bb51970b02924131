"""A printable checkerboard at true scale."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from lfrig.decode.errors import RigError
from lfrig.decode.support.files import atomic
from lfrig.rig.workspace.config import BoardSection

PAGES_MM = [(297, 210), (420, 297), (594, 420), (841, 594)]  # A4 to A1; the A4 layout also fits US Letter


def write_board(path: Path, board: BoardSection) -> None:
    """PDF, SVG or PNG, by the name. It has `columns` x `rows` squares."""
    side = board.square_mm
    half = np.array([board.columns, board.rows]) * side / 2
    page = next((page for page in PAGES_MM if (2 * half + 2 * side + (30, 60) <= page).all()), None)
    if page is None or path.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise RigError(f"{path}: name a .pdf, .svg or .png file, and keep [board] in rig.toml within an A1 sheet.")
    figure = Figure(figsize=(page[0] / 25.4, page[1] / 25.4))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-page[0] / 2, page[0] / 2), ylim=(page[1] / 2, -page[1] / 2))
    axes.set_axis_off()
    for column, row in np.ndindex(board.columns, board.rows):
        if (column + row) % 2 == 0:
            axes.add_patch(
                Rectangle((column * side - half[0], row * side - half[1]), side, side, color="black", linewidth=0)
            )

    # An F looks different under each of the eight mirrorings and turns. It stays clear of the white margin.
    axes.text(-half[0], -half[1] - side - 2, "F", fontsize=36, weight="bold")
    below = half[1] + side + 8
    axes.plot([-50, -50, -50, 50, 50, 50], below + np.array([-2, 2, 0, 0, -2, 2]), color="black", linewidth=0.6)
    caption = f"{board.columns} x {board.rows} squares of {side:g} mm. Print at 100%: this bar must measure 100 mm."
    axes.text(0, below + 8, caption, fontsize=9, horizontalalignment="center")
    with atomic(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=300)
