"""What one chart shot tells of the rig: both arms' colour and orientation."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from lfrig.calibration.colour.chart_finder import PATCH_GRID, Chart, find_chart
from lfrig.calibration.colour.matrix import ColourFit, Method, fit_colour, patch_colours, unusable_patches
from lfrig.calibration.colour.reference import COLUMNS, PATCH_NAMES, ROWS, SPYDERCHECKR_LAB, delta_e, lab_to_linear
from lfrig.calibration.green_images import HrPicture, hr_picture, inner_view
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.errors import RigError, about
from lfrig.decode.optics.calibration import ColourCheck
from lfrig.decode.optics.geometry import ViewGrid, apply_affine, fit_affine
from lfrig.decode.optics.hr_camera import HrCamera
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array


@dataclass(frozen=True)
class ChartSettings:
    reference_lab: Array = field(default_factory=lambda: SPYDERCHECKR_LAB)
    method: Method = "matrix"
    corners: dict[str, Array] = field(default_factory=dict)
    """For an arm in which detection fails: the sensor pixels (4, 2) of patches A1, A6, D6 and D1."""


@dataclass(frozen=True)
class ChartFit:
    name: str
    lf: ColourFit
    hr: ColourFit
    reference: Array
    check: ColourCheck
    lf_mirrored: bool
    hr_from_view: Array
    """(3, 3). The chart is far out of focus, so this only starts the alignment."""


def fit_chart(
    name: str, read: Callable[[str], Frame], lf: LensletCamera, hr: HrCamera, settings: ChartSettings
) -> ChartFit:
    """`read` gives an arm's frame. The cameras' own colour matrices are ignored."""
    with ThreadPoolExecutor(1) as pool:
        finding_in_hr = pool.submit(_in_hr_arm, read, hr, lf.grid, settings.corners.get("hr"))
        view, in_view = _in_lf_arm(read, lf, settings.corners.get("lf"))
        picture, in_hr = finding_in_hr.result()

    reference = lab_to_linear(settings.reference_lab)
    measured = [patch_colours(in_view.samples(view)), patch_colours(in_hr.samples(picture.pixels))]
    left_out = unusable_patches(measured, reference)
    lf_fit, hr_fit = (fit_colour(colours, reference, left_out, settings.method) for colours in measured)
    used = [patch not in left_out for patch in PATCH_NAMES]
    between = float(delta_e(lf_fit.after[used], hr_fit.after[used]).mean())
    check = ColourCheck(lf_fit.held_out_delta_e, hr_fit.held_out_delta_e, between, left_out)
    guess = fit_affine(in_view.centres, picture.sensor_from_picture(in_hr.centres))
    return ChartFit(name, lf_fit, hr_fit, reference, check, in_view.mirrored, guess)


def _in_lf_arm(read: Callable[[str], Frame], lf: LensletCamera, corners: Array | None) -> tuple[Array, Chart]:
    with about("the lf frame"):
        plain = replace(lf, colour=np.eye(len(set(lf.response.pattern))))
        frame = read("lf")
        drift = micro_image_drift(frame, lf)
        if drift.lost:
            raise RigError(drift.lost)
        view = inner_view(decode_views(frame, plain, min(7, lf.lattice.max_views), move=drift.lattice))
        view_from_sensor = np.linalg.inv(lf.sensor_from_view)
        return view, _located(view, corners, lambda points: apply_affine(view_from_sensor, points))


def _in_hr_arm(
    read: Callable[[str], Frame], hr: HrCamera, grid: ViewGrid, corners: Array | None
) -> tuple[HrPicture, Chart]:
    with about("the hr frame"):
        picture = hr_picture(read("hr"), hr.response, grid, colour=True)
        return picture, _located(picture.pixels, corners, picture.picture_from_sensor)


def _located(image: Array, corners: Array | None, from_sensor: Callable[[Array], Array]) -> Chart:
    if corners is None:
        return find_chart(np.where(np.isnan(image), np.nanmax(image, initial=0), image))
    ends = np.array([(0, 0), (0, ROWS - 1), (COLUMNS - 1, ROWS - 1), (COLUMNS - 1, 0)], np.float32)
    homography = cv2.getPerspectiveTransform(ends, from_sensor(corners).astype(np.float32))
    return Chart(cv2.perspectiveTransform(PATCH_GRID[None], homography)[0])
