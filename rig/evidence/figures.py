"""The figures of one scene, after the hybrid-rig paper's. Each has a panel for every method."""

import math
from collections.abc import Callable

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from lfrig.decode.support.arrays import Array, linear_to_display
from lfrig.sr.evaluation.comparison import Comparison

PANEL_INCHES = 2.2
TITLE_INCHES = 0.55
COLOUR_BAR_INCHES = 0.9
MOST_COLUMNS = 6
EPI_HEIGHT = 0.22  # of a crop's
MOST_LABELLED_VIEWS = 5
SHOWN_SHARE = 0.99  # of a map's values lie within its colour scale
MARK = "#ff3b30"
TRUTH = "truth"


def crops(comparison: Comparison, dataset: str, scene: str) -> Figure:
    exhibit = comparison.exhibits[dataset, scene]
    top, left, side = exhibit.crop
    looks = [(_scored_title(comparison, name, dataset, scene), look) for name, look in exhibit.methods.items()]
    figure, (whole, *panels) = _panels(len(looks) + 2, 1 + EPI_HEIGHT)
    figure.set_layout_engine("constrained")  # the crops may be taller than the whole view

    _show(whole, scene, linear_to_display(exhibit.truth.view))
    whole.add_patch(Rectangle((left - 0.5, top - 0.5), side, side, fill=False, edgecolor=MARK))
    whole.hlines(top + side // 2, left - 0.5, left + side - 0.5, MARK, linewidth=0.6)
    for axes, (title, look) in zip(panels, [*looks, (TRUTH, exhibit.truth)], strict=True):
        crop = linear_to_display(look.view[top : top + side, left : left + side])
        rows_per_view = math.ceil(EPI_HEIGHT * side / len(look.epi))
        epi = linear_to_display(look.epi.repeat(rows_per_view, 0))
        gap = np.full((1, side, 3), 255, np.uint8)
        _show(axes, title, np.vstack([crop, gap, epi]))
    return figure


def view_scores(comparison: Comparison, dataset: str, scene: str) -> Figure:
    maps = {}
    for name in comparison.methods:
        psnr = comparison.scores[name, dataset, scene].views["psnr_db"].clone()
        counted = comparison.scored(psnr)
        title = f"{name}\nmean {counted.mean():.2f} dB, variance {counted.var(correction=0):.3f}"
        if not comparison.scores_centre:
            psnr[len(psnr) // 2, len(psnr) // 2] = torch.nan
        maps[title] = psnr.numpy()
    values = np.array(list(maps.values()))
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    figure, panels = _maps(maps, "viridis", low, high, "PSNR, dB")
    for axes, grid in zip(panels, maps.values(), strict=True):
        for (row, column), value in np.ndenumerate(grid):
            if len(grid) <= MOST_LABELLED_VIEWS and np.isfinite(value):
                ink = "black" if value > (low + high) / 2 else "white"
                axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, fontsize=7)
    return figure


def errors(comparison: Comparison, dataset: str, scene: str) -> Figure:
    looks = comparison.exhibits[dataset, scene].methods
    maps = {_scored_title(comparison, name, dataset, scene): look.error for name, look in looks.items()}
    high = float(np.quantile(np.array(list(maps.values())), SHOWN_SHARE))
    return _maps(maps, "inferno", 0, high, "error of luma")[0]


def disparities(comparison: Comparison, dataset: str, scene: str) -> Figure:
    exhibit = comparison.exhibits[dataset, scene]
    truth = exhibit.truth.disparity
    maps = {
        f"{name}\n{np.abs(look.disparity - truth).mean():.3f} px off on average": look.disparity
        for name, look in exhibit.methods.items()
    }
    low, high = np.quantile(truth, [1 - SHOWN_SHARE, SHOWN_SHARE])
    return _maps(maps | {"from the true views": truth}, "viridis", low, high, "disparity, px per view")[0]


DRAWINGS: dict[str, tuple[Callable[[Comparison, str, str], Figure], str]] = {
    "crops": (
        crops,
        "A side view where reduction loses most, above the EPI along the red line. PSNR and SSIM are the scene's.",
    ),
    "views": (view_scores, "The PSNR of each view that is scored."),
    "errors": (errors, "The error in the same side view, on one scale."),
    "disparity": (disparities, "Disparity as one estimator finds it in each method's views, on one scale."),
}


def _scored_title(comparison: Comparison, method: str, dataset: str, scene: str) -> str:
    means = comparison.of_scene(method, dataset, scene)
    return f"{method}\n{means['psnr_db']:.2f} dB / {means['ssim']:.4f}"


def _panels(count: int, aspect: float, margin_inches: float = 0) -> tuple[Figure, list[Axes]]:
    """`aspect` is a panel's height over its width."""
    rows = math.ceil(count / MOST_COLUMNS)
    columns = math.ceil(count / rows)
    size = (columns * PANEL_INCHES + margin_inches, rows * (PANEL_INCHES * aspect + TITLE_INCHES))
    figure = Figure(figsize=size, layout="compressed")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _show(axes: Axes, title: str, picture: Array, **scale: object) -> None:
    axes.imshow(picture, interpolation="none", **scale)  # type: ignore[arg-type]
    axes.set_title(title, fontsize=9, parse_math=False)
    axes.set_axis_off()


def _maps(maps: dict[str, Array], colours: str, low: float, high: float, label: str) -> tuple[Figure, list[Axes]]:
    height, width = next(iter(maps.values())).shape
    figure, panels = _panels(len(maps), height / width, COLOUR_BAR_INCHES)
    for axes, (title, values) in zip(panels, maps.items(), strict=True):
        _show(axes, title, values, cmap=colours, vmin=low, vmax=high)
    figure.colorbar(panels[0].images[0], ax=panels, label=label)
    return figure, panels
