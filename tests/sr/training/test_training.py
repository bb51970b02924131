import csv
import math
import os
import subprocess
import sys
import time
from itertools import islice
from unittest import mock

import numpy as np
import pytest
import torch
from filelock import FileLock

from lfrig.sr.data.rendered import RenderedScenes
from lfrig.sr.data.samples import one_size_down
from lfrig.sr.evaluation import evaluate
from lfrig.sr.models import load_model, read_tensors, write_tensors
from lfrig.sr.networks.hlfssr import HLFSSR
from lfrig.sr.networks.mpvr import MPVR
from lfrig.sr.networks.warp import Warp
from lfrig.sr.ops.pixels import resize
from lfrig.sr.ops.stereo import estimate_disparity
from lfrig.sr.scenes.clutter import texture_bank
from lfrig.sr.training.batches import Batches, spare_cores
from lfrig.sr.training.judging import Judge
from lfrig.sr.training.plan import make_plan
from lfrig.sr.training.recipes import epi_gradient_loss, stages_for, supervised_loss
from lfrig.sr.training.run import State
from lfrig.sr.training.settings import Settings
from lfrig.sr.training.soap import Soap
from simulated import public_data

TINY = ["--rendered", "--channels", 8, "--blocks", 1, "--patch", 8, "--batch", 2, "--device", "cpu"]


@pytest.fixture(scope="module")
def sample():
    return RenderedScenes(texture_bank(None), 3, 0).sample(np.random.default_rng(7), 24, 2)


def test_flips_turn_space_and_angle_together(sample):
    def typical_disparity(sample):
        views = sample.lr.flatten(0, 1)[None]
        return float(estimate_disparity(views[:, 4:5], views, sample.offsets.flatten(0, 1)[None]).median())

    assert abs(typical_disparity(sample)) > 0.2
    for seed in range(12):
        turned = sample.flipped(np.random.default_rng(seed))
        assert typical_disparity(turned) == pytest.approx(typical_disparity(sample), abs=0.02)
        assert torch.equal(turned.hr[0], turned.truth[1, 1]) and torch.equal(turned.offsets, sample.offsets)


def test_the_epi_loss_sees_parallax_but_not_a_level(sample):
    truth = sample.truth[None]
    assert epi_gradient_loss(truth + 0.1, truth) < 1e-6 < 0.005 < epi_gradient_loss(truth.flip(2), truth)


def test_the_papers_loss_is_blind_to_detail_that_cancels_in_a_group_and_the_stable_one_is_not(sample):
    class Fixed(HLFSSR):
        def forward(self, lr, hr):
            return self.answer

    stripes = 0.03 * torch.cos(torch.arange(48) * torch.pi)  # finer than a view's pixel
    signs = torch.tensor([[1, 1, -1], [1, 0, -1], [1, -1, -1]])[..., None, None]
    rises = {}
    for recipe in ("paper", "stable"):
        torch.manual_seed(0)
        network = Fixed(channels=8, blocks=1)
        *_, last = stages_for(recipe, network, False, network.loss, ())
        losses = []
        for network.answer in (sample.truth[None], sample.truth[None] + signs * stripes):
            torch.manual_seed(1)
            losses.append(last.loss(sample.batched()).item())
        rises[recipe] = losses[1] - losses[0]
    assert rises["paper"] < 0.002 and rises["stable"] > 0.03


def test_a_rigs_views_are_reduced_as_microlenses_sample_and_the_papers_by_bicubic(sample):
    def pooled(views):
        return torch.nn.functional.avg_pool2d(views.flatten(0, 2), 2).reshape(
            1, 3, 3, *(n // 2 for n in views.shape[-2:])
        )

    clean = sample.batched()
    papers, rigs = (one_size_down(batch) for batch in (clean, clean._replace(lr=pooled(clean.truth))))
    torch.testing.assert_close(papers.lr, resize(papers.truth, 0.5))
    torch.testing.assert_close(rigs.lr, pooled(rigs.truth))


@pytest.mark.parametrize("device", ["meta", "cpu"])
@pytest.mark.parametrize(
    ("kind", "recipe", "real"),
    [
        (Warp, "supervised", False),
        (Warp, "half-size", True),
        (MPVR, "supervised", False),
        (HLFSSR, "stable", False),
        (HLFSSR, "stable", True),
    ],
)
def test_every_loss_stays_on_its_device_and_runs_in_mixed_precision(sample, device, kind, recipe, real):
    """What can be checked of the CUDA path without CUDA."""
    network = kind(channels=8, blocks=1, **{"views": 3} if kind is MPVR else {})
    for stage in stages_for(recipe, network, real, network.loss, ()):
        stage.module.to(device)
        with torch.autocast("cpu", torch.bfloat16, enabled=device == "cpu"):
            loss = stage.loss(sample.batched().to(device))
        loss.backward()
        assert loss.device.type == device and loss.dtype == torch.float32 and (loss.is_meta or loss.isfinite())


def test_soap_learns_from_nearly_alike_inputs_where_adam_stalls():
    torch.manual_seed(0)
    truth, errors = torch.randn(8, 12), {}
    for kind in (torch.optim.Adam, Soap):
        weights = torch.zeros(8, 12, requires_grad=True)
        optimiser = kind([weights])
        for step in range(500):
            inputs = torch.randn(64, 1) + 0.05 * torch.randn(64, 12)
            rate = 0.05 * (1 - step / 500)
            weights.grad = None
            (inputs @ (weights - truth).T).square().mean().log().backward()
            if kind is Soap:
                optimiser.rate.fill_(rate)
                optimiser.step()
                optimiser.refresh(step + 1)
            else:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
        errors[kind] = (weights - truth).square().mean()
    assert errors[Soap] < errors[torch.optim.Adam] / 100


@pytest.mark.parametrize(("reuse", "fewest", "most"), [(1, 1200, 1200), (None, 140, 165), (50, 24, 36)])
def test_scenes_are_rendered_less_often_the_more_they_are_reused(tmp_path, sample, reuse, fewest, most):
    source = mock.Mock(reuse=RenderedScenes.reuse, **{"sample.return_value": sample})
    batches = Batches(mock.Mock(source=source, scales=(2,)), Settings(tmp_path, batch=1, reuse=reuse), 0)
    assert len(list(islice(batches, 1200))) == 1200
    assert fewest <= source.sample.call_count <= most


@pytest.mark.parametrize(("cores", "workers"), [(1, 0), (2, 1), (8, 6), (12, 6), (64, 12)])
def test_no_two_workers_share_a_pool_of_scenes(monkeypatch, cores, workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(cores), raising=False)
    assert spare_cores() == workers


def test_a_batch_that_overflows_does_not_spoil_the_weights(tmp_path, rig, monkeypatch):
    factors = iter([1, math.inf, 1, math.nan, 1])
    monkeypatch.setattr(
        "lfrig.sr.training.recipes.supervised_loss", lambda *given: supervised_loss(*given) * next(factors)
    )
    rig("train", *TINY, "--rig-share", 0, "--steps", 5, "-o", tmp_path / "w.safetensors")
    tensors, _ = read_tensors(tmp_path / "w.run/state.safetensors")
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_a_killed_run_resumes_to_the_very_same_weights(tmp_path, rig):
    arguments = ["train", "--model", "warp", *TINY, "--scale", 2, "--steps", 24, "-o"]
    whole = rig(*arguments, tmp_path / "whole.safetensors", "--json")
    assert whole["validation"]["kept"] > whole["validation"]["start"]
    run = subprocess.Popen([sys.executable, "-m", "lfrig.cli", *map(str, arguments), tmp_path / "cut.safetensors"])
    while not (tmp_path / "cut.run/state.safetensors").exists() and run.poll() is None:
        time.sleep(0.01)
    run.kill()
    run.wait()
    assert not (tmp_path / "cut.safetensors").exists()
    assert "another --seed" in rig(*arguments, tmp_path / "cut.safetensors", "--seed", 5, status=1)
    rig(*arguments, tmp_path / "cut.safetensors")
    torch.testing.assert_close(
        *(read_tensors(tmp_path / f"{name}.safetensors")[0] for name in ("whole", "cut")), atol=0, rtol=0
    )
    assert (tmp_path / "cut.run/curves.png").is_file()


@pytest.mark.parametrize("name", ["mpvr", "label-free"])
def test_weights_of_another_scale_keep_each_filter_over_the_same_part_of_a_pixel(name):
    at_x2 = load_model(name, 2, "cpu").network
    at_x4 = at_x2.at_scale(4)
    for layer in at_x2.subpixel_layers:
        features = torch.randn(1, at_x2.get_submodule(layer).in_channels, 5, 7)
        coarse, fine = (
            torch.pixel_shuffle(net.get_submodule(layer)(features), net.scales[0]) for net in (at_x2, at_x4)
        )
        torch.testing.assert_close(fine, coarse.repeat_interleave(2, 2).repeat_interleave(2, 3), atol=1e-4, rtol=0)
    torch.testing.assert_close(at_x4.at_scale(2).state_dict(), at_x2.state_dict())


def test_a_run_starts_from_weights_of_another_scale_with_the_loss_that_is_asked_for(tmp_path, rig):
    start = load_model("mpvr", 2).file
    settings = [
        "--rendered",
        "--rig-share",
        0,
        "--patch",
        8,
        "--batch",
        1,
        "--steps",
        1,
        "-o",
        tmp_path / "a.safetensors",
    ]
    rig("train", "--model", "mpvr", "--start", start, "--scale", 4, "--loss", "log-mse", *settings)
    trained = load_model(tmp_path / "a.safetensors")
    assert trained.scale == 4 and trained.card["started_from"] == load_model(start).card
    *_, last = csv.DictReader((tmp_path / "a.run/log.csv").read_text().splitlines())
    assert float(last["loss"]) < 0  # which L1 never is
    assert "Leave out --loss" in rig("train", "--model", "warp", "--loss", "l1-epi", *settings, status=1)


def test_a_resumed_run_does_not_trust_a_score_from_other_samples(tmp_path, rig):
    arguments = ["train", "--model", "warp", *TINY, "--rig-share", 0, "-o", tmp_path / "a.safetensors", "--json"]
    first = rig(*arguments, "--steps", 2)
    tensors, description = read_tensors(tmp_path / "a.run/state.safetensors")
    description["state"]["best_score"] = 99.0
    write_tensors(tmp_path / "a.run/state.safetensors", tensors, description)
    assert rig(*arguments, "--steps", 2)["validation"] == first["validation"]


def test_the_label_free_weights_saw_no_true_side_view_and_pass_the_papers_score():
    model = load_model("label-free")
    card = model.card
    while card != "scratch":
        assert card["recipe"] in ("stable", "half-size")
        card = card["started_from"]
    assert evaluate(public_data("lightfields/hci_new"), model)["mean"]["psnr_db"] > 40.8


def test_a_run_that_another_command_holds_is_left_alone(tmp_path, rig):
    (tmp_path / "a.run").mkdir()
    with FileLock(tmp_path / "a.run/.lock"):
        output = rig("train", *TINY, "--model", "mpvr", "--steps", 1, "-o", tmp_path / "a.safetensors", status=1)
    assert "another command" in output and not list(tmp_path.rglob("*.safetensors"))


def test_a_run_that_only_does_harm_hands_back_what_it_was_given(tmp_path, rig):
    out = tmp_path / "a.safetensors"
    card = rig(
        "train",
        "--model",
        "warp",
        "--rendered",
        "--patch",
        8,
        "--batch",
        1,
        "--steps",
        2,
        "--rate",
        5,
        "-o",
        out,
        "--json",
    )
    assert card["kept_step"] == 0
    torch.testing.assert_close(
        load_model(out).network.state_dict(), load_model("warp").network.state_dict(), atol=0, rtol=0
    )


def test_a_workspaces_dataset_trains_all_stages_and_the_preview_uses_the_result(workspace, rig):
    card = rig("-C", workspace.root, "train", *TINY[1:], "--steps", 36, "--json")
    assert (card["recipe"], card["validation"]["score"]) == ("stable", "label_free_db")
    log = (workspace.root / "weights/hlfssr.run/log.csv").read_text()
    assert "cvs" in log and "network" in log
    assert next(csv.DictReader(log.splitlines()))["rendered_db"]  # the veto holds with no rehearsal too
    assert rig("-C", workspace.root, "preview", "--model", "hlfssr", "--json")["weights"] == "hlfssr.safetensors"
    scores = rig("evaluate", workspace.root / "dataset", "--model", card["weights"], "--split", "all", "--json")
    assert scores["label_free"] and len(scores["scenes"]) == 3


def test_tuning_warp_on_a_dataset_raises_its_label_free_score_and_keeps_its_rendered_one(
    finished_workspace, tmp_path, rig
):
    settings = ["--model", "warp", "--patch", 16, "--batch", 2, "--steps", 12, "-o", tmp_path / "a.safetensors"]
    card = rig("train", finished_workspace / "dataset", *settings, "--json")
    assert card["recipe"] == "half-size" and card["validation"]["kept"] > card["validation"]["start"] + 0.1
    rows = {int(row["step"]): row for row in csv.DictReader((tmp_path / "a.run/log.csv").read_text().splitlines())}
    assert float(rows[card["kept_step"]]["rendered_db"]) > float(rows[0]["rendered_db"]) - 0.5


def test_two_processes_train_one_network_on_folders_of_views(finished_workspace, tmp_path, rig):
    rig("export", finished_workspace / "dataset", "--to", "mat", "--views", 3, "-o", tmp_path / "scenes")
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        2,
        "-m",
        "lfrig.cli",
    ]
    arguments = [
        "train",
        tmp_path / "scenes",
        "--model",
        "mpvr",
        "--views",
        3,
        *TINY[1:],
        "--steps",
        6,
        "--papers-schedule",
    ]
    subprocess.run(
        list(map(str, [*launcher, *arguments, "-o", tmp_path / "a.safetensors"])),
        check=True,
        timeout=200,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    card = load_model(tmp_path / "a.safetensors").card
    assert card["steps"] == 6 and card["hardware"].startswith("2 x")


def test_a_step_that_gains_on_the_dataset_but_loses_on_rendered_shots_is_vetoed(finished_workspace, tmp_path):
    settings = Settings(tmp_path / "a.safetensors", (finished_workspace / "dataset",), "warp", patch=16)
    plan = make_plan(settings)
    judge = Judge(plan, plan.rig_shots(), settings.patch, torch.device("cpu"))
    state, best = State(), {}
    state.log.append(judge.judge(state, best))

    state.best_score = -math.inf  # whatever comes next is the best on the dataset
    for state.step, damage, kept_step in [(1, 0.3, 0), (2, -0.3, 2)]:
        plan.network.polish_out.bias.data += damage
        judge.judge(state, best)
        assert state.best_step == kept_step


def test_the_rendered_shots_that_guard_a_run_are_rendered_once_for_each_size(finished_workspace, tmp_path, monkeypatch):
    monkeypatch.setattr("lfrig.sr.cache.user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr("lfrig.sr.training.judging.GUARD_SAMPLES", 6)
    plan = make_plan(Settings(tmp_path / "a.safetensors", (finished_workspace / "dataset",), "warp", restore=False))
    rig_shots = plan.rig_shots()

    def guard(patch):
        with mock.patch.object(RenderedScenes, "sample", autospec=True, side_effect=RenderedScenes.sample) as sample:
            return Judge(plan, rig_shots, patch, torch.device("cpu")).guard, sample.call_count

    (first, rendered), (again, rendered_again), (_, rendered_larger) = map(guard, (12, 12, 16))
    assert (rendered, rendered_again, rendered_larger) == (6, 0, 6)
    torch.testing.assert_close(again, first, rtol=0, atol=0)
