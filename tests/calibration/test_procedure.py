from dataclasses import replace

import cv2
import numpy as np
import pytest

from lfrig.calibration.geometry.board import Board, find_board, find_board_in_views
from lfrig.calibration.geometry.bundle import adjust
from lfrig.calibration.procedure import Inputs, Source, calibrate_rig
from lfrig.calibration.quality.shake import shake_px
from lfrig.calibration.registration.shot import focus_drift
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.sensor.images import read_image
from lfrig.rig.simulator.targets import board
from simulated import (
    alignment_error_px,
    calibrated_shot,
    calibration_inputs,
    centre_error_px,
    field_points,
    public_data,
    source,
    varied_rig,
)


def assert_upright_and_aligned(rig, calibration):
    field = field_points(rig, calibration.lf)
    np.testing.assert_allclose([field[0, 1] - field[0, 0], field[1, 0] - field[0, 0]], np.eye(2), atol=0.01)
    assert centre_error_px(rig, calibration.lf.lattice) < 0.01 and alignment_error_px(rig, calibration) < 0.05


def test_the_papers_rig_is_recovered(calibrated):
    rig, _, outcome = calibrated
    calibration = outcome.calibration
    assert_upright_and_aligned(rig, calibration)
    assert calibration.colour.between_arms_delta_e < 0.5 and calibration.intrinsics.held_out_px < 0.05
    assert calibration.lf.pupil_steps == pytest.approx(2 * rig.pupil_radius_steps, rel=0.03)
    assert calibration.alignment.hr_aperture_steps > 0.7 * calibration.lf.pupil_steps
    for name, truth in {"focal_px": 800 / rig.lens.pixel_mm, "focus_mm": 800, "baseline_mm": rig.lens.step_mm}.items():
        estimate = calibration.intrinsics.parameters[name]
        assert abs(estimate.value - truth) < min(3 * estimate.sigma, 0.015 * truth)
        # Real waves lose 2% more parallax than the simulator's, and the baseline's sigma has to allow for that.
        assert estimate.sigma < (0.04 if name == "baseline_mm" else 0.0075) * truth


def test_a_hexagonal_mirrored_turned_rig_with_an_off_centre_stop_is_recovered():
    rig = varied_rig(23)
    assert rig.hexagonal and rig.lf.mirrored and rig.lf.quarter_turns and rig.hr_stop < 1
    calibration = calibrate_rig(calibration_inputs(rig, boards=5)).calibration
    assert_upright_and_aligned(rig, calibration)
    assert calibration.alignment.hr_aperture_steps < 0.5 * calibration.lf.pupil_steps
    np.testing.assert_allclose(calibration.alignment.hr_centre_steps, rig.hr_stop_steps, atol=0.3)
    for axis, truth in zip("uv", rig.hr_stop_steps, strict=True):
        estimate = calibration.intrinsics.parameters[f"hr_{axis}_steps"]
        assert abs(estimate.value - truth) < 3 * estimate.sigma


def test_a_mono_rig_aligns_from_a_scene_alone(calibrated):
    rig, inputs, _ = calibrated

    def mono(shot):
        return Source(shot.name, lambda arm: Frame(cv2.blur(shot.read(arm).grey(), (3, 3))[None], "Y"))

    calibration = calibrate_rig(Inputs([mono(inputs.whites[0])], scenes=[mono(inputs.scenes[0])])).calibration
    assert not calibration.missing and alignment_error_px(rig, calibration) < 0.1


def test_a_white_frame_alone_says_what_is_missing(calibrated):
    assert calibrate_rig(Inputs(calibrated[1].whites)).calibration.missing == ["colour", "alignment"]


def test_poor_and_mispaired_board_shots_are_left_out_by_name(calibrated):
    rig, inputs, _ = calibrated
    first, second = inputs.boards[:2]
    bad = [
        Source("blank", inputs.whites[0].read),
        Source("mixed", lambda arm: (first if arm == "lf" else second).read(arm)),
    ]
    outcome = calibrate_rig(replace(inputs, boards=[*inputs.boards[:4], *bad]))
    assert set(outcome.rejected) == {"blank", "mixed"} and alignment_error_px(rig, outcome.calibration) < 0.05


@pytest.mark.parametrize(("squares", "corners"), [((8, 5), 28), ((9, 6), 40)])
def test_five_by_eight_may_count_squares_or_corners(calibrated, squares, corners):
    rig, _, outcome = calibrated
    shot = calibrated_shot(source(rig, "board", scene=board((0, 0, 850), (10, 15, 3), squares)), outcome.calibration)
    assert len(find_board_in_views(shot.images("", None), Board()).corners) == corners


def test_opencvs_real_boards_give_the_published_focal_length():
    paths = sorted(public_data("checkerboard").glob("left*.jpg"))
    boards = [find_board(path.name, read_image(path)[..., 0].astype(np.float32), Board(9, 6, 25)) for path in paths]
    assert len(boards) == 13 and adjust(boards, (640, 480)).intrinsics.values["focal_px"] == pytest.approx(
        535.9, rel=0.01
    )


@pytest.mark.parametrize("focus_mm", [800, 830])
def test_a_board_shows_a_turned_focus_ring(calibrated, focus_mm):
    rig, _, outcome = calibrated
    shot = calibrated_shot(source(replace(rig, focus_mm=focus_mm), "board", 40), outcome.calibration)
    found = find_board_in_views(shot.images("", None), Board())
    assert focus_drift(found, outcome.calibration.intrinsics).value == pytest.approx(1 - 800 / focus_mm, abs=0.008)


def test_a_soft_board_before_a_blank_wall_is_not_called_shaken():
    assert shake_px(source(varied_rig(603, (1500, 1000)), "board", 60305).read("hr")) == 0


def test_shake_is_told_from_defocus(calibrated):
    frame = calibrated[1].scenes[0].read("hr")
    smeared, soft = (
        replace(frame, planes=np.array([cv2.blur(plane, size) for plane in frame.planes])) for size in [(11, 1), (7, 7)]
    )
    assert shake_px(frame) == shake_px(soft) == 0 and shake_px(smeared) == pytest.approx(22, rel=0.5)
