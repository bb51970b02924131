"""The rig's drift from shot to shot, as a plot and as the page of `rig check`."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lfrig.calibration.registration.drift import (
    APERTURE_LIMIT,
    HR_BLUR_LIMIT,
    HR_FOCUS_LIMIT,
    RELAY_BLUR_LIMIT_PX2,
    Drift,
    Reading,
)
from lfrig.decode.optics.move import Move
from lfrig.decode.support.files import write_text
from lfrig.rig.pages.html import data_url, png_of, render

MOST_NAMES = 24
COLOURS = ("#2563eb", "#c2410c", "#15803d", "#7e22ce")
LONGEST_NAME = 16


def drift_plot(drifts: Mapping[str, Drift]) -> bytes:
    """A PNG, with the shots in the order given."""
    figure = Figure(figsize=(11.4, 6.4), layout="constrained")
    lattice, arms, rest = figure.subplots(3, sharex=True)
    series = list(drifts.values())
    _moves(lattice, [drift.lattice for drift in series], ["lattice" in drift.borrowed for drift in series])
    lattice.set(ylabel="the array, sensor px")
    _moves(arms, [drift.arms for drift in series], ["arms" in drift.borrowed for drift in series])
    arms.set(ylabel="the hr arm, view px")

    readings: dict[str, tuple[Callable[[Drift], Reading | None], float]] = {
        "aperture": (lambda drift: drift.aperture, APERTURE_LIMIT),
        "lf relay's focus": (lambda drift: drift.relay_blur_px2, RELAY_BLUR_LIMIT_PX2),
        "hr arm's focus": (lambda drift: drift.hr_focus, HR_FOCUS_LIMIT),
        "hr arm's blur": (lambda drift: drift.hr_blur, HR_BLUR_LIMIT),
    }
    for colour, (label, (reading_of, limit)) in zip(COLOURS, readings.items(), strict=True):
        shares = [reading.share_of(limit) if (reading := reading_of(drift)) else np.nan for drift in series]
        rest.plot(shares, ".-", color=colour, linewidth=0.8, label=label)
    rest.axhspan(-1, 1, color="#15803d", alpha=0.07)
    rest.set(ylabel="share of the limit")
    every = len(series) // MOST_NAMES + 1
    names = [name[-LONGEST_NAME:] for name in drifts][::every]
    rest.set_xticks(range(0, len(series), every), names, rotation=35, ha="right", fontsize=8, parse_math=False)

    for axes in (lattice, arms, rest):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for k in (k for k, drift in enumerate(series) if drift.moved):
            axes.axvspan(k - 0.5, k + 0.5, color="#b91c1c", alpha=0.12, linewidth=0)
    return png_of(figure)


def _moves(axes: Axes, moves: list[Move | None], borrowed: list[bool]) -> None:
    def row(move: Move | None) -> tuple[float, ...]:
        if move is None:
            return (np.nan,) * 4
        return *move.shift_px, np.radians(move.turn_deg) * np.hypot(*move.size) / 2, move.uncertainty_px

    *lines, errors = np.array(list(map(row, moves))).reshape(-1, 4).T
    shots = np.arange(len(moves))
    for colour, label, values in zip(COLOURS, ("x", "y", "turn, at a corner"), lines, strict=False):
        axes.errorbar(shots, values, errors, fmt=".-", color=colour, linewidth=0.8, label=label)
        axes.plot(shots[borrowed], values[borrowed], "o", color=colour, markerfacecolor="white", zorder=3)


def write_drift_page(folder: Path, drifts: Mapping[str, Drift]) -> Path:
    page = folder / "drift.html"
    write_text(page, render("drift.html", plot=data_url(drift_plot(drifts), "png"), drifts=drifts))
    return page
