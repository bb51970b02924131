"""Every CUDA path. Where there is no GPU, tensors pretend to be on one."""

import os
import re
import shlex
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from pretend_cuda import pretend_cuda
from torch import distributed

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.lightfield_file import read_h5, read_h5_hr
from lfrig.decode.support.arrays import linear_to_srgb
from lfrig.sr.evaluation import compare
from lfrig.sr.inference import ViewRenderer, super_resolve
from lfrig.sr.models import load_model, read_description
from lfrig.sr.ops.pixels import has_fast_bfloat16
from lfrig.sr.self_test import try_models
from lfrig.sr.training import replay, soap
from lfrig.sr.training.batches import spare_cores
from lfrig.sr.training.processes import joined
from lfrig.sr.training.settings import Settings
from lfrig.sr.training.trainer import train

pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory")
HAS_GPU = torch.cuda.is_available()
WINDOW = (8, 8, 20)


def cuda():
    return nullcontext() if HAS_GPU else pretend_cuda()


def decibels(a, b):
    return -10 * np.log10(np.mean((linear_to_srgb(a) - linear_to_srgb(b)) ** 2) + 1e-15)


@pytest.fixture(scope="module")
def pair(finished_workspace):
    path = finished_workspace / "dataset/pairs/scene-001.h5"
    return read_h5(path, window=WINDOW), {scale: read_h5_hr(path, scale, WINDOW) for scale in (2, 4)}


def test_the_imitation_catches_a_tensor_on_the_wrong_device_and_rounds_as_autocast_does():
    with pretend_cuda():
        on_gpu = torch.full((2, 2), 300.0, device="cuda")
        for fault in (lambda: on_gpu + torch.ones(2), on_gpu.numpy, lambda: torch.ones(3)[on_gpu.long()[0] * 0]):
            with pytest.raises((RuntimeError, TypeError)):
                fault()
        for fault in (lambda: float(on_gpu[0, 0]), lambda: on_gpu[[1, 0]], lambda: on_gpu.new_tensor([1])):
            with pytest.raises(RuntimeError, match="recording"):
                replay.recorded(fault)()
        with torch.autocast("cuda", torch.float16):
            assert (on_gpu @ on_gpu).isinf().all()


def test_each_bundled_model_agrees_with_the_cpu():
    with cuda():
        trials = try_models("cuda", side_px=16)
    assert len(trials) == 6 and all(45 < trial.agreement_db < 110 for trial in trials), trials


def test_the_doctor_says_when_there_is_no_gpu(rig, monkeypatch):
    monkeypatch.setattr("lfrig.sr.models.torch.zeros", lambda *given, **named: torch.empty(1, device="cuda:99"))
    assert "device cuda is not available" in rig("doctor", "--gpu", status=1)


@pytest.mark.parametrize(("restore", "scale"), [(True, 2), (True, 4), (False, 2)])
def test_a_pairs_views_agree_with_the_cpu(pair, restore, scale):
    def views(device):
        renderer = ViewRenderer(pair[0], pair[1][scale], load_model("warp", scale, device, restore=restore))
        return np.array([*renderer.several([(9, 9), (4, 9), (12, 14)]), renderer.at(1.5, -2)])

    with cuda():
        on_gpu = views("cuda")
    assert 45 < decibels(on_gpu, views("cpu")) < 110


def test_scores_agree_with_the_cpu(finished_workspace):
    def score(device):
        pairs = [finished_workspace / "dataset/pairs/scene-001.h5"]
        return compare(pairs, [load_model("warp", 2, device)]).summary("warp")["mean"]["psnr_db"]

    with cuda():
        on_gpu = score("cuda")
    assert on_gpu == pytest.approx(score("cpu"), abs=0.2)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "hlfssr", "channels": 8, "blocks": 1, "recipe": "stable"},
        {"model": "hlfssr", "channels": 8, "blocks": 1, "recipe": "paper", "papers_schedule": True},
        {"model": "mpvr", "channels": 8, "blocks": 1},
        {"model": "warp", "channels": 8, "blocks": 1},
        {"model": "warp", "dataset": True},
        {"model": "restorer", "channels": 9, "blocks": 1},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_training_runs_and_resumes(tmp_path, finished_workspace, settings, monkeypatch):
    monkeypatch.setattr("lfrig.sr.training.plan.Plan.validation.__defaults__", (6,))
    monkeypatch.setattr("lfrig.sr.training.trainer.MOST_VALIDATIONS", 1)
    monkeypatch.setattr("lfrig.sr.data.rig_shots.RigShot.__init__.__defaults__", ([0],))
    settings = dict(settings)
    data = (finished_workspace / "dataset",) if settings.pop("dataset", False) else ()
    common = {"out": tmp_path / "w.safetensors", "data": data, "batch": 1, "patch": 12, "rig_share": 0, "workers": 0}
    with cuda():
        cards = [train(Settings(**common, **settings, steps=steps, device="cuda")) for steps in (9, 11)]
    assert cards[1]["steps"] == 11 and "CPU" not in cards[1]["hardware"] and np.isfinite(cards[1]["validation"]["kept"])


@pytest.mark.parametrize(("model", "recipe"), [("warp", "supervised"), ("mpvr", "supervised"), ("hlfssr", "stable")])
def test_replayed_steps_learn_what_plain_ones_do(tmp_path, monkeypatch, model, recipe):
    monkeypatch.setattr("lfrig.sr.training.plan.Plan.validation.__defaults__", (6,))
    monkeypatch.setattr("lfrig.sr.training.trainer.MOST_VALIDATIONS", 1)
    small = {"channels": 8, "blocks": 1, "batch": 1, "patch": 12, "rig_share": 0, "workers": 0, "steps": 14}

    def last_loss(name, cuda_graphs):
        out = tmp_path / f"{name}.safetensors"
        train(Settings(out, model=model, recipe=recipe, device="cuda", cuda_graphs=cuda_graphs, **small))
        return read_description(tmp_path / f"{name}.run/state.safetensors")["state"]["log"][-1]["loss"]

    with cuda(), mock.patch.object(replay, "recorded", wraps=replay.recorded) as recording:
        plain = last_loss("plain", cuda_graphs=False)
        assert not recording.called
        assert last_loss("replayed", cuda_graphs=True) == pytest.approx(plain, rel=0.005) and recording.called


@pytest.mark.parametrize(("name", "side", "room"), [("hlfssr", 3, 900_000), ("warp", 3, 40_000), ("mpvr", 5, 10)])
def test_with_little_memory_tiles_and_batches_shrink_until_nothing_fits(name, side, room):
    rng = np.random.default_rng(0)
    lf = LightField.all_valid(np.broadcast_to(rng.random((6, 40, 1)), (side, side, 6, 40, 1)))
    lf = (
        LightField.all_valid(np.tile(lf.views, (1, 1, 2, 1, 1)))
        if name != "hlfssr"
        else LightField.all_valid(np.tile(lf.views, (1, 1, 1, 3, 1)))
    )
    hr = lf.centre.repeat(2, 0).repeat(2, 1)
    with pretend_cuda() as gpu:
        model = load_model(name, 2, "cuda")
        whole, needed = super_resolve(lf, hr, model).views, gpu.convolutions
        gpu.largest_tensor = room
        if name == "mpvr":
            with pytest.raises(RigError, match="out of memory"):
                super_resolve(lf, hr, model)
        else:
            assert decibels(super_resolve(lf, hr, model).views, whole) > 55 and gpu.convolutions > 2 * needed


def test_a_restoration_that_does_not_fit_moves_to_the_cpu(pair):
    with pretend_cuda() as gpu:
        gpu.largest_tensor = 100_000
        renderer = ViewRenderer(pair[0], pair[1][2], load_model("warp", 2, "cuda"))
        assert not renderer.inputs.restoration.trust.is_cuda and np.isfinite(renderer.at(3, 0)).all()


def test_soap_carries_on_when_the_solver_fails(monkeypatch):
    def failing(matrix):
        assert matrix.dtype == torch.float64
        raise torch.linalg.LinAlgError

    monkeypatch.setattr(torch.linalg, "eigh", failing)
    weights = torch.nn.Parameter(torch.ones(3, 4))
    optimiser = soap.Soap([weights])
    optimiser.rate.fill_(0.01)
    for step in range(1, 13):
        weights.grad = torch.ones(3, 4)
        optimiser.step()
        optimiser.refresh(step)
    torch.testing.assert_close(weights.data, torch.full((3, 4), 0.88))


def test_each_rank_opens_only_its_own_gpu_and_takes_its_share_of_the_cores(monkeypatch):
    for name, value in {"WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 4, "LOCAL_RANK": 2, "RANK": 2}.items():
        monkeypatch.setenv(name, str(value))
    for name in ("init_process_group", "destroy_process_group"):
        monkeypatch.setattr(distributed, name, lambda *given: None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(16), raising=False)
    with pretend_cuda(native_bfloat16=False) as gpu, joined(None) as processes:
        assert gpu.opened == ["cuda:2"] and not has_fast_bfloat16(processes.device) and spare_cores() == 3


def test_torchrun_takes_the_manuals_line():
    from torch.distributed.run import parse_args

    manual = (Path(__file__).parents[2] / "docs/super-resolution.md").read_text()
    parsed = parse_args(shlex.split(re.search(r"^torchrun (.*)", manual, re.MULTILINE)[1]))
    assert parsed.training_script == "lfrig.cli" and "--start" in parsed.training_script_args
