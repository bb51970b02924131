"""One rule for all that commands write."""

import resource
import shutil
import subprocess
import sys

import pytest

from lab import manifest_of
from lfrig.decode.layouts import read_light_field
from lfrig.sr.models import BUNDLED

BICUBIC = ["--model", "bicubic"]
TRAIN = ["--model", "warp", "--patch", 16, "--batch", 1, "--steps", 1, "--start", "scratch", "--channels", 8]


@pytest.fixture
def pair(workspace):
    return workspace.dataset_folder / "pairs/scene-001.h5"


def names_in(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_input_a_raw_a_calibration_and_a_pair_are_never_replaced(workspace, pair, rig, tmp_path):
    (eslf,) = rig("export", pair, "--to", "eslf", "-o", tmp_path / "out", "--json")["written"]
    raw, white = (workspace.shot_folder(name) / "lf.dng" for name in ("scene-001", "white-001"))
    before = contents(tmp_path)
    for *words, out in [
        ["refocus", eslf, eslf],
        ["sr", pair, *BICUBIC, pair.with_stem("scene-002")],
        ["sr", pair, *BICUBIC, workspace.calibration_folder("0001") / "calibration.h5"],
        ["decode", raw, "--white", white, pair],
        ["depth", pair, raw.parent],
    ]:
        rig(*words, "-o", out, "--force", status=1)
    rig("lattice", white, "--centres", raw, status=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["views", "a.h5"])
def test_a_light_field_is_replaced_whole_by_the_command_that_wrote_it_and_by_another_only_by_force(
    workspace, pair, rig, tmp_path, name
):
    out, folder = tmp_path / name, workspace.shot_folder
    rig("sr", pair, *BICUBIC, "--views", 5, "-o", out)
    rig("sr", pair, *BICUBIC, "-o", out)
    decode = ["decode", folder("scene-001") / "lf.dng", "--white", folder("white-001") / "lf.dng", "--views", 1]
    assert "--force" in rig(*decode, "-o", out, status=1)
    assert read_light_field(out)[0].valid_views.shape == (3, 3)
    rig(*decode, "-o", out, "--force")
    assert read_light_field(out)[0].valid_views.shape == (1, 1) and not list(tmp_path.glob(".*"))


def test_no_stale_file_stays_among_the_new_and_no_other_file_goes(pair, rig, tmp_path):
    out = tmp_path / "out"
    rig("refocus", pair, "--stack", 4, "-o", out)
    (out / "notes.txt").write_text("mine")
    rig("refocus", pair, "--stack", 2, "-o", out)
    assert names_in(out) == ["focus_000.png", "focus_001.png", "notes.txt"]

    rig("sr", pair, *BICUBIC, "-o", tmp_path / "plain.h5")
    for source in (pair, tmp_path / "plain.h5"):
        rig("depth", source, "-o", tmp_path / "depth")
    assert names_in(tmp_path / "depth") == ["confidence.pfm", "disparity.pfm", "disparity.png"]


def test_an_export_follows_its_dataset_and_heeds_the_stride(workspace, rig, tmp_path):
    export = ["-C", workspace.root, "export", "--to", "views", "-o", tmp_path / "out"]
    rig(*export, "--stride", 4)
    assert read_light_field(tmp_path / "out/scene-003")[0].valid_views.shape == (5, 5)
    rig("-C", workspace.root, "reject", "scene-003")
    rig("-C", workspace.root, "build-dataset")
    rig(*export, "--views", 3)
    assert names_in(tmp_path / "out") == ["scene-001", "scene-002", "splits.csv"]
    assert len(names_in(tmp_path / "out/scene-001")) == 12  # with two HR images and views.json


def test_evaluate_heeds_the_stride_on_a_dataset(finished_workspace, rig):
    near, wide = (
        rig("evaluate", finished_workspace / "dataset/pairs", *BICUBIC, "--stride", k, "--json") for k in (1, 6)
    )
    assert near["mean"]["psnr_db"] != wide["mean"]["psnr_db"]


def test_a_dataset_does_not_overwrite_someones_readme(workspace, rig, tmp_path):
    (tmp_path / "mine/pairs").mkdir(parents=True)
    (tmp_path / "mine/README.md").write_text("mine")
    assert "--force" in rig("-C", workspace.root, "build-dataset", "--out", tmp_path / "mine", status=1)
    assert (tmp_path / "mine/README.md").read_text() == "mine"


def test_a_full_disk_is_a_message_and_costs_no_pair(workspace, rig):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    before = manifest_of(workspace.dataset_folder)["pairs"]
    command = [sys.executable, "-m", "lfrig.cli", "-C", workspace.root, "build-dataset", "--views", "9"]
    result = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    assert result.returncode == 1 and "File too large" in result.stderr and "Traceback" not in result.stderr
    assert manifest_of(workspace.dataset_folder)["pairs"] == before
    assert rig("-C", workspace.root, "verify", "--json") == {"pairs": 3, "problems": {}}


def test_training_notices_new_data_and_spares_weights_that_it_did_not_write(workspace, rig, tmp_path):
    out, dataset = tmp_path / "a.safetensors", workspace.dataset_folder
    first = rig("train", dataset, *TRAIN, "-o", out, "--json")
    rig("-C", workspace.root, "reject", "scene-002")
    rig("-C", workspace.root, "build-dataset")
    assert rig("train", dataset, *TRAIN, "-o", out, "--json")["validation"] != first["validation"]

    shutil.copy(BUNDLED / "warp.safetensors", out)
    assert "--force" in rig("train", dataset, *TRAIN, "-o", out, status=1)
    assert out.read_bytes() == (BUNDLED / "warp.safetensors").read_bytes()
    assert "not a built dataset" in rig("train", dataset, workspace.root / "shots", "-o", tmp_path / "b", status=1)
