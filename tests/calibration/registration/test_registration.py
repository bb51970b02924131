from dataclasses import replace

import numpy as np
import pytest

from lfrig.calibration.lenslets.flat import mean_lenslet_camera
from lfrig.calibration.procedure import calibrate_rig
from lfrig.calibration.registration.borrowing import Neighbour, filled_in
from lfrig.calibration.registration.drift import Drift, Reading
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.decode.optics.move import Move
from lfrig.decode.resample.views import decode_views
from lfrig.rig.simulator.targets import staged
from simulated import (
    arms_error_px,
    calibrated_shot,
    centre_error_px,
    frame_of,
    knocked,
    lattice_error_px,
    source,
    textured_plane,
)


def drift_of(rig, calibration, scene):
    return calibrated_shot(source(rig, "scene", scene=scene), calibration).drift()


@pytest.mark.parametrize(
    ("seed", "lf_px", "hr_px", "turn_deg"),
    [
        (52, (0, 0), (0, 0), 0),
        (53, (0.18, -0.24), (3, 4), 0),
        (54, (-2.4, 1.8), (-30, 25), 0.05),
        (55, (1.0, 2.8), (35, -15), -0.05),
        (56, (6, -5), (-60, -150), 0.4),
    ],
)
def test_a_scene_at_any_distance_shows_how_the_rig_moved(calibrated, seed, lf_px, hr_px, turn_deg):
    still, calibration = calibrated[0], calibrated[2].calibration
    rig = knocked(still, lf_px, hr_px, turn_deg)
    drift = drift_of(rig, calibration, staged("scene", seed))
    assert lattice_error_px(still, rig, calibration.lf, drift.lattice) < 0.02
    assert arms_error_px(still, rig, calibration, drift.arms) < 0.05
    assert list(drift.corrected) == ["lattice", "arms"] * any(lf_px)
    assert list(drift.moved) == ["arms"] * (hr_px[1] == -150)  # an eighth of this small sensor's height


@pytest.mark.parametrize(
    ("changes", "part"),
    [
        ({"pupil_fill": 0.98 / 2 ** (1 / 6)}, "aperture"),
        ({"pupil_fill": 0.98 * 2 ** (1 / 6)}, "aperture"),
        ({"pupil_fill": 0.98 * 2**0.5}, "aperture"),
        ({"relay_blur_px": 1.4}, "relay"),
        ({"hr_blur_px": 2.0}, "hr_focus"),
        ({"hr_defocus_mm": -20}, "hr_focus"),
        ({"hr_defocus_mm": 60}, "hr_focus"),
    ],
)
def test_what_cannot_be_corrected_is_named(calibrated, changes, part):
    rig = replace(knocked(calibrated[0], (1, -1), (10, 5)), **changes)
    assert list(drift_of(rig, calibrated[2].calibration, staged("scene", 1)).moved) == [part]


def test_another_array_is_not_taken_for_the_same_one(calibrated):
    rig = calibrated[0].with_arm("lf", rotation_deg=3)
    assert list(drift_of(rig, calibrated[2].calibration, textured_plane(800)).moved) == ["lattice"]


def test_a_dark_shot_shows_nothing(calibrated):
    assert drift_of(calibrated[0], calibrated[2].calibration, staged("dark", 0)) == Drift()


def test_the_white_frames_micro_images_move_with_the_lattice_and_its_dust_does_not(calibrated):
    rig, camera = calibrated[0], calibrated[2].calibration.lf
    white = frame_of(knocked(rig, (2.1, -1.7), turn_deg=0.05), "lf", staged("white", 0), seed=8)
    lf = decode_views(white, camera, move=micro_image_drift(white, camera).lattice)
    green = lf.views[lf.valid_views][..., 1]
    errors = green / np.median(green) - 1
    assert errors.std() < 0.015 and np.abs(errors.mean(0)).max() < 0.02


def test_whites_taken_as_the_array_creeps_average_to_sharp_micro_images(calibrated):
    rig, _, outcome = calibrated
    whites = (frame_of(knocked(rig, (1.5 * n, -n)), "lf", staged("white", 0), seed=n) for n in range(3))
    camera = mean_lenslet_camera(whites)
    assert centre_error_px(rig, camera.lattice) < 0.01
    assert camera.micro_image.blur_px == pytest.approx(outcome.calibration.lf.micro_image.blur_px, abs=0.05)


def test_boards_taken_as_the_rig_drifts_still_calibrate_it(calibrated):
    still, inputs, _ = calibrated
    rigs = [knocked(still, (0.5 * n, -0.4 * n), (8 * n, -5 * n), 0.01 * n) for n in range(5)]
    boards = [source(rig, "board", n) for n, rig in enumerate(rigs)]
    outcome = calibrate_rig(replace(inputs, boards=boards, scenes=[]))
    assert not outcome.rejected and outcome.calibration.intrinsics.values["focus_mm"] == pytest.approx(800, abs=6)
    drift = drift_of(still, outcome.calibration, staged("scene", 2))
    assert arms_error_px(still, still, outcome.calibration, drift.arms) < 0.05


def test_the_boards_give_the_hr_arms_defocus(calibrated):
    rig = replace(calibrated[0], hr_defocus_mm=40)
    shots = {"chart": source(rig, "chart"), "boards": [source(rig, "board", n) for n in range(4)], "scenes": []}
    alignment = calibrate_rig(replace(calibrated[1], **shots)).calibration.alignment
    assert alignment.hr_focus_disparity == pytest.approx(rig.lens.disparity(np.array(840.0)), abs=0.004)


def test_no_correction_is_applied_that_is_smaller_than_its_uncertainty():
    rough, sure = (Move((90, 60), (0.06, 0.08), uncertainty_px=error) for error in (0.11, 0.09))
    assert rough.correction().rms_px == 0 and sure.correction() == sure


def neighbour(number, x, **more):
    return Neighbour(f"shot-{number}", number, Drift(lattice=Move((900, 600), (x, 0), uncertainty_px=0.01), **more))


def test_what_a_shot_cannot_show_lies_between_its_neighbours():
    blind = Neighbour("blind", 3, Drift())
    drift = filled_in(Drift(), 4, [blind, neighbour(1, 1.0)], [neighbour(5, 1.4)], aligned=False)
    assert drift.lattice.shift_px == pytest.approx((1.3, 0)) and drift.lattice.uncertainty_px > 0.2
    assert drift.borrowed == {"lattice": ["shot-1", "shot-5"]} and not drift.moved


@pytest.mark.parametrize(
    ("before", "after", "part"),
    [
        ([], [], "lattice"),
        ([neighbour(1, 0)], [neighbour(3, 2)], "lattice"),
        ([neighbour(1, 0)], [neighbour(3, 0, aperture=Reading(0.1))], "aperture"),
    ],
)
def test_unknown_is_never_fine(before, after, part):
    assert list(filled_in(Drift(), 2, before, after, aligned=False).moved) == [part]
