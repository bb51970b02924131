import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import own_network
from lfrig.decode.errors import RigError
from lfrig.decode.layouts import read_light_field
from lfrig.decode.support.files import sha256
from lfrig.sr import models
from lfrig.sr.models import BUNDLED, default_model, load_model
from lfrig.sr.networks.mpvr import MPVR

CODE = Path(own_network.__file__)
SMALL = ["--patch", 16, "--batch", 2, "--channels", 8, "--blocks", 1]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Transposed", r"returned \(2, 3, 3, 64, 32\).*here \(2, 3, 3, 32, 64\)"),
        ("Broken", r"line \d+: Broken failed on lr \(2, 3, 3, 16, 32\) and hr \(2, 1, 32, 64\)"),
        ("Missing", "It has: Net, Nearest"),
    ],
)
def test_a_wrong_network_is_refused_as_it_is_loaded(name, message):
    with pytest.raises(RigError, match=message):
        load_model(f"{CODE}:{name}")


def test_a_network_is_built_with_what_it_takes():
    built = load_model(f"{CODE}:Net", 4, views=5).network
    assert (built.hybrid, built.views, built.scales, built.module.mix.out_channels) == (True, 5, (4,), 25)
    plain = load_model(f"{CODE}:Nearest").network
    assert (plain.hybrid, plain.views) == (False, None)
    with pytest.raises(RigError, match="At x4 it must return"):
        load_model(f"{CODE}:Nearest", 4)


def test_a_state_dict_loads_and_a_pickle_runs_nothing(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    own = own_network.Net()
    torch.save(own.state_dict(), tmp_path / "own.pt")
    assert torch.equal(load_model(f"{CODE}:Net={tmp_path}/own.pt").network.module.mix.weight, own.mix.weight)
    (tmp_path / "bad.pt").write_bytes(pickle.dumps(Payload(), protocol=2))
    with pytest.raises(RigError, match="more than tensors"):
        load_model(f"{CODE}:Net={tmp_path}/bad.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("recipe", ["supervised", "paper", "stable"])
def test_every_recipe_trains_it(recipe, finished_workspace, tmp_path, rig):
    rig("export", finished_workspace / "dataset/pairs/scene-001.h5", "--to", "mat", "--views", 3, "-o", tmp_path / "a")
    out = tmp_path / "net.safetensors"
    options = ["--model", f"{CODE}:Net", "--recipe", recipe, *SMALL, "--steps", 20, "-o", out]
    output = rig("train", tmp_path / "a", *options)
    assert "(network, loss " in output and "0:00:00 left): 20 of 20" in output
    assert load_model(f"{CODE}:Net={out}").card["kept_step"] > 0
    own_network.Net().load_state_dict(load_file(out))
    with pytest.raises(RigError, match=r"FILE\.py:Net="):
        load_model(out)


def test_a_name_means_the_same_weights_in_every_command(workspace, tmp_path, rig):
    tuned = workspace.root / "weights/warp.safetensors"
    network = load_model("warp").network
    network.polish_out.bias += 0.05
    models.write_weights(tuned, network, {})
    shutil.copy(BUNDLED / "hlfssr-x2.safetensors", workspace.root / "weights/hlfssr.safetensors")
    pair = workspace.root / "dataset/pairs/scene-001.h5"

    for words in (["preview"], ["sr", pair, "-o", tmp_path / "a"], ["evaluate", pair, "--model", "warp"]):
        done = rig("-C", workspace.root, *words, "--json")
        assert (done["model"], done["weights"], done["weights_sha256"]) == ("warp", tuned.name, sha256(tuned))
    assert json.loads((tmp_path / "a/model.json").read_text())["weights_sha256"] == sha256(tuned)

    rig("-C", workspace.root, "sr", pair, "--model", "bundled:warp", "-o", tmp_path / "b.h5")
    recorded = read_light_field(tmp_path / "b.h5")[0].provenance.enlargement
    assert recorded.weights_sha256 == sha256(BUNDLED / "warp.safetensors")


@pytest.mark.parametrize(
    ("has_hr", "views", "scale", "device", "name"),
    [
        (False, 3, 2, "cuda", "mpvr"),
        (True, 3, 2, "cuda", "hlfssr"),
        (True, 3, 2, "cpu", "warp"),
        (True, 5, 2, "cuda", "warp"),
        (True, 3, 4, "cuda", "warp"),
    ],
)
def test_the_default_model(has_hr, views, scale, device, name, monkeypatch):
    monkeypatch.setattr(models, "choose_device", torch.device)
    assert default_model(has_hr, views, scale, device) == name


def test_sr_takes_a_whole_dataset(finished_workspace, tmp_path, rig):
    dataset, model = finished_workspace / "dataset", ["--model", f"{CODE}:Nearest"]
    assert len(rig("sr", dataset, *model, "-o", tmp_path / "all", "--json")["pairs"]) == 3
    rig("sr", dataset / "pairs/scene-002.h5", *model, "-o", tmp_path / "one")
    assert np.array_equal(*(read_light_field(tmp_path / name)[0].views for name in ("all/scene-002", "one")))


@pytest.mark.parametrize(("part", "left"), [("epi-h", {"epi_v"}), ("epi-v", {"epi_h"}), ("epi", set())])
def test_mpvrs_epi_streams_can_be_removed_one_by_one(part, left):
    assert set(MPVR(channels=8, blocks=1, without=[part]).fusions[0].streams) == {"spatial", "angular"} | left
