"""Calibrate the whole rig from its shots: every step that they allow, in order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

import numpy as np

from lfrig.calibration.colour.chart_shot import ChartFit, ChartSettings, fit_chart
from lfrig.calibration.geometry.alignment import AlignmentFit, align
from lfrig.calibration.geometry.board import Board, BoardView, find_board_in_views
from lfrig.calibration.geometry.bundle import BundleFit, adjust
from lfrig.calibration.geometry.diffraction_error import with_diffraction_error
from lfrig.calibration.geometry.joint_fit import NO_MATCH
from lfrig.calibration.green_images import GreenImages
from lfrig.calibration.lenslets.field import cropped_to
from lfrig.calibration.lenslets.flat import hr_camera, mean_frame, mean_lenslet_camera, measure_dark
from lfrig.calibration.registration.drift import Drift
from lfrig.calibration.registration.shot import CalibratedShot, in_green
from lfrig.calibration.registration.tracking import guess_affine
from lfrig.decode.errors import RigError, about
from lfrig.decode.optics.calibration import Calibration, ColourCheck
from lfrig.decode.optics.geometry import ViewGrid, fit_affine
from lfrig.decode.optics.hr_camera import HrFootprint, flat_at, on_sensor
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.decode.support.threads import mapped

Edge = Literal["top", "right", "bottom", "left"]
DOWNWARD = {"top": (0, 1), "right": (-1, 0), "bottom": (0, -1), "left": (1, 0)}
DIMMEST_HR = 0.1


class ChartError(RigError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"chart shot {name}: {reason}")
        self.name = name
        self.reason = reason


@dataclass(frozen=True)
class Source:
    """A shot whose frames are read only when needed: a full-size pair takes 260 MB."""

    name: str
    read: Callable[[str], Frame]
    """Takes "lf" or "hr"."""


@dataclass(frozen=True)
class Inputs:
    whites: Sequence[Source]
    darks: Sequence[Source] = ()
    chart: Source | None = None
    boards: Sequence[Source] = ()
    scenes: Sequence[Source] = ()
    chart_is_current: bool = True
    """Whether the hr arm is as it was for the chart, which then helps to measure its aperture."""
    earlier: Calibration | None = None
    """Lends its colour and handedness if there is no chart: a bump changes neither."""
    lf_up: Edge = "top"
    board: Board = field(default_factory=Board)
    chart_settings: ChartSettings = field(default_factory=ChartSettings)


@dataclass(frozen=True)
class Outcome:
    """A calibration and the evidence for it. Points in the evidence are in `grid`, the view before its crop."""

    calibration: Calibration
    grid: ViewGrid
    chart: ChartFit | None = None
    alignment: AlignmentFit | None = None
    bundle: BundleFit | None = None
    example: GreenImages | None = None
    warnings: list[str] = field(default_factory=list)
    rejected: dict[str, str] = field(default_factory=dict)
    drifts: dict[str, Drift] = field(default_factory=dict)
    """Of its own boards and scenes."""


def calibrate_rig(inputs: Inputs, progress: Progress = quiet) -> Outcome:
    """Raises RigError, naming the shot, if a step that has its shots fails."""
    progress("White and dark frames", 0, 1)
    outcome = _from_whites(inputs)
    progress("White and dark frames", 1, 1)
    if inputs.chart:  # it serves both colour and geometry
        inputs = replace(inputs, chart=replace(inputs.chart, read=cache(inputs.chart.read)))
    outcome = _with_colour(outcome, inputs)
    if inputs.boards or inputs.scenes:
        outcome = _with_geometry(outcome, inputs, progress)
    return outcome


def _named(kind: str, sources: Sequence[Source], arm: str) -> str:
    return f"{kind} shot {', '.join(source.name for source in sources)} ({arm} arm)"


def _from_whites(inputs: Inputs) -> Outcome:
    def measured[Camera](arm: str, build: Callable[..., Camera]) -> Camera:
        with about(_named("dark", inputs.darks, arm)):
            dark = measure_dark(mean_frame(d.read(arm) for d in inputs.darks)) if inputs.darks else None
        with about(_named("white", inputs.whites, arm)):
            return build((white.read(arm) for white in inputs.whites), dark)

    with ThreadPoolExecutor(1) as pool:
        measuring_hr = pool.submit(measured, "hr", lambda whites, dark: hr_camera(mean_frame(whites), dark))
        lf = measured("lf", mean_lenslet_camera)
        hr = measuring_hr.result()
    lf = replace(lf, grid=lf.grid.turned(_sensor_from_upright(inputs.lf_up)))
    return Outcome(Calibration(lf, hr, None, None, None, None), lf.grid)


def _sensor_from_upright(up: Edge) -> Array:
    x, y = DOWNWARD[up]
    return np.array([[y, x], [-x, y]])


def _with_colour(outcome: Outcome, inputs: Inputs) -> Outcome:
    calibration, earlier = outcome.calibration, inputs.earlier
    chart = None
    if source := inputs.chart:
        try:
            chart = fit_chart(source.name, source.read, calibration.lf, calibration.hr, inputs.chart_settings)
        except RigError as error:
            raise ChartError(source.name, str(error)) from error
    check: ColourCheck | None
    if chart is not None:
        mirrored = chart.lf_mirrored
        check = chart.check
        colours = (chart.lf.matrix, chart.hr.matrix)
    elif earlier is not None and earlier.lf_mirrored is not None:
        mirrored = earlier.lf_mirrored
        check = earlier.colour
        colours = (earlier.lf.colour, earlier.hr.colour)
    else:
        # Pairs have three channels, even from a mono rig.
        lf = replace(calibration.lf, colour=calibration.lf.colour * np.ones((3, 1)))
        hr = replace(calibration.hr, colour=calibration.hr.colour * np.ones((3, 1)))
        return replace(outcome, calibration=replace(calibration, lf=lf, hr=hr))

    grid = outcome.grid.turned(np.diag([-1 if mirrored else 1, 1]))
    if chart is not None:
        chart = replace(chart, hr_from_view=chart.hr_from_view @ outcome.grid.view_from(grid))
    lf, hr = replace(calibration.lf, grid=grid, colour=colours[0]), replace(calibration.hr, colour=colours[1])
    calibration = replace(calibration, lf=lf, hr=hr, lf_mirrored=mirrored, colour=check)
    return Outcome(calibration, grid, chart)


def _green_images(source: Source, calibration: Calibration) -> tuple[GreenImages, Drift]:
    shot = CalibratedShot(source.read("lf"), source.read("hr"), calibration)
    drift = shot.lattice_drift()
    if drift.moved or drift.lattice is None:
        raise RigError("; ".join(drift.moved.values()) or "is too dark, or too clipped, to show its micro-images")
    return shot.images(source.name, drift.lattice), drift


@dataclass(frozen=True)
class _Reduced:
    """A shot, as far as it could be read."""

    images: GreenImages | None = None
    drift: Drift | None = None
    board: BoardView | None = None
    fault: str | None = None


def _reduced(source: Source, green: Calibration, board: Board | None) -> _Reduced:
    found = _Reduced()
    try:
        found = _Reduced(*_green_images(source, green))
        assert found.images
        return replace(found, board=find_board_in_views(found.images, board) if board else None)
    except RigError as error:
        return replace(found, fault=str(error))


def _all_reduced(inputs: Inputs, calibration: Calibration, progress: Progress) -> dict[str, _Reduced]:
    """By name: the boards, then the scenes, then the chart if it is current."""
    green = in_green(calibration)
    sources = [*inputs.boards, *inputs.scenes, *([inputs.chart] if inputs.chart and inputs.chart_is_current else [])]
    results = mapped(lambda source: _reduced(source, green, inputs.board if source in inputs.boards else None), sources)
    return {source.name: next(results) for source in track(sources, "Boards and scenes", progress)}


def _with_geometry(outcome: Outcome, inputs: Inputs, progress: Progress) -> Outcome:
    calibration, grid = outcome.calibration, outcome.grid
    warnings = []
    shots = _all_reduced(inputs, calibration, progress)
    chart = shots.pop(inputs.chart.name, None) if inputs.chart else None
    charts = [chart.images] if chart and chart.images else []  # it has none if it was shot at another aperture
    boards = [shot.board for shot in shots.values() if shot.board]
    drifts = {name: shot.drift for name, shot in shots.items() if shot.drift}
    rejected = outcome.rejected | {name: shot.fault for name, shot in shots.items() if shot.fault}
    shots_in_green = [shot.images for shot in shots.values() if shot.images and not shot.fault]
    if not shots_in_green and outcome.chart is not None:
        # A board that is not recognised still has corners to track.
        shots_in_green = [shot.images for shot in shots.values() if shot.images]

    try:
        guess = _first_guess(outcome, shots_in_green, boards, inputs.earlier)
        fit = align(shots_in_green, boards, guess, charts)
    except RigError as error:
        if calibration.missing == ["alignment"]:
            raise RigError(
                f"alignment on {', '.join(s.name for s in [*inputs.boards, *inputs.scenes])}: {error}"
            ) from error
        return replace(outcome, rejected=rejected)  # the chart, which is still to come, will give the guess

    # Keep the part of the view that the hr arm sees too.
    corners = HrFootprint.of(fit.alignment.hr_from_view, grid).corners
    covered = on_sensor(corners, calibration.hr.response.size)
    covered &= flat_at(calibration.hr.response, corners).max(0) > DIMMEST_HR
    with about("the hr arm"):
        common = cropped_to(grid, covered[1:, 1:] & covered[1:, :-1] & covered[:-1, 1:] & covered[:-1, :-1])
    alignment = replace(fit.alignment, hr_from_view=fit.alignment.hr_from_view.after(grid.view_from(common)))

    bundle = None
    if inputs.boards:
        try:
            bundle = adjust(
                [_moved(board, common.view_from(grid)[:2, 2]) for board in fit.boards], (common.width, common.height)
            )
        except RigError as error:
            warnings.append(str(error))
    calibration = replace(
        calibration,
        lf=replace(calibration.lf, grid=common),
        alignment=alignment,
        intrinsics=with_diffraction_error(bundle.intrinsics, calibration.lf.optics) if bundle else None,
    )
    example = next(s for s in reversed(shots_in_green) if s.name not in fit.rejected)
    drifts = {name: replace(drift, arms=fit.moves.get(name)) for name, drift in drifts.items()}
    return Outcome(calibration, grid, outcome.chart, fit, bundle, example, warnings, rejected | fit.rejected, drifts)


def _first_guess(
    outcome: Outcome, shots_in_green: list[GreenImages], boards: list[BoardView], earlier: Calibration | None
) -> Array:
    """A board cannot settle the hr arm's orientation: mirrored or turned, it fits just as well."""
    if not shots_in_green:
        raise RigError("none of them is usable. Take new board shots, with the whole board in the picture.")
    if outcome.chart is not None:
        return outcome.chart.hr_from_view
    for images in shots_in_green[len(boards) :]:
        if (guess := guess_affine(images)) is not None:
            return guess
    if earlier is None or earlier.alignment is None:
        raise RigError(NO_MATCH)
    # The two lattices number their lenslets apart, so the views are related through the lf sensor.
    pixels = earlier.lf.grid.pixels()
    hr_from_earlier = fit_affine(pixels, earlier.alignment.hr_from_view(pixels))
    return np.asarray(
        hr_from_earlier @ np.linalg.solve(earlier.lf.sensor_from_view, outcome.calibration.lf.sensor_from_view)
    )


def _moved(board: BoardView, shift: Array) -> BoardView:
    assert board.in_views is not None
    return replace(board, corners=board.corners + shift, in_views=board.in_views + shift)
