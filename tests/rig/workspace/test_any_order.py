"""What applies to a shot does not depend on the order of arrival, and no slip is a dead end."""

import shutil

import numpy as np
import pytest

from lab import files, manifest_of, name_of, pixels_of, scene, targets
from lfrig.rig.calibrate import judging
from lfrig.rig.workspace import Workspace

FIRST_DAY = [*targets(0), scene(0, 10), scene(1, 11)]
RECOVERY = ("white", "board", "board", "board")


class Lab:
    def __init__(self, root, rig):
        self.workspace, self.rig = Workspace(root), rig
        self.dataset = self.workspace.dataset_folder

    def __call__(self, *arguments, **options):
        return self.rig("-C", self.workspace.root, *arguments, **options)

    def add(self, *shots, kind=None):
        for shot in shots:
            lf, hr = files(*shot)
            told = self("import", "--as", kind or shot[0], "--lf", lf, "--hr", hr, "--name", name_of(shot))
        return told

    def build(self, status=0):
        self("build-dataset", "--views", 3, "--scales", 2, status=status)
        return {pair["name"]: pair for pair in manifest_of(self.dataset)["pairs"]}


@pytest.fixture
def empty(tmp_path, rig):
    return Lab(Workspace.create(tmp_path / "lab").root, rig)


@pytest.fixture(scope="session")
def first_day(tmp_path_factory, rig):
    lab = Lab(Workspace.create(tmp_path_factory.mktemp("day") / "lab").root, rig)
    lab.add(*FIRST_DAY)
    lab("calibrate")
    lab.build()
    return lab


@pytest.fixture
def lab(first_day, tmp_path, rig):
    return Lab(shutil.copytree(first_day.workspace.root, tmp_path / "lab"), rig)


def assert_same_pair(lab, other, name):
    np.testing.assert_equal(pixels_of(lab.dataset, name), pixels_of(other.dataset, name))


def test_each_scene_keeps_the_lamp_of_its_own_chart(empty, first_day):
    empty.add(*FIRST_DAY, ("chart", 0, 20, "first", True), scene(0, 21, warm=True))
    empty("calibrate")
    assert len({pair["calibration"] for pair in empty.build().values()}) == 2
    np.testing.assert_allclose(*(pixels_of(lab.dataset, "scene-10")["hr_x2"] for lab in (empty, first_day)), atol=0.02)
    cool, warm = (pixels_of(empty.dataset, name)["hr_x2"].mean((0, 1)) for name in ("scene-10", "scene-21"))
    np.testing.assert_allclose(warm / warm[1], cool / cool[1], rtol=0.03)


def test_a_scene_under_a_new_lamp_waits_for_its_calibration_and_corrected_settings_reach_all(lab):
    lab.add(("chart", 0, 20, "first", True), scene(0, 21, warm=True))
    assert (
        list(lab.build(status=1)) == ["scene-10", "scene-11"] and lab("status", "--json")["next"] == "`rig calibrate`"
    )
    lab("calibrate")
    lab.workspace.configure(board={"square_mm": 12.5})
    assert lab("status", "--json")["next"] == "`rig calibrate`"
    lab("calibrate")
    used = {pair["calibration"] for pair in lab.build().values()}
    assert [lab.workspace.calibration(id).settings["board"]["square_mm"] for id in used] == [12.5, 12.5]


def test_a_closing_board_that_shows_a_turned_focus_ring_puts_the_scenes_since_the_last_board_in_doubt(lab):
    lab.add(("board", 7, 12, "first"), scene(2, 20, "refocused"), ("board", 3, 21, "refocused"))
    assert "in scene-20: the focus ring turned, as board-21 shows" in lab("check", status=1)
    assert list(lab.build(status=1)) == ["scene-10", "scene-11"]
    lab.add(*targets(22, "refocused", RECOVERY))
    latest = lab("calibrate", "--json")
    assert latest["summary"]["intrinsics"]["parameters"]["focus_mm"]["value"] == pytest.approx(850, rel=0.025)
    assert lab("bind", "--json")["bound"] == ["scene-20"] and lab.build()["scene-20"]["calibration"] == latest["id"]


def test_two_days_imported_kind_by_kind_and_backwards_give_each_scene_its_own_calibration(empty, first_day):
    shots = [*FIRST_DAY, *targets(100, "stopped down", RECOVERY), scene(2, 110, "stopped down")]
    empty.add(*sorted(shots, key=lambda shot: (shot[0], shot[2]), reverse=True))
    empty("calibrate")
    pairs = empty.build()
    assert list(pairs) == ["scene-10", "scene-11", "scene-110"]
    assert pairs["scene-110"]["calibration"] != pairs["scene-11"]["calibration"]
    assert_same_pair(empty, first_day, "scene-11")


@pytest.mark.parametrize("remedy", ["reject", "retake"])
def test_one_bad_board_voids_nothing_for_long(lab, remedy):
    lab.add(("board", 3, 21, "refocused"))
    lab("reject", "board-21") if remedy == "reject" else lab.add(("board", 3, 22, "first"))
    assert lab("calibrate", "--json")["summary"]["intrinsics"] and len(lab.build()) == 2


@pytest.mark.parametrize("state", ["hr knocked", "other sensor"])
def test_the_manuals_recovery_works_and_keeps_the_earlier_scenes(lab, state):
    lab.add(("dark", 0, 15, "first"), scene(2, 20, state))
    assert "take new white and board shots" in lab("status", "--json")["next"]
    lab.add(*targets(22, state, RECOVERY))
    assert lab("calibrate", "--json")["missing"] == []
    assert list(lab.build()) == ["scene-10", "scene-11", "scene-20"]


def test_closing_whites_that_creep_change_nothing(lab):
    lab.add(("white", 0, 12, "crept"), scene(2, 20, "crept"), ("white", 0, 21, "crept"))
    assert "build-dataset" in lab("status", "--json")["next"]
    lab("calibrate")
    assert len(lab.build()) == 3


def test_an_import_that_is_cut_off_while_it_is_judged_leaves_no_shot(lab, monkeypatch):
    def interrupted(white):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(judging, "measure_lenslets", interrupted)
        lf, hr = files("white", 0, 100, "stopped down")
        lab("import", "--as", "white", "--lf", lf, "--hr", hr, status=1)
    assert len(lab.workspace.shots()) == len(FIRST_DAY)
    assert "aperture ring turned" in lab.add(("white", 0, 100, "stopped down"))


def test_a_whole_card_is_sorted_by_what_each_shot_shows(empty, tmp_path):
    shots = [("dark", 0, -5, "first"), *FIRST_DAY]
    for number, shot in enumerate(shots):
        for arm, path in zip(("lf", "hr"), files(*shot), strict=True):
            (tmp_path / arm).mkdir(exist_ok=True)
            shutil.copy(path, tmp_path / arm / f"IMG_{number}.DNG")
    added = empty("import", "--lf", tmp_path / "lf", "--hr", tmp_path / "hr", "--json")["shots"]
    assert [shot["kind"] for shot in added] == [shot[0] for shot in shots]


@pytest.mark.parametrize(("shot", "said"), [(scene(2, 20), "white"), (("board", 7, 12, "first"), "scene")])
def test_a_shot_that_is_not_what_it_is_said_to_be_is_not_used_until_it_is_edited(lab, shot, said):
    assert f"looks like a {shot[0]} shot" in lab.add(shot, kind=said)
    assert len(lab.build()) == 2 and lab("calibrate", "--json")["id"] == "0001"
    assert lab("edit", name_of(shot), "--as", shot[0], "--json")["shots"][0]["fault"] is None


@pytest.mark.parametrize(
    "damage", [lambda data: data[:9000], lambda data: data[:-150_000] + bytes(128_000) + data[-22_000:]]
)
def test_a_pair_whose_raw_is_damaged_is_kept_until_an_import_restores_the_raw(lab, damage):
    raw = lab.workspace.shot_folder("scene-11") / "hr.dng"
    raw.write_bytes(damage(raw.read_bytes()))
    assert list(lab("verify", "--json", status=1)["problems"]) == ["shots/scene-11/hr.dng"]
    before = pixels_of(lab.dataset, "scene-11")
    result = lab("build-dataset", "--views", 5, "--json", status=1)
    assert result["built"] == ["scene-10"] and "has changed" in result["out_of_date"]["scene-11"]
    np.testing.assert_equal(pixels_of(lab.dataset, "scene-11"), before)
    assert "restored" in lab.add(scene(1, 11))
    assert "build-dataset" in lab("status", "--json")["next"]
    assert lab("build-dataset", "--json")["built"] == ["scene-11"]
    lab("verify")


def test_a_dataset_remembers_its_settings_and_follows_its_shots(lab):
    lab.add(scene(2, 110, "stopped down"))
    assert lab("status", "--json")["dataset_out_of_date"]
    lab("build-dataset", status=1)
    once = manifest_of(lab.dataset)
    lab("build-dataset", status=1)
    assert manifest_of(lab.dataset) == once and once["excluded"] and once["files"]
    assert not lab("status", "--json")["dataset_out_of_date"]

    lab("build-dataset", "--include-moved")
    lab("edit", "scene-10", "--tag", "glass", "--note", "a vase")
    assert lab("status", "--json")["dataset_out_of_date"] and lab("build-dataset", "--json")["built"] == []
    first, _, moved = manifest_of(lab.dataset)["pairs"]
    assert (first["tags"], first["note"], moved["lf_shape"][0], moved["scales"]) == (["glass"], "a vase", 3, [2])

    lab("reject", "scene-10", "scene-11", "scene-110")
    assert lab.build() == {} and not list(lab.dataset.glob("pairs/*")) and "no pair" in lab("verify")


def test_a_new_decoder_rebuilds_the_pairs(lab, monkeypatch):
    for module in ("workspace.freshness", "dataset.contents"):
        monkeypatch.setattr(f"lfrig.rig.{module}.DECODER_VERSION", -1)
    assert lab("status", "--json")["dataset_out_of_date"] and len(lab("build-dataset", "--json")["built"]) == 2


def test_a_renamed_or_reshot_scene_keeps_its_split_and_a_group_shares_one(lab):
    lab("edit", "scene-10", "--split", "test")
    lab("edit", "scene-10", "--name", "vase")
    assert "already" in lab("edit", "scene-11", "--name", "Vase", status=1)
    lab("reject", "vase")
    lf, hr = files(*scene(2, 20))
    lab("import", "--lf", lf, "--hr", hr, "--name", "vase")
    assert lab.build()["vase-002"]["split"] == "test"
    lab("edit", "scene-11", "vase-002", "--group", "shelf", "--split", "validation")
    assert [pair["split"] for pair in lab.build().values()] == ["validation"] * 2
    assert sorted(path.stem for path in lab.dataset.glob("pairs/*")) == ["scene-11", "vase-002"]


def test_shot_folders_may_be_copied_renamed_and_deleted(lab):
    folder, before = lab.workspace.shot_folder, lab.build()
    shutil.copytree(folder("scene-10"), folder("a copy"))
    folder("scene-11").rename(folder("bowl"))
    assert lab("status", "--json")["ignored"] == {"a copy": "it is a copy of scene-10"}
    pairs = lab.build()
    assert list(pairs) == ["scene-10", "bowl"] and pairs["bowl"]["scene"] == before["scene-11"]["scene"]

    shutil.rmtree(folder("bowl"))
    assert "no longer in the workspace" in lab.build()["bowl"]["out_of_date"]
    lf, hr = files(*scene(2, 20))
    lab("import", "--lf", lf, "--hr", hr, "--name", "bowl")
    assert sorted(pair["source"] for pair in lab.build().values() if pair["out_of_date"]) == [pairs["bowl"]["source"]]
    assert lab("verify", "--json") == {"pairs": 3, "problems": {}}


@pytest.mark.parametrize(
    "name",
    [
        "dataset/manifest.json",
        "shots/scene-10/review.json",
        "calibrations/0001/calibration.h5",
        "calibrations/0001/calibration.json",
        "calibrations/in-use.json",
    ],
)
def test_a_damaged_file_that_can_be_made_again_is(lab, first_day, name):
    path = lab.workspace.root / name
    path.write_bytes(path.read_bytes()[:300])
    (lab.dataset / "pairs/scene-10.h5").unlink()
    assert "backup" not in lab("status") and len(lab.build()) == 2
    assert_same_pair(lab, first_day, "scene-10")
    lab("verify")


def test_scenes_after_a_chart_that_is_not_found_wait_for_another(lab):
    lab.add(scene(5, 19, warm=True), kind="chart")
    lab.add(scene(0, 21, warm=True))
    assert "shows no SpyderCheckr" in lab("calibrate", "--json")["rejected"]["scene-19"]
    assert "scene-21" not in lab.build(status=1) and "--as chart" in lab("status", "--json")["next"]
    lab.add(("chart", 0, 25, "first", True))
    lab("calibrate")
    assert "scene-21" in lab.build()


def test_a_calibration_outlives_its_raws(lab):
    for raw in lab.workspace.root.glob("shots/[wcb]*/*.dng"):
        raw.unlink()
    assert lab("calibrate", "--json")["id"] == "0001"
    lab.workspace.configure(board={"square_mm": 12.5})
    assert "Import its files again" in lab("calibrate", status=1) and len(lab.build()) == 2


def test_pairs_are_out_of_date_once_their_only_white_is_rejected(lab):
    white = name_of(FIRST_DAY[0])
    lab("reject", white)
    assert "no white shot" in lab("calibrate", status=1)
    assert all(pair["out_of_date"] for pair in lab.build(status=1).values())
    lab("reject", white, "--undo")
    lab("calibrate")
    assert not any(pair["out_of_date"] for pair in lab.build().values())


def test_the_damaged_manifest_of_a_dataset_with_no_pair_is_made_again(lab):
    shutil.rmtree(lab.dataset)
    lab("reject", *map(name_of, FIRST_DAY[-2:]))
    assert lab.build() == {}
    (lab.dataset / "manifest.json").write_text("damaged")
    assert lab.build() == {}
