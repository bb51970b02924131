import cv2
import h5py
import numpy as np
import tifffile

import foreign_rig
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.loading import load_calibration
from simulated import psnr, rms


def test_files_that_the_simulator_did_not_make_give_an_upright_aligned_colour_true_pair(tmp_path, rig):
    root = tmp_path / "rig"
    rig("init", root)
    shots = [("scene", 0), ("dark", 0), ("white", 0), ("chart", 1), ("board", 0), ("board", 1), ("board", 2)]
    for seed, (kind, n) in enumerate(shots):
        lf, hr = foreign_rig.frames(foreign_rig.picture(kind, n), seed, *((0.6, 1.3) if kind == "scene" else (1, 1)))
        cv2.imwrite(tmp_path / "lf.PNG", lf[..., ::-1])
        tifffile.imwrite(tmp_path / "hr.tif", hr)
        rig("-C", root, "import", "--as", kind, "--lf", tmp_path / "lf.PNG", "--hr", tmp_path / "hr.tif")
    summary = rig("-C", root, "calibrate", "--json")["summary"]
    rig("-C", root, "build-dataset")
    assert abs(summary["lattice"]["pitch_px"] - foreign_rig.PITCH) < 0.005
    assert summary["views"]["lf_mirrored"] and summary["colour"]["between_arms_delta_e"] < 0.5
    assert "intrinsics" not in summary  # flat pictures show no parallax, so no depth may be claimed

    workspace = Workspace(root)
    calibration = load_calibration(workspace, workspace.calibrations()[0])
    pixels = calibration.lf.grid.pixels(4)
    where = foreign_rig.world_from_lf(calibration.lf.sensor_points(pixels))
    assert (where[-1, -1] > where[0, 0]).all()
    assert rms(foreign_rig.world_from_hr(calibration.alignment.hr_from_view(pixels)) - where) / foreign_rig.FINE < 0.08
    with h5py.File(root / "dataset/pairs/scene-001.h5") as file:
        lf, hr = (file[name][()] / file.attrs["white_level"] for name in ("lf", "hr_x4"))
    assert lf.shape[:2] == (11, 11)
    assert psnr(hr, cv2.remap(foreign_rig.picture("scene"), where.astype(np.float32), None, cv2.INTER_LINEAR)) > 34
    np.testing.assert_allclose(lf[5, 5].mean((0, 1)), hr.mean((0, 1)), rtol=0.02)
