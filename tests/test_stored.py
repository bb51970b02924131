"""What an earlier release stored must open, whole. Add an archive for each new format; never change an old one."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from lfrig.decode.layouts import read_light_field
from lfrig.rig.workspace import Workspace
from lfrig.sr.models import load_model


@pytest.fixture(params=sorted(Path(__file__).parent.glob("stored/format-*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    return Workspace(tmp_path)


def test_a_stored_workspace_and_dataset_open_and_verify(stored, rig):
    state = rig("-C", stored.root, "status", "--json")
    assert (state["calibration"], state["missing"], state["dataset_pairs"]) == ("0001", [], 1)
    assert rig("-C", stored.root, "verify", "--json") == {"pairs": 1, "problems": {}}


def test_a_stored_calibration_still_decodes_its_shot_to_the_stored_pair(stored, rig):
    before = read_light_field(stored.root / "dataset/pairs/scene-001.h5")[0]
    shutil.rmtree(stored.root / "dataset")
    rig("-C", stored.root, "build-dataset", "--views", 3, "--scales", 2)
    after = read_light_field(stored.root / "dataset/pairs/scene-001.h5")[0]
    np.testing.assert_allclose(after.views, before.views, atol=2e-3)
    assert before.camera_model and after.camera_model == before.camera_model


def test_stored_weights_load_with_their_card_and_run(stored, rig):
    assert load_model(stored.root / "weights/warp.safetensors").card["steps"] == 1
    assert rig("-C", stored.root, "preview", "--json")["weights"] == "warp.safetensors"


@pytest.mark.parametrize("version", [1, 2])
def test_stored_weights_compute_what_they_did_and_their_run_goes_on(version, tmp_path, rig):
    with zipfile.ZipFile(Path(__file__).parent / f"stored/training-{version}.zip") as archive:
        archive.extractall(tmp_path)
    weights, example = tmp_path / "warp.safetensors", np.load(tmp_path / "example.npz")
    result = load_model(weights, device="cpu").network(*(torch.from_numpy(example[name]) for name in ("lr", "hr")))
    np.testing.assert_allclose(result, example["result"], atol=1e-4)

    settings = ["--rendered", "--channels", 8, "--blocks", 1, "--patch", 8, "--batch", 2, "--scale", 2, "--rate", 0.01]
    card = rig("train", "--model", "warp", *settings, "--steps", 13, "-o", weights, "--json")
    log = (tmp_path / "warp.run/log.csv").read_text().splitlines()
    assert card["steps"] == 13 and [row.split(",")[0] for row in log[-2:]] == ["12", "13"]
