import cv2
import numpy as np
import pytest

from lfrig.decode.depth import estimate_depth
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.camera_model import depth_mm
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.refocus import refocus
from lfrig.decode.resample.views import decode_views
from lfrig.decode.support.shift import shifted
from simulated import frame_of, public_data, textured_plane


def plane_at(disparity):
    texture = cv2.GaussianBlur(np.random.default_rng(0).random((100, 140, 3), np.float32), (0, 0), 1.5)
    views = np.array([[shifted(texture, disparity * step) for step in row] for row in view_steps(5)])
    return LightField(views, np.ones((5, 5), bool))


@pytest.mark.parametrize("disparity", [-3.3, 0.12, 1.6])
def test_a_planes_disparity_is_found_and_refocusing_there_makes_it_sharp(disparity):
    lf, inner = plane_at(disparity), np.s_[15:-15, 15:-15]
    assert np.median(estimate_depth(lf).disparity[inner]) == pytest.approx(disparity, abs=0.02)
    sharp, blurred = (np.abs(refocus(lf, d) - lf.centre)[inner].mean() for d in (disparity, disparity + 1))
    assert sharp < 0.1 * blurred


@pytest.mark.parametrize("distance_mm", [550, 730, 890, 1500])
def test_a_planes_depth_comes_out_in_millimetres(calibrated, distance_mm):
    rig, _, outcome = calibrated
    found = estimate_depth(decode_views(frame_of(rig, "lf", textured_plane(distance_mm)), outcome.calibration.lf))
    assert np.nanmedian(depth_mm(outcome.calibration.intrinsics.values, found.disparity)) == pytest.approx(
        distance_mm, rel=0.01 if 700 < distance_mm < 900 else 0.02
    )


def test_depth_of_hci_town(tmp_path, rig):
    town = public_data("lightfields/hci_new/town")
    rig("depth", town, "-o", tmp_path)
    errors = cv2.imread(tmp_path / "disparity.pfm", -1) - cv2.imread(town / "gt_disp_lowres.pfm", -1)
    assert (np.abs(errors) > 0.07).mean() < 0.08
