"""The main job on raws with the paper's real optics, made apart from lfrig."""

import json

import cv2
import h5py
import numpy as np
import pytest
from restoring import gains_db, import_wave_rig, wave_rig_trial

from lfrig.sr.models import load_model
from simulated import public_data

SCENES = ["near", "far", "layers", "layers-warm", "layers-knocked"]
IDEAL_SCALE = 4


def score_db(image, ideal):
    """Against the best whole-microlens crop of `ideal`, after a gain for each channel."""
    scale = IDEAL_SCALE if len(image) > len(ideal) / 2 else 1
    ideal = cv2.resize(ideal, None, fx=scale / IDEAL_SCALE, fy=scale / IDEAL_SCALE, interpolation=cv2.INTER_AREA)
    likeness = cv2.matchTemplate(ideal, image, cv2.TM_CCOEFF_NORMED)[::scale, ::scale]
    top, left = np.multiply(np.unravel_index(likeness.argmax(), likeness.shape), scale)
    truth = ideal[top : top + image.shape[0], left : left + image.shape[1]]
    return -10 * np.log10(np.mean((image * truth.mean((0, 1)) / image.mean((0, 1)) - truth) ** 2))


def scores_db(pair_path, folder):
    def ideal(u, v):
        return cv2.imread(folder / f"ideal/layers_u{u}_v{v}.png", -1)[..., ::-1] / np.float32(65535)

    with h5py.File(pair_path) as pair:
        views = [(pair["lf"][9 + v, 9 + u], ideal(u, v)) for u, v in [(0, 0), (6, 0), (-6, 6)]]
        return [score_db(np.float32(image), truth) for image, truth in [(pair["hr_x4"][()], ideal(0, 0)), *views]]


def test_every_scene_is_built_true_with_default_settings(tmp_path, rig):
    folder, root = public_data("wave-rig"), tmp_path / "rig"
    import_wave_rig(folder, root, rig, SCENES)
    model = rig("-C", root, "calibrate", "--json")["summary"]["intrinsics"]["parameters"]
    assert abs(model["focus_mm"]["value"] - 800) < min(3 * model["focus_mm"]["sigma"], 4)
    at_infinity = model["focal_px"]["value"] * model["baseline_mm"]["value"] / model["focus_mm"]["value"]
    assert at_infinity == pytest.approx(0.36, rel=0.02)

    assert rig("-C", root, "build-dataset", "--json")["built"] == SCENES
    checked = rig("-C", root, "check", "--json")["shots"]
    assert [name for name in SCENES if checked[name]["corrected"]] == ["layers-warm", "layers-knocked"]
    pairs = root / "dataset/pairs"
    unmoved = scores_db(pairs / "layers.h5", folder)
    for name in ("layers-warm", "layers-knocked"):
        np.testing.assert_allclose(scores_db(pairs / f"{name}.h5", folder), unmoved, atol=1)

    for name, least_db in {"near": 7, "far": 7, "layers": 6}.items():
        assert np.mean(gains_db(wave_rig_trial(folder, pairs / f"{name}.h5"), load_model("warp", 2)).sides) > least_db

    for name, distance_mm in {"near": 600, "far": 1400}.items():
        rig("depth", pairs / f"{name}.h5", "-o", tmp_path / name)
        assert np.nanmedian(cv2.imread(tmp_path / name / "depth_mm.pfm", -1)) == pytest.approx(distance_mm, rel=0.02)
    with h5py.File(pairs / "far.h5") as pair:
        assert json.loads(pair.attrs["geometry"])["optics"]["pupil_radius_px"] == pytest.approx(9.78, abs=0.05)
        assert (
            pair["view_quality"][9, 18] < 0.8 * pair["view_quality"][9, 9] and 2 < pair["view_places"][9, 12, 0] < 2.8
        )
