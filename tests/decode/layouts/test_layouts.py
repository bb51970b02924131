import cv2
import h5py
import numpy as np
import pytest
import scipy.io

from lfrig.decode.errors import RigError
from lfrig.decode.layouts import read_light_field, write_light_field
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.calibration import read_calibration, write_calibration
from lfrig.decode.support.arrays import linear_to_srgb


@pytest.fixture
def lf():
    return LightField(np.random.default_rng(0).random((5, 5, 6, 9, 3), np.float32), np.ones((5, 5), bool))


@pytest.mark.parametrize("name", ["out.h5", "out"])
def test_a_light_field_survives_a_round_trip_and_views_are_picked_from_its_middle(tmp_path, lf, name):
    write_light_field(tmp_path / name, lf)
    np.testing.assert_allclose(read_light_field(tmp_path / name)[0].views, lf.views, atol=1e-4)
    np.testing.assert_allclose(read_light_field(tmp_path / name, 3, 2)[0].views, lf.views[::2, ::2], atol=1e-4)
    np.testing.assert_allclose(read_light_field(tmp_path / name, 3)[0].views, lf.views[1:4, 1:4], atol=1e-4)


def test_a_highlight_far_above_white_is_kept(tmp_path, lf):
    lf.views[1, 2, 3, 4] = 27
    write_light_field(tmp_path / "a.h5", lf)
    np.testing.assert_allclose(read_light_field(tmp_path / "a.h5")[0].views, lf.views, atol=3e-4)


@pytest.mark.parametrize(
    "name", ["view_{r1}_{c1}.PNG", "lf_{r1}_{c1}.png", "out_{r:02}_{c:02}_-8.1_3.2.png", "input_Cam{n:03}.png"]
)
def test_other_peoples_view_names_are_read_in_grid_order(tmp_path, name):
    for n, (r, c) in enumerate(np.ndindex(11, 11)):
        cv2.imwrite(tmp_path / name.format(r=r, c=c, r1=r + 1, c1=c + 1, n=n), np.full((2, 3), n, np.uint8))
    lf, bits = read_light_field(tmp_path)
    assert bits == 8 and np.round(linear_to_srgb(lf.views[:, :, 0, 0, 0]) * 255).ravel().tolist() == list(range(121))


def test_both_kinds_of_matlab_file_are_read(tmp_path, lf):
    scipy.io.savemat(tmp_path / "old.mat", {"LF": linear_to_srgb(lf.views)})
    with h5py.File(tmp_path / "new.mat", "w") as file:
        file["LF"] = linear_to_srgb(lf.views).T
    for name in ("old.mat", "new.mat"):
        np.testing.assert_allclose(read_light_field(tmp_path / name)[0].views, lf.views, atol=1e-5)


def test_missing_views_and_mixing_two_light_fields_are_refused(tmp_path, lf):
    write_light_field(tmp_path, lf)
    with pytest.raises(RigError, match="another light field"):
        write_light_field(tmp_path, lf.select(3))
    (tmp_path / "view_01_02.png").unlink()
    with pytest.raises(RigError, match="row 1, column 2"):
        read_light_field(tmp_path)


def test_a_file_from_a_newer_release_is_refused_by_name(tmp_path, lf):
    write_light_field(tmp_path / "a.h5", lf)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(RigError, match=r"a\.h5: has format version 99"):
        read_light_field(tmp_path / "a.h5")


def test_a_calibration_survives_a_round_trip(tmp_path, calibrated):
    before = calibrated[2].calibration
    write_calibration(before, tmp_path / "c.h5")
    after, pixels = read_calibration(tmp_path / "c.h5"), before.lf.grid.pixels()
    assert (after.intrinsics, after.colour) == (before.intrinsics, before.colour)
    np.testing.assert_array_equal(after.lf.sensor_points(pixels), before.lf.sensor_points(pixels))
    np.testing.assert_array_equal(after.alignment.hr_from_view(pixels), before.alignment.hr_from_view(pixels))
