"""The commands, from an operator's chair."""

import hashlib
import json
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta

import cv2
import h5py
import numpy as np
import pytest

from lfrig.calibration.geometry.board import Board, find_board
from lfrig.decode.lightfield import INVALID
from lfrig.rig.calibrate.judging import arms_are_swapped
from lfrig.rig.capture import Session
from lfrig.rig.simulator.drift import at_shot
from lfrig.rig.simulator.driver import SimulatedRig
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.optics import true_view
from lfrig.rig.simulator.sensor import shoot
from lfrig.rig.simulator.targets import staged
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import SIMULATED_SERIALS
from lfrig.rig.workspace.loading import load_calibration
from lfrig.sr.scenes.shapes import Scene
from simulated import SMALL, field_points, knocked, psnr, source

MODEL = random_rig(0, SMALL)


def contents(folder):
    return {
        path: hashlib.sha256(path.read_bytes()).digest()
        for path in folder.rglob("*")
        if path.is_file() and path.name not in (".lock", ".holder")
    }


def raws(workspace, name):
    return ["--lf", workspace.shot_folder(name) / "lf.dng", "--hr", workspace.shot_folder(name) / "hr.dng"]


@pytest.fixture
def empty(tmp_path):
    return Workspace.create(tmp_path / "empty")


def test_a_pair_holds_the_true_scene_on_one_brightness_scale(workspace):
    camera = load_calibration(workspace, workspace.calibrations()[0]).lf
    with h5py.File(workspace.root / "dataset/pairs/scene-002.h5") as file:
        assert file["lf"].dtype == np.uint16 and file["lf"].shape == (19, 19, camera.grid.height, camera.grid.width, 3)
        lf, x2, x4 = (file[name][()] / file.attrs["white_level"] for name in ("lf", "hr_x2", "hr_x4"))
        assert 0.1 < np.nanquantile(file["hr_defocus_px"], 0.9) < 1
    # At x4 the objective's diffraction shows.
    for scale, image, least_db in [(1, lf[9, 9], 33), (2, x2, 33), (4, x4, 32)]:
        truth = true_view(MODEL, staged("scene", 1), (0, 0), field_points(MODEL, camera, scale), scale)
        assert psnr(image, truth) > least_db
        np.testing.assert_allclose(image.mean((0, 1)), lf[9, 9].mean((0, 1)), rtol=0.01)


def test_status_leads_from_an_empty_folder_to_the_scenes(tmp_path, rig, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "rig init" in rig("status", status=1)
    rig("init", "--simulated")
    Workspace(tmp_path).configure(simulator={"width": 1500, "height": 1000})
    assert "exists already" in rig("init", status=1)
    for kind in ["white", "chart", "board", "board", "board"]:
        assert f"--as {kind}" in rig("status").splitlines()[-1]
        told = rig("capture", "--as", kind)
    assert "Next, hold the board" in told and "rig calibrate" in rig("status", "--json")["next"]
    rig("calibrate")
    monkeypatch.chdir(tmp_path / "shots")
    assert "scene 1 of 189" in rig("status", "--json")["next"]


def test_help_and_status_load_no_heavy_library(workspace):
    code = (
        "import sys; from lfrig.cli import main\nfor words in (['--help'], ['status']): "
        "main(words, standalone_mode=False)\n"
    )
    code += "assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=workspace.root, check=True, capture_output=True)


def test_a_second_run_changes_nothing_even_after_a_move(workspace, rig):
    before = contents(workspace.root)
    assert rig("-C", workspace.root, "calibrate", "--json")["id"] == "0001"
    assert rig("-C", workspace.root, "build-dataset", "--json")["built"] == []
    assert rig("-C", workspace.root, "import", *raws(workspace, "scene-001"), "--json")["already_there"] == [
        "scene-001"
    ]
    assert contents(workspace.root) == before


def test_a_cut_raw_and_swapped_arms_are_refused_and_harm_nothing(workspace, rig, tmp_path):
    before, (_, lf, _, hr) = contents(workspace.root), raws(workspace, "scene-001")
    (tmp_path / "cut.dng").write_bytes(lf.read_bytes()[:500_000])
    assert "cut.dng: is cut short" in rig(
        "-C", workspace.root, "import", "--lf", tmp_path / "cut.dng", "--hr", hr, status=1
    )
    assert "swapped" in rig("-C", workspace.root, "import", "--lf", hr, "--hr", lf, status=1)
    assert "cannot name a shot" in rig("-C", workspace.root, "capture", "--name", "../out", status=1)
    assert "already" in rig("-C", workspace.root, "capture", "--name", "Scene-001", status=1)
    assert contents(workspace.root) == before


def test_a_missing_or_clipped_white_and_an_absent_chart_are_named_and_a_retake_mends_them(
    workspace, empty, rig, tmp_path
):
    assert "no white shot" in rig("-C", empty.root, "calibrate", status=1)
    (tmp_path / "bright.dng").write_bytes(shoot(MODEL, "lf", staged("white", 0), shutter_s=0.5))
    rig("-C", empty.root, "import", "--as", "white", "--lf", tmp_path / "bright.dng", *raws(workspace, "white-001")[2:])
    assert "white shot white-001: the lf frame: is clipped" in rig("-C", empty.root, "calibrate", status=1)
    rig("-C", empty.root, "import", "--as", "white", *raws(workspace, "white-001"))
    assert rig("-C", empty.root, "calibrate", "--json")["missing"] == ["colour", "alignment"]
    rig("-C", empty.root, "import", "--as", "chart", *raws(workspace, "scene-001"))
    assert "chart shot chart-001: the lf frame: shows no SpyderCheckr" in rig("-C", empty.root, "calibrate", status=1)
    assert len(empty.calibrations()) == 1 and "--as chart" in rig("-C", empty.root, "build-dataset", status=1)
    rig("-C", empty.root, "import", "--as", "chart", *raws(workspace, "chart-001"))
    assert rig("-C", empty.root, "calibrate", "--json")["missing"] == ["alignment"]


def test_after_a_bump_scenes_are_corrected_and_calibration_shots_start_nothing_new(workspace, rig):
    with Session(workspace, SimulatedRig(knocked(MODEL, (2.2, -1.5), (150, 20), 0.05), SIMULATED_SERIALS)) as session:
        review = session.shoot().review
        assert [session.shoot(kind).review.moved for kind in ("white", "board")] == [{}, {}]
    assert not review.moved and list(review.registration.corrected) == ["lattice", "arms"]
    assert "scene-004: the array moved" in rig("-C", workspace.root, "check")
    assert rig("-C", workspace.root, "calibrate", "--json")["rejected"] == {}
    assert rig("-C", workspace.root, "build-dataset", "--json")["pairs"] == 4

    with h5py.File(workspace.root / "dataset/pairs/scene-004.h5") as file:
        registration = json.loads(file.attrs["geometry"])["registration"]
        unseen, hr = file["hr_x2_flags"][()] == INVALID, file["hr_x2"][()]
    assert registration["lattice"]["applied"] and 0 < registration["lattice"]["uncertainty_px"] < 0.05
    assert 0.02 < unseen.mean() < 0.1 and hr[unseen].mean() > 0.3 * hr.mean()


def test_after_the_aperture_turns_scenes_are_left_out_until_there_is_a_new_calibration(workspace, rig):
    turned = replace(knocked(MODEL, (1.2, 0.5)), pupil_fill=0.9, drift=0)
    with Session(workspace, SimulatedRig(turned, SIMULATED_SERIALS)) as session:
        assert list(session.shoot().review.moved) == ["aperture"]
        session.shoot()
    assert "from scene-004 to scene-005: the aperture ring turned" in rig("-C", workspace.root, "check", status=1)
    built = rig("-C", workspace.root, "build-dataset", "--json", status=1)
    assert built["pairs"] == 3 and "aperture ring" in built["excluded"][0]["reason"]

    with Session(workspace, SimulatedRig(turned, SIMULATED_SERIALS)) as session:
        for kind in ("white", "board", "board", "board", "scene"):
            session.shoot(kind)
    rig("-C", workspace.root, "calibrate")
    assert rig("-C", workspace.root, "bind", "scene-001", "--json", status=1)["bound"] == []
    assert rig("-C", workspace.root, "build-dataset", "--json")["built"] == ["scene-004", "scene-005", "scene-006"]
    pairs = json.loads((workspace.root / "dataset/manifest.json").read_text())["pairs"]
    assert [pair["calibration"] for pair in pairs] == ["0001"] * 3 + ["0002"] * 3
    moves = rig("-C", workspace.root, "calibrate", "--compare", "--json")["moved"]
    assert moves["Array on the lf sensor, median px"] == pytest.approx(1.3, abs=0.15)  # less the first white's jitter


def test_a_blank_scene_takes_its_arms_from_the_shots_around_it_and_says_so(workspace, rig, tmp_path):
    for arm in ("lf", "hr"):
        (tmp_path / f"{arm}.dng").write_bytes(shoot(at_shot(MODEL, 14), arm, Scene((), background=0.4), seed=9))
    files = ["--lf", tmp_path / "lf.dng", "--hr", tmp_path / "hr.dng"]
    assert "looks like a white shot" in rig("-C", workspace.root, "import", "--as", "scene", *files, "--name", "wall")
    rig("-C", workspace.root, "edit", "wall", "--as", "scene")
    assert "is taken from scene-003" in rig("-C", workspace.root, "check")
    rig("-C", workspace.root, "build-dataset")
    rig("-C", workspace.root, "capture", "--name", "next")
    assert rig("-C", workspace.root, "build-dataset", "--json")["built"] == ["wall", "next"]
    pairs = json.loads((workspace.root / "dataset/manifest.json").read_text())["pairs"]
    assert "is taken from scene-003 and next" in pairs[-2]["warnings"][-1]


def test_an_aperture_left_too_wide_is_named_when_the_white_lands(empty, rig, tmp_path):
    for arm in ("lf", "hr"):
        data = shoot(replace(MODEL, pupil_fill=1.26), arm, staged("white", 0), shutter_s=0.12)
        (tmp_path / f"{arm}.dng").write_bytes(data)
    files = ["--lf", tmp_path / "lf.dng", "--hr", tmp_path / "hr.dng"]
    assert "26% wider than the pitch. Stop down" in rig("-C", empty.root, "import", "--as", "white", *files)
    assert "Stop down" in rig("-C", empty.root, "calibrate", status=1)


def test_keys_shoot_name_retake_and_reject_without_deleting(workspace, rig):
    output = rig("-C", workspace.root, "capture", "-i", keys="nvase\n r xq")
    shots = {shot.name: shot for shot in workspace.shots()[-3:]}
    assert {name: shot.rejected for name, shot in shots.items()} == {"vase": True, "vase-002": False, "scene-004": True}
    assert shots["vase-002"].retake_of == "vase" and all(map(workspace.raws_are_whole, shots.values()))
    assert "(4 of 189)" in output and "closing white and board" in output


@pytest.mark.parametrize("timed", [True, False])
def test_card_dumps_are_paired_across_a_clock_offset_and_missing_frames(empty, rig, tmp_path, timed):
    model, start = random_rig(1, (900, 600)), datetime(2027, 1, 2)
    for arm, missing, offset_s, first in [("lf", 1, 0, 8), ("hr", 3, 3607.4, 500)]:
        folder = tmp_path / arm / "DCIM/100CANON"
        folder.mkdir(parents=True)
        for n in set(range(5)) - {missing}:
            taken = start + timedelta(seconds=(30 * n + offset_s) * timed)
            (folder / f"IMG_{first + n}.DNG").write_bytes(shoot(model, arm, staged("scene", n), taken=taken))
            for litter in (f"IMG_{first + n}.JPG", f"._IMG_{first + n}.DNG"):
                (folder / litter).write_bytes(b"not a raw")
    arguments = ["-C", empty.root, "import", "--lf", tmp_path / "lf", "--hr", tmp_path / "hr", "--json"]
    assert len(rig(*arguments)["unpaired"]) == 2
    names = [[file.original_name for file in shot.files.values()] for shot in empty.shots()]
    assert names == [[f"IMG_{8 + n}.DNG", f"IMG_{500 + n}.DNG"] for n in (0, 2, 4)]
    assert rig(*arguments)["shots"] == []


def test_two_different_scenes_warn_at_import_and_never_enter_the_dataset(workspace, rig):
    mixed = raws(workspace, "scene-001")[:2] + raws(workspace, "scene-002")[2:]
    assert "same scene" in rig("-C", workspace.root, "import", *mixed, "--name", "mixed")
    assert [left["name"] for left in rig("-C", workspace.root, "build-dataset", "--json", status=1)["excluded"]] == [
        "mixed"
    ]


def test_one_writer_at_a_time(workspace, rig):
    with workspace.writing():
        assert "is held by `" in rig("-C", workspace.root, "capture", status=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("square_mm", "squre_mm", "The nearest is square_mm"),
        ('"1/4"', '"fast"', "time in seconds"),
        ("format_version = 1", "format_version = 7", "newer lfrig"),
    ],
)
def test_a_bad_setting_names_its_line_and_the_remedy(empty, rig, old, new, message):
    path = empty.root / "rig.toml"
    line = path.read_text().split(old)[0].count("\n") + 1
    path.write_bytes(path.read_text().replace(old, new).replace("\n", "\r\n").encode("utf-8-sig"))
    output = rig("-C", empty.root, "status", status=1)
    assert message in output and (f"line {line}:" in output or "newer" in message)


def test_depth_and_refocus_work_in_millimetres_on_a_pair(workspace, rig, tmp_path):
    pair = workspace.root / "dataset/pairs/scene-001.h5"
    rig("depth", pair, "-o", tmp_path)
    assert 780 < np.median(cv2.imread(tmp_path / "depth_mm.pfm", -1)) < 880
    header, body = (tmp_path / "points.ply").read_bytes().split(b"end_header\n")
    assert f"element vertex {len(body) // 15}\n".encode() in header and len(body) > 15_000
    assert rig("refocus", pair, "--depth-mm", 740, "-o", tmp_path / "near.png", "--json")["disparities"][0] > 0.02
    assert len(rig("refocus", pair, "--stack", 3, "-o", tmp_path / "stack", "--json")["files"]) == 3


def test_the_printed_board_is_true_to_scale(empty, rig, tmp_path):
    rig("-C", empty.root, "targets", "-o", tmp_path / "board.png")
    corners = find_board("", cv2.imread(tmp_path / "board.png", 0).astype(np.float32), Board()).corners
    np.testing.assert_allclose(np.ptp(corners, axis=0) / 300 * 25.4, (6 * 12, 3 * 12), atol=0.1)


def test_a_board_on_a_small_sensor_is_not_taken_for_swapped_arms():
    shot = source(random_rig(0, (660, 440), 7.4), "board", 4)
    lf, hr = shot.read("lf"), shot.read("hr")
    assert not arms_are_swapped({"lf": lf, "hr": hr})
