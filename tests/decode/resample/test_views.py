from dataclasses import replace

import numpy as np
import pytest

from lfrig.calibration.lenslets.flat import lenslet_camera
from lfrig.decode.depth.slopes import local_disparity
from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import CLIPPED, INVALID
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.optics.move import Move
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.frame import Frame
from lfrig.rig.simulator.optics import true_disparity, true_view
from lfrig.rig.simulator.targets import board, staged
from simulated import field_points, frame_of, psnr

ORIENTATIONS = [np.linalg.matrix_power([[0, -1], [1, 0]], k) @ np.diag([flip, 1]) for k in range(4) for flip in (1, -1)]


@pytest.fixture(scope="module")
def scene_frame(calibrated):
    return frame_of(calibrated[0], "lf", staged("scene", 5))


@pytest.mark.parametrize(("u", "v", "least_db"), [(0, 0, 36), (7, 0, 34), (-5, 6, 34)])
def test_views_match_the_true_views(calibrated, scene_frame, u, v, least_db):
    """A stored view keeps its ghosts, which hold a tenth of its light, and more toward the pupil's edge."""
    rig, _, outcome = calibrated
    camera = outcome.calibration.lf
    truth = true_view(rig, staged("scene", 5), (u, v), field_points(rig, camera))
    assert psnr(decode_views(scene_frame, camera).views[9 + v, 9 + u], truth) > least_db


def test_green_alone_is_the_green_of_all_three(calibrated, scene_frame):
    camera, move = calibrated[2].calibration.lf, Move(scene_frame.size, (0.7, -0.4))
    green, all_three = (
        decode_views(scene_frame, replace(camera, colour=colour), 5, 2, move) for colour in (np.eye(3)[[1]], np.eye(3))
    )
    sound = all_three.flags & (CLIPPED | INVALID) == 0
    assert sound.mean() > 0.95
    np.testing.assert_allclose(green.views[sound][:, 0], all_three.views[sound][:, 1], atol=1e-6)


def test_near_things_have_positive_disparity_of_the_true_size(calibrated):
    rig, _, outcome = calibrated
    camera, scene = outcome.calibration.lf, board((0, 0, 680), (0, 0, 5))
    found = local_disparity(decode_views(frame_of(rig, "lf", scene), camera))[20:-20, 25:-25]
    truth = true_disparity(rig, scene, field_points(rig, camera))[20:-20, 25:-25]
    assert truth.min() > 0 and np.nanmedian(found / truth) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("old_from_new", ORIENTATIONS)
def test_space_and_angle_turn_together(calibrated, scene_frame, old_from_new):
    camera = calibrated[2].calibration.lf
    plain = decode_views(scene_frame, camera, 3, 4).views
    turned = decode_views(scene_frame, replace(camera, grid=camera.grid.turned(old_from_new)), 3, 4).views
    expected = np.flip(plain, [axis for k in (0, 1) if old_from_new[k].sum() < 0 for axis in (1 - k, 3 - k)])
    np.testing.assert_allclose(turned, expected if old_from_new[0, 0] else expected.transpose(1, 0, 3, 2, 4), atol=1e-5)


@pytest.mark.parametrize("degrees", [0.4, -14])
def test_a_view_samples_exactly_its_own_place_in_the_micro_image(degrees):
    """Under a ramp along the lattice's own u, each view must read its own u."""
    angle = np.radians(degrees)
    places = (
        np.indices((400, 300)).T @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / 15.3
    )
    offsets = (places - np.round(places)) * 15.3
    white = np.clip(7.5 - np.linalg.norm(offsets, axis=-1), 0, 1).astype(np.float32)[None] * 0.8
    ramp = white * (0.5 + 0.02 * offsets[..., 0] + 0.01 * offsets[..., 1]).astype(np.float32)
    lf = decode_views(Frame(ramp, "Y"), lenslet_camera(Frame(white, "Y")))
    assert (lf.flags[0, 0] == INVALID).all()  # no light reaches a sharp micro-image's corner
    views = lf.select(7).views[..., 0]
    np.testing.assert_allclose(views / 0.8 - (0.5 + view_steps(7) @ [0.02, 0.01])[..., None, None], 0, atol=1e-3)


def test_corner_views_are_invalid_and_hot_pixels_leave_no_mark(calibrated):
    rig, _, outcome = calibrated
    lf = decode_views(frame_of(rig, "lf", staged("dark", 0), shutter_s=2, seed=5), outcome.calibration.lf)
    assert lf.valid_views[:2, 9].tolist() == [False, True]  # nine steps out is lit, but is two fifths ghosts
    assert not lf.valid_views[0, 0]
    assert lf.views[lf.valid_views].max() < 0.05 and not (lf.flags & CLIPPED).any()


def test_clipped_highlights_are_flagged_and_stay_neutral(calibrated):
    rig, _, outcome = calibrated
    lf = decode_views(frame_of(rig, "lf", staged("white", 0), shutter_s=0.55), outcome.calibration.lf, 1)
    assert (lf.flags & CLIPPED).mean() > 0.9 * CLIPPED
    np.testing.assert_allclose(np.median(lf.centre / lf.centre.mean(-1, keepdims=True), (0, 1)), 1, atol=0.05)


@pytest.mark.parametrize("views", [4, 21])
def test_even_or_too_many_views_are_refused(calibrated, scene_frame, views):
    with pytest.raises(RigError, match="odd number up to 19"):
        decode_views(scene_frame, calibrated[2].calibration.lf, views)
