import shutil

import numpy as np
import pytest
import torch
from torch import nn

from lfrig.decode.errors import RigError
from lfrig.sr.evaluation import compare, evaluate, lpips
from lfrig.sr.evaluation.lpips import Lpips
from lfrig.sr.models import load_model
from simulated import public_data

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def scenes(finished_workspace, tmp_path_factory, rig):
    folder = tmp_path_factory.mktemp("scenes")
    rig("export", finished_workspace / "dataset/pairs/scene-001.h5", "--to", "views", "--views", 5, "-o", folder)
    return folder


def test_a_dataset_is_scored_on_its_test_split_and_a_pair_scores_the_same_anywhere(workspace, tmp_path, rig):
    score = ["evaluate", workspace.dataset_folder, "--model", "bicubic"]
    rig("-C", workspace.root, "edit", "scene-001", "scene-002", "scene-003", "--split", "train")
    assert "the validation split is empty" in rig("-C", workspace.root, "build-dataset")
    assert "rig edit NAME --split test" in rig(*score, status=1)
    rig("-C", workspace.root, "edit", "scene-002", "--split", "test")
    rig("-C", workspace.root, "build-dataset")

    found = rig(*score, "--json")
    assert list(found["scenes"]) == ["scene-002"] and "the test split" in found["method"]
    assert len(rig(*score, "--split", "all", "--json")["scenes"]) == 3
    alone = shutil.copy(workspace.dataset_folder / "pairs/scene-002.h5", tmp_path)
    assert evaluate(alone, load_model("bicubic"))["mean"] == found["mean"]
    assert "Name its dataset" in rig("train", alone, "-o", tmp_path / "a.safetensors", status=1)


def test_no_method_is_scored_on_a_centre_view_that_one_was_given(scenes, tmp_path, rig):
    def counts_centre(summary):
        views = np.ravel(summary["scenes"]["scene-001"]["views"]["psnr_db"])
        whole = summary["mean"]["psnr_db"] == pytest.approx(views.mean(), abs=1e-4)
        assert whole != (summary["mean"]["psnr_db"] == pytest.approx(np.delete(views, 12).mean(), abs=1e-4))
        return whole

    bicubic, warp = load_model("bicubic"), load_model("warp")
    assert counts_centre(evaluate(scenes, bicubic, "mpvr"))
    both = compare([scenes], [bicubic, warp], protocol="mpvr", exhibits=0)
    assert not counts_centre(both.summary("warp")) and not counts_centre(both.summary("bicubic"))

    rig("evaluate", scenes, "--protocol", "mpvr", "--inputs", tmp_path / "in")
    given = tmp_path / "in/scene-001"
    rig("sr", given, "--hr", given / "hr.png", "-o", tmp_path / "out/scene-001")
    assert not counts_centre(compare([scenes], [], {"theirs": tmp_path / "out"}, protocol="mpvr").summary("theirs"))


def test_the_protocol_decides_the_views_whatever_the_model(scenes):
    mpvr = load_model("mpvr")
    own, other = (evaluate(scenes, mpvr, protocol)["scenes"]["scene-001"] for protocol in (None, "hlfssr"))
    central = np.array(own["views"]["psnr_db"])[1:4, 1:4]
    assert other["psnr_db"] == pytest.approx(np.delete(central, 4).mean(), abs=1e-4)
    with pytest.raises(RigError, match="cannot be scored on 5x5"):
        evaluate(scenes, load_model("hlfssr"), "mpvr")


def test_results_that_are_missing_or_of_another_size_are_refused(scenes, tmp_path, rig):
    rig("sr", scenes / "scene-001", "--model", "bicubic", "-o", tmp_path / "other")
    assert "has no result for scene-001" in rig("evaluate", scenes, "--results", f"a={tmp_path}", status=1)
    assert "--inputs" in rig("evaluate", scenes, "--results", f"a={tmp_path}/other", status=1)


def test_bicubic_scores_as_published():
    scores = evaluate(public_data("lightfields/hci_old"), load_model("bicubic", 4), "mpvr", ssim_range=2)
    assert scores["mean"]["psnr_db"] == pytest.approx(32.42, abs=0.02)  # the MPVR paper
    assert scores["mean"]["ssim"] == pytest.approx(0.9344, abs=0.001)  # BasicLFSR's table


def test_lpips_with_vgg_equals_its_authors_code(scenes):
    try:
        vgg = Lpips("vgg", CPU)
    except RigError as error:
        pytest.skip(str(error))
    y, x = torch.meshgrid(torch.arange(48.0), torch.arange(64.0), indexing="ij")
    a, b = (0.5 + 0.4 * torch.sin(x * y / period) for period in (90, 93))
    assert vgg.distance(vgg.features(a), vgg.features(b)) == pytest.approx(0.01423, abs=1e-4)  # by lpips 0.1.4

    found = compare([scenes], [load_model("bicubic"), load_model("warp")], lpips="vgg", exhibits=0)
    blurred, sharp = (found.summary(name) for name in found.methods)
    assert sharp["mean"]["lpips"] < blurred["mean"]["lpips"] and "LPIPS with VGG" in sharp["method"]


def test_lpips_is_alexnets_by_default_and_says_when_that_cannot_be_had(scenes, tmp_path, monkeypatch):
    monkeypatch.delenv("LFRIG_LPIPS")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(lpips, "ALEXNET_URL", (tmp_path / "alexnet.pth").as_uri())
    found = compare([scenes], [load_model("bicubic")], exhibits=0)
    assert found.lpips is None and "LPIPS was left out" in found.warnings[0]
    with pytest.raises(RigError, match="could not be downloaded"):
        compare([scenes], [load_model("bicubic")], lpips="alex")

    # torchvision's layers, with random weights
    features = nn.Sequential(
        *(nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(192, 384, 3, padding=1), nn.ReLU(), nn.Conv2d(384, 256, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(256, 256, 3, padding=1), nn.ReLU()),
    )
    torch.save(features.state_dict(prefix="features."), tmp_path / "alexnet.pth")
    grey = torch.rand(64, 80)
    shift, scale = torch.tensor([[-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]])[..., None, None]
    for found, end in zip(Lpips("alex", CPU).features(grey), (2, 5, 8, 10, 12), strict=True):
        expected = features[:end]((2 * grey[None, None] - 1 - shift) / scale)
        torch.testing.assert_close(found, expected / expected.norm(dim=1, keepdim=True), atol=1e-4, rtol=0)
    assert evaluate(scenes, load_model("bicubic"))["lpips_network"] == "AlexNet"
