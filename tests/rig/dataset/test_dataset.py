import configparser
import signal
import subprocess
import sys
from types import SimpleNamespace

import cv2
import h5py
import imageio.v3 as iio
import numpy as np
import pytest
import scipy.io

from lab import manifest_of
from lfrig.decode.layouts import read_light_field
from lfrig.decode.lightfield_file import read_h5
from lfrig.decode.manifest import split_of
from lfrig.decode.support.arrays import linear_to_srgb, linear_to_ycbcr
from lfrig.rig import dataset
from lfrig.rig.workspace import Workspace
from lfrig.sr.patches import Patches


def test_the_same_shots_give_the_same_bytes(workspace, rig, tmp_path):
    rig("-C", workspace.root, "build-dataset", "--out", tmp_path / "again")
    assert manifest_of(tmp_path / "again") == manifest_of(workspace.root / "dataset")


@pytest.mark.parametrize("name", ["pairs/scene-002.h5", "manifest.json", "README.md", "contact-sheet.html"])
def test_verify_finds_a_flipped_byte_and_a_missing_file(workspace, rig, name):
    path = workspace.root / "dataset" / name
    rig("-C", workspace.root, "verify")
    data = bytearray(path.read_bytes())
    data[data.index(b"parallax") if name == "manifest.json" else len(data) // 2] ^= 1
    path.write_bytes(data)
    assert list(rig("-C", workspace.root, "verify", "--json", status=1)["problems"]) == [name]
    path.unlink()
    rig("-C", workspace.root, "verify", status=1)
    rig("-C", workspace.root, "build-dataset")
    rig("-C", workspace.root, "verify")


# It kills itself as its second pair is about to replace the old one.
KILLED_BUILD = """
import os, pathlib, signal
from lfrig.cli import main
usual, pairs = pathlib.Path.replace, []
def replace(partial, path):
    pairs.extend([path] * (path.suffix == ".h5"))
    if len(pairs) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return usual(partial, path)
pathlib.Path.replace = replace
main(["build-dataset", "--views", "9"])
"""


def test_a_killed_build_verifies_and_resumes(workspace, rig):
    assert subprocess.run([sys.executable, "-c", KILLED_BUILD], cwd=workspace.root).returncode == -signal.SIGKILL
    assert list(workspace.root.glob("dataset/pairs/.*.partial"))
    rig("-C", workspace.root, "verify")
    assert rig("-C", workspace.root, "build-dataset", "--views", 9, "--json")["pairs"] == 3
    assert rig("-C", workspace.root, "verify", "--json") == {"pairs": 3, "problems": {}}
    assert not list(workspace.root.glob("dataset/pairs/.*"))


def test_one_bad_pair_stops_no_other_and_leaks_no_path(workspace, rig, tmp_path):
    raw = workspace.shot_folder("scene-002") / "hr.dng"
    raw.write_bytes(raw.read_bytes()[:9000])
    rig("-C", workspace.root, "reject", "scene-003")
    rig("-C", workspace.root, "build-dataset", "--out", tmp_path / "out", status=1)
    manifest = manifest_of(tmp_path / "out")
    assert [pair["name"] for pair in manifest["pairs"]] == ["scene-001"]
    assert [left["reason"].split(":")[0] for left in manifest["excluded"]] == [
        "shots/scene-002/hr.dng",
        "rejected by the operator",
    ]


def test_the_manifest_names_no_body(workspace, rig):
    shot = workspace.shot("scene-003")
    workspace.save(shot.changed(serials=["0123456789"], fault="the lf camera (0123456789) stayed busy"))
    rig("-C", workspace.root, "build-dataset")
    assert manifest_of(workspace.root / "dataset")["excluded"][0]["reason"] == "the lf camera ([serial]) stayed busy"


def test_a_retake_at_other_exposures_matches_its_arms_and_shares_its_split(workspace, rig):
    workspace.configure(lf={"shutter": "1/8"}, hr={"shutter": "1/8", "iso": 400})
    rig("-C", workspace.root, "capture", "--retake", "scene-001", "--tag", "dim")
    assert rig("-C", workspace.root, "build-dataset", "--json")["built"] == ["scene-001-002"]
    first, *_, retake = manifest_of(workspace.root / "dataset")["pairs"]
    assert (retake["scene"], retake["split"], retake["tags"]) == ("scene-001", first["split"], ["dim"])
    with h5py.File(workspace.root / "dataset" / retake["path"]) as file:
        np.testing.assert_allclose(file["hr_x2"][()].mean((0, 1)), file["lf"][9, 9].mean((0, 1)), rtol=0.01)


def test_the_splits_are_about_eighty_ten_ten():
    splits = [split_of(f"scene-{n:03}") for n in range(2000)]
    assert [round(splits.count(name) / 200) for name in ("train", "validation", "test")] == [8, 1, 1]


def test_no_room_and_another_workspaces_dataset_are_refused(workspace, rig, tmp_path, monkeypatch):
    assert "not from this workspace" in rig(
        "-C", Workspace.create(tmp_path / "b").root, "build-dataset", "--out", workspace.root / "dataset", status=1
    )
    monkeypatch.setattr(dataset.shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    assert "Free some space" in rig("-C", workspace.root, "build-dataset", "--out", tmp_path / "out", status=1)
    assert not (tmp_path / "out").exists()


def test_patches_are_cut_from_the_right_place(finished_workspace):
    patches = Patches(finished_workspace / "dataset", None, scale=4, side=16)
    with h5py.File(finished_workspace / "dataset/pairs/scene-001.h5") as file:
        np.testing.assert_array_equal(patches[1]["lf"], file["lf"][3::6, 3::6, :16, 16:32] / file.attrs["white_level"])
        np.testing.assert_array_equal(patches[1]["hr"], file["hr_x4"][:64, 64:128] / file.attrs["white_level"])


@pytest.mark.parametrize("stride", [6, 9])
def test_a_denoised_window_read_from_a_file_equals_that_of_the_whole(finished_workspace, stride):
    pair = finished_workspace / "dataset/pairs/scene-001.h5"
    whole, part = read_h5(pair).thinned(3, stride), read_h5(pair, 3, stride, (5, 9, 16), denoised=True)
    np.testing.assert_array_equal(part.views, whole.views[:, :, 5:21, 9:25])
    assert part.view_step == stride and not np.array_equal(whole.views, read_h5(pair, 3, stride).views)


@pytest.fixture
def exported(finished_workspace, rig, tmp_path):
    """Exports one pair, and returns the path with the pair's encoded views."""
    pair = finished_workspace / "dataset/pairs/scene-001.h5"

    def export(layout):
        (path,) = rig("export", pair, "--to", layout, "-o", tmp_path, "--json")["written"]
        return type(pair)(path), linear_to_srgb(np.minimum(read_light_field(pair)[0].views, 1))

    return export


@pytest.mark.parametrize(
    ("layout", "views", "tolerance"),
    [("mat", np.s_[3:16:3], 1e-5), ("hci", np.s_[5:14], 0.003), ("views", np.s_[:], 1e-4)],
)
def test_exports_read_back(exported, layout, views, tolerance):
    path, truth = exported(layout)
    np.testing.assert_allclose(linear_to_srgb(read_light_field(path)[0].views), truth[views, views], atol=tolerance)


def test_the_mat_file_is_indexed_as_basiclfsr_indexes_it(exported):
    path, truth = exported("mat")
    np.testing.assert_allclose(scipy.io.loadmat(path)["LF"][0, 4], truth[3, 15], atol=1e-5)


def test_basiclfsrs_mosaic_is_stored_transposed_and_reads_back(exported):
    path, truth = exported("basiclfsr")
    height, width = (n // 4 * 4 for n in truth.shape[2:4])
    luma = (truth[6, 15, :height, :width] @ [65.481, 128.553, 24.966] + 16) / 255
    with h5py.File(path) as file:
        np.testing.assert_allclose(file["Hr_SAI_y"][()].T[height : 2 * height, 4 * width :], luma, atol=1e-5)
        assert file["Lr_SAI_y"].shape == (5 * width // 2, 5 * height // 2) and file["Sr_SAI_cbcr"].shape == (
            2,
            5 * width,
            5 * height,
        )
    assert np.median(np.abs(linear_to_ycbcr(read_light_field(path)[0].views[1, 4])[..., 0] - luma)) < 1e-5


def test_the_hci_folder_numbers_rows_first_and_states_the_geometry(exported):
    path, truth = exported("hci")
    np.testing.assert_allclose(cv2.imread(path / "input_Cam010.png")[..., ::-1] / 255, truth[6, 6], atol=0.003)
    parser = configparser.ConfigParser()
    parser.read(path / "parameters.cfg")
    assert parser.getfloat("extrinsics", "focus_distance_m") == pytest.approx(0.8, rel=0.01)
    assert parser.getfloat("meta", "disp_min") < 0 < parser.getfloat("meta", "disp_max")


def test_the_eslf_interleaves_views_and_marks_the_valid_ones(exported, rig, tmp_path):
    path, truth = exported("eslf")
    image = cv2.imread(path, -1) / 65535
    np.testing.assert_allclose(image[5::19, 12::19, 2::-1], truth[5, 12], atol=1e-4)
    assert image[0, 0, 3] == 0 and image[9, 9, 3] == 1
    np.testing.assert_allclose(linear_to_srgb(read_light_field(path, 3, 4)[0].views), truth[5:14:4, 5:14:4], atol=1e-4)
    assert rig("sr", path, "--model", "bicubic", "--views", 3, "-o", tmp_path / "sr.h5", "--json")["shape"][:2] == [
        3,
        3,
    ]


def test_the_animation_moves(exported):
    frames = iio.imread(exported("gif")[0], index=None)
    assert len(frames) > 12 and np.abs(frames[0].astype(int) - frames[len(frames) // 2]).mean() > 1
