"""The calibration report."""

from collections.abc import Iterator

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from lfrig.calibration.colour.reference import PATCH_NAMES, delta_e
from lfrig.calibration.procedure import Outcome
from lfrig.decode.errors import counted
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.hr_camera import HrFootprint
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.optics.microlens import view_table
from lfrig.decode.support.arrays import Array, linear_to_display
from lfrig.rig.calibrate.drift_plot import drift_plot
from lfrig.rig.calibrate.verdicts import CORNER_LIMIT_PX
from lfrig.rig.pages.html import data_url, figures, picture, png_of, render
from lfrig.rig.workspace.records import CalibrationRecord


def report_page(record: CalibrationRecord, outcome: Outcome) -> str:
    return render(
        "report.html",
        record=record,
        figures=figures(record.summary),
        lattice=_lattice_plots(outcome),
        geometry=list(_geometry_plots(outcome)),
        patches=_patches(outcome),
        arms=_arms(outcome),
        boards=_boards(outcome),
        corner_limit_px=CORNER_LIMIT_PX,
    )


def _png(figure: Figure) -> str:
    return data_url(png_of(figure), "png")


def _field(axes: Axes, points: Array, errors: Array, size: tuple[int, int], unit: str) -> None:
    """Errors averaged in cells: noise cancels, and what the model misses remains."""
    cell = np.clip((points / size * (18, 12)).astype(int), 0, (17, 11)) @ [1, 18]
    counts = np.bincount(cell)
    x, y, u, v = (np.bincount(cell, column)[counts > 0] / counts[counts > 0] for column in np.c_[points, errors].T)
    longest = max(float(np.hypot(u, v).max()), 1e-6)
    axes.quiver(x, y, u, v, angles="xy", scale_units="xy", scale=longest * 16 / size[0], color="#c2410c", width=0.004)
    axes.set(xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal", xlabel=f"the longest arrow is {longest:.3f} {unit}")


def _lattice_plots(outcome: Outcome) -> list[tuple[str, str]]:
    camera = outcome.calibration.lf
    residuals = Figure(figsize=(5.6, 4), layout="constrained")
    _field(residuals.subplots(), camera.lattice.errors[:, :2], camera.lattice.errors[:, 2:], camera.response.size, "px")
    pupil = Figure(figsize=(5.6, 4), layout="constrained")
    axes = pupil.subplots()
    steps = view_steps(camera.lattice.max_views)
    reach = len(steps) / 2
    pupil.colorbar(
        axes.imshow(camera.white_at(steps) / camera.centre_white, "gray", vmin=0, extent=(-reach, reach, reach, -reach))
    )
    axes.plot(*steps[~camera.valid_views(len(steps))].T, "x", color="#ef4444", markersize=4)
    axes.set(xlabel="u, view steps", ylabel="v")
    return [
        ("Fitted centres on the white frame: two corners, the middle, two corners", _overlay(camera)),
        ("Held-out lattice error over the sensor", _png(residuals)),
        ("Brightness of each view; crosses mark those that are not valid", _png(pupil)),
        *_view_plots(camera),
    ]


def _view_plots(camera: LensletCamera) -> Iterator[tuple[str, str]]:
    if camera.optics is None:
        return
    views = camera.lattice.max_views
    table = view_table(camera.optics, views)
    valid = camera.valid_views(views)
    reach = views / 2
    quality = Figure(figsize=(5.6, 4), layout="constrained")
    axes = quality.subplots()
    quality.colorbar(axes.imshow(table.quality, "viridis", vmin=0, vmax=1, extent=(-reach, reach, reach, -reach)))
    axes.set(xlabel="u, view steps", ylabel="v")
    yield "Quality of each view: the share of its light that its own microlens gives", _png(quality)
    places = Figure(figsize=(5.6, 4), layout="constrained")
    axes = places.subplots()
    axes.plot(*table.places[valid].T, ".", markersize=3)
    axes.add_patch(Circle((0, 0), camera.pupil_steps / 2, fill=False))
    axes.set(xlabel="u, view steps", ylabel="v", aspect="equal")
    axes.invert_yaxis()
    yield "Where in the pupil each valid view really looks from", _png(places)


def _overlay(camera: LensletCamera) -> str:
    white, centres = camera.white, camera.lattice.centres
    figure = Figure(figsize=(11.4, 2.4), layout="constrained")
    reach = 2 * camera.lattice.pitch_px
    low, high = centres.min(0), centres.max(0)
    for axes, share in zip(figure.subplots(1, 5), [(0, 0), (1, 0), (0.5, 0.5), (0, 1), (1, 1)], strict=True):
        middle = centres[np.argmin(np.linalg.norm(centres - (low + reach / 2 + (high - low - reach) * share), axis=1))]
        (left, top), (right, bottom) = middle - reach, middle + reach
        points = np.stack(np.meshgrid(np.linspace(left, right, 160), np.linspace(top, bottom, 160)), -1)
        axes.imshow(white.sample(points), "gray", vmin=0, extent=(left, right, bottom, top))
        axes.plot(*centres[np.abs(centres - middle).max(1) < reach * 0.95].T, "+", color="#ef4444")
        axes.set(xticks=[], yticks=[], xlabel="x {:.0f}, y {:.0f}".format(*middle))
    return _png(figure)


def _geometry_plots(outcome: Outcome) -> Iterator[tuple[str, str]]:
    if (fit := outcome.alignment) is None:
        return
    size = (outcome.grid.width, outcome.grid.height)
    figure = Figure(figsize=(5.6, 4), layout="constrained")
    _field(figure.subplots(), fit.points, fit.errors_px, size, "view px")
    yield "Held-out alignment error over the view", _png(figure)
    if fit.boards:
        figure = Figure(figsize=(5.6, 4), layout="constrained")
        axes = figure.subplots()
        for board in fit.boards:
            outline = cv2.convexHull(board.corners.astype(np.float32)).reshape(-1, 2)
            axes.fill(*outline.T, alpha=0.12)
            axes.plot(*board.corners.T, ".", markersize=3)
        axes.set(xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal", xlabel="view px")
        yield f"Coverage of {counted(len(fit.boards), 'board')}", _png(figure)
    yield "Drift over the calibration's own shots, which is taken out", data_url(drift_plot(outcome.drifts), "png")


def _boards(outcome: Outcome) -> list[tuple[str, float, float]]:
    """Each one's name, its distance in mm and its corner error with it left out of the fit. The worst is first."""
    if outcome.bundle is None:
        return []
    errors = outcome.bundle.held_out_px
    return [(name, outcome.bundle.poses[name][5], errors[name]) for name in sorted(errors, key=lambda n: -errors[n])]


def _patches(outcome: Outcome) -> list[dict[str, object]]:
    if (chart := outcome.chart) is None:
        return []
    columns = [chart.lf.before, chart.lf.after, chart.reference, chart.hr.after, chart.hr.before]
    shades = linear_to_display(np.nan_to_num(np.stack(columns, 1)))
    errors = delta_e(chart.lf.after, chart.reference)
    return [
        {
            "name": name,
            "shades": ["#" + bytes(rgb).hex() for rgb in row],
            "note": chart.check.left_out.get(name, f"{error:.1f}"),
        }
        for name, row, error in zip(PATCH_NAMES, shades, errors, strict=True)
    ]


def _arms(outcome: Outcome) -> list[tuple[str, str]]:
    if outcome.example is None or outcome.alignment is None:
        return []
    alignment = outcome.alignment.alignment
    footprint = HrFootprint.of(alignment.hr_from_view, outcome.grid)
    view = np.nan_to_num(outcome.example.through(alignment.hr_stop), nan=1)
    hr = outcome.example.seen_by_hr(footprint.after(outcome.alignment.moves[outcome.example.name]))
    hr = np.nan_to_num(hr * np.median(view) / np.nanmedian(hr))
    return [
        (
            f"The views of {outcome.example.name}, through the hr arm's aperture (green channel)",
            picture(view[..., None]),
        ),
        ("The hr arm, aligned and reduced", picture(hr[..., None])),
        ("Both: misalignment would show as green and magenta fringes", picture(np.dstack([view, hr, view]))),
    ]
