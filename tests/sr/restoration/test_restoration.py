"""Restoring the HR image, against the simulator's true pinhole views."""

import os
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from restoring import HARD_CASES, Trial, cut_outs, gains_db, key_views_gain_db, photograph_at

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import HrImage, Pair
from lfrig.decode.lightfield_file import read_h5, read_h5_hr, write_h5
from lfrig.decode.optics.camera_model import depth_mm
from lfrig.sr.cache import made_once
from lfrig.sr.evaluation import evaluate
from lfrig.sr.inference import super_resolve
from lfrig.sr.models import load_model
from lfrig.sr.restoration import filters
from lfrig.sr.restoration.pairs import restore


@pytest.fixture(scope="module")
def bench():
    from lfrig.calibration.procedure import calibrate_rig
    from lfrig.rig.simulator.model import random_rig
    from simulated import calibration_inputs

    model = random_rig(31, (1500, 1000))
    return model, calibrate_rig(calibration_inputs(model, boards=5)).calibration


@pytest.fixture(scope="module")
def layered(bench):
    return Trial.shot(*bench, cut_outs(310))


@pytest.mark.parametrize(("distance_mm", "least_db"), [(550, 7), (800, 11), (1500, 7), (100_000, 4)])
def test_side_views_are_sharp_at_every_depth(bench, distance_mm, least_db):
    trial = Trial.shot(*bench, photograph_at(distance_mm, 311))
    at_x2, at_x4 = (gains_db(trial, load_model("warp", scale)) for scale in (2, 4))
    assert np.mean(at_x2.sides) > least_db
    assert np.mean(at_x4.sides) > least_db - 2
    if distance_mm <= 1500:
        disparity = restore(trial.lf, trial.hr[2], load_model("warp", 2)).depth.disparity
        found_mm = np.median(depth_mm(trial.lf.camera_model, disparity))
        assert found_mm == pytest.approx(distance_mm, rel=0.02)


def test_both_models_gain_in_layers_and_more_than_without_restoring(layered):
    warp, hlfssr = (gains_db(layered, load_model(name, 2)) for name in ("warp", "hlfssr"))
    plain = gains_db(layered, load_model("warp", 2, restore=False))
    assert np.mean(warp.sides) > 6 and np.mean(hlfssr.sides) > 5
    assert np.mean(warp.sides) > np.mean(plain.sides) + 2
    assert warp.fallen_back < 0.1


@pytest.mark.parametrize("case", HARD_CASES)
def test_no_view_falls_below_bicubic(bench, case):
    gains = gains_db(HARD_CASES[case](*bench, 312), load_model("warp", 2))
    assert min(gains.centre, *gains.sides) > 0
    least_fallen_back = {"an unrelated HR image": 0.9, "things that moved": 0.1}
    assert gains.fallen_back >= least_fallen_back.get(case, 0)


def test_views_that_are_carried_from_key_views_are_as_good_as_rendered_ones(bench):
    assert key_views_gain_db(*bench, cut_outs(313), every=14) > -0.1


def test_the_label_free_score_ranks_models_as_the_truth_does(layered, tmp_path):
    hr = {2: HrImage(layered.hr[2], np.zeros(layered.hr[2].shape[:2], np.uint8))}
    write_h5(tmp_path / "pair.h5", Pair(layered.lf, hr, np.zeros(layered.lf.centre.shape[:2])))
    models = [load_model(name, 2, restore=restore) for name in ("label-free", "warp") for restore in (False, True)]
    label_free = [evaluate(tmp_path / "pair.h5", model)["mean"]["psnr_db"] for model in models]
    true = [np.mean(gains_db(layered, model).sides) for model in models]
    assert np.argsort(label_free).tolist() == np.argsort(true).tolist()


def test_the_hr_image_is_restored_unasked(layered):
    model, lf = load_model("warp", 2), layered.lf.select(3, layered.stride)
    unasked = super_resolve(lf, layered.hr[2], model)
    np.testing.assert_array_equal(unasked.views, super_resolve(lf, restore(lf, layered.hr[2], model), model).views)
    assert unasked.provenance.enlargement.restorer_sha256 == model.restorer.weights_sha256


def test_x8_carries_the_correction_of_x4(layered):
    finest = cv2.resize(layered.hr[4], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    at_x8 = restore(layered.lf, finest, load_model("warp", 8)).picture
    at_x4 = restore(layered.lf, layered.hr[4], load_model("warp", 4)).picture
    reduced = cv2.resize(at_x8, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert np.std(reduced - at_x4) < np.std(layered.hr[4] - at_x4) / 3


def test_what_is_no_pair_or_does_not_fit_is_refused(layered):
    model = load_model("warp", 2)
    with pytest.raises(RigError, match="not x2, x4 or x8"):
        restore(layered.lf, layered.hr[2][1:], model)
    with pytest.raises(RigError, match="only a rig's pair"):
        restore(replace(layered.lf, provenance=replace(layered.lf.provenance, hr_arm=None)), layered.hr[2], model)


def test_filters_are_fitted_once_and_again_if_their_file_is_damaged(layered, tmp_path, monkeypatch):
    optics = restore(layered.lf, layered.hr[2], load_model("warp", 2)).shot.optics
    expected, fits = filters.filters_for(optics, 1.0, 2), []
    monkeypatch.setattr("lfrig.sr.cache.user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(filters, "fitted_filters", lambda *given: fits.append(given) or expected)
    in_a_new_process = filters.filters_for.__wrapped__
    for _ in range(2):
        assert torch.equal(in_a_new_process(optics, 1.0, 2).of_hr, expected.of_hr)
    assert len(fits) == 1
    (file,) = tmp_path.glob("filters/*.safetensors")
    file.write_bytes(file.read_bytes()[:100])
    assert torch.equal(in_a_new_process(optics, 1.0, 2).of_hr, expected.of_hr) and len(fits) == 2


def test_the_cache_drops_what_is_over_a_month_old(tmp_path, monkeypatch):
    monkeypatch.setattr("lfrig.sr.cache.user_cache_path", lambda name: tmp_path)
    (tmp_path / "filters").mkdir()
    for days in (29, 31):
        entry = tmp_path / f"filters/{days}.safetensors"
        entry.touch()
        os.utime(entry, (time.time() - days * 86400,) * 2)
    made_once("filters", "new", lambda: {"taps": torch.ones(1)})
    kept = [entry.stem for entry in tmp_path.glob("filters/*")]
    assert len(kept) == 2 and "29" in kept


def test_the_command_writes_the_all_in_focus_picture_and_its_depth(finished_workspace, tmp_path, rig):
    pair = finished_workspace / "dataset/pairs/scene-003.h5"
    report = rig("sr", pair, "--views", 1, "--depth", tmp_path / "depth", "-o", tmp_path / "sharp.h5", "--json")
    expected = restore(read_h5(pair), read_h5_hr(pair, 2), load_model("warp", 2))
    np.testing.assert_allclose(read_h5(tmp_path / "sharp.h5").views[0, 0], expected.picture.clip(0), atol=2e-3)
    assert report["fallen_back"] == expected.fallen_back
    np.testing.assert_allclose(cv2.imread(tmp_path / "depth/disparity.pfm", -1), expected.depth.disparity, atol=1e-6)
    assert (tmp_path / "depth/depth_mm.pfm").is_file()

    rig("sr", pair, "--no-restore", "-o", tmp_path / "plain.h5")
    assert read_h5(tmp_path / "plain.h5").provenance.enlargement.restorer_sha256 is None
