"""Public files that have gone wrong in other tools: each gives the right result, or names its cause."""

import cv2
import numpy as np
import pytest

from lfrig.decode.layouts import read_light_field
from lfrig.decode.layouts.arrangement import Arrangement
from lfrig.decode.support.arrays import linear_to_srgb, linear_to_ycbcr
from lfrig.rig.single_camera import decode_file
from simulated import public_data

pytestmark = pytest.mark.filterwarnings("ignore::lfrig.decode.errors.Note")


@pytest.fixture
def cases(monkeypatch):
    monkeypatch.chdir(public_data("cases").resolve())


@pytest.fixture
def refocused(cases, rig, tmp_path):
    def picture(source):
        rig("refocus", source, "-o", tmp_path / "picture.png")
        image = cv2.imread(tmp_path / "picture.png", cv2.IMREAD_UNCHANGED)
        return image / np.iinfo(image.dtype).max

    return picture


@pytest.fixture
def scored(cases, rig):
    return lambda source, *options, model="bicubic": rig("evaluate", source, "--model", model, *options, "--json")[
        "mean"
    ]["psnr_db"]


@pytest.fixture
def decoded(cases, rig, tmp_path):
    def views(*arguments):
        rig("decode", *arguments, "-o", tmp_path / "out.h5")
        return read_light_field(tmp_path / "out.h5")[0]

    return views


def test_three_ways_of_naming_views_give_one_picture(refocused):
    first, *others = (refocused(f"view-names/{name}") for name in ("R_C", "running", "scene_R_C"))
    assert first.shape == (96, 144, 3) and all(np.array_equal(first, other) for other in others)


def test_reversed_rows_are_mended(scored, rig, tmp_path):
    assert (
        scored("flipped-rows/views", model="warp")
        > 41
        > 37
        > scored("flipped-rows/views", "--order", "as-is", model="warp")
    )
    assert "--order flip-rows" in rig("depth", "flipped-rows/views", "-o", tmp_path / "depth")
    mended, wrong = (
        rig("depth", "flipped-rows/views", *order, "-o", tmp_path / "depth", "--json")
        for order in ([], ["--order", "as-is"])
    )
    assert mended["confident_share"] > wrong["confident_share"]


def test_a_folder_of_eslfs_and_doubles_up_to_255_score_as_their_data_does(scored, tmp_path):
    from scipy.io import loadmat, savemat

    assert scored("eslf-folder/set") == scored("eslf-folder/set/a_eslf.png")
    savemat(tmp_path / "unit.mat", {"LF": loadmat("mat-0-255/lf.mat")["LF"] / 255})
    assert scored("mat-0-255/lf.mat") == pytest.approx(scored(tmp_path / "unit.mat"), abs=0.01)


def test_other_layouts_refocus_to_their_pictures(refocused):
    np.testing.assert_array_equal(refocused("old-hci-h5/lf.h5"), refocused("view-names/R_C"))
    colour, grey = refocused("mat-axes/hwcvu.mat"), refocused("mat-axes/hwvu.mat")
    assert colour.shape == (64, 96, 3) and np.abs(colour.mean(-1) - grey).mean() < 0.02
    assert refocused("tiled-views/grid8.eslf.png").shape == (56, 70, 3)
    expected = cv2.imread("lftoolbox-uncorrected/expected.png") / 255
    assert np.abs(refocused("lftoolbox-uncorrected/IMG__Decoded.mat") - expected).mean() < 0.03


def test_basiclfsrs_inference_files_are_enlarged_once_and_never_scored(cases, rig, tmp_path):
    scene = "basiclfsr-inference/data_for_inference/SR_5x5_4x/Val/scene.h5"
    assert rig("sr", scene, "--scale", 4, "-o", tmp_path / "out", "--json")["shape"] == [5, 5, 64, 96, 3]
    assert "only an enlargement" in rig("evaluate", scene, "--model", "bicubic", status=1)


@pytest.mark.parametrize("picture", ["ok.png", "stop.png", "exif3.jpg", "exif6.jpg"])
def test_the_hr_images_exposure_and_orientation_do_not_matter(cases, rig, tmp_path, picture):
    rig("sr", "hr-exposure-exif/views", "--hr", f"hr-exposure-exif/{picture}", "-o", tmp_path / "out")
    result, truth = (
        linear_to_ycbcr(read_light_field(path)[0].views)[..., 0]
        for path in (tmp_path / "out", "hr-exposure-exif/truth")
    )
    sides = np.delete(((result - truth) ** 2).mean((2, 3)), 4)
    assert -10 * np.log10(sides).mean() > 39.9


def test_a_mosaic_needs_its_flag_and_then_gives_colour(decoded, rig, tmp_path):
    frames = ["bayer-png/scene.png", "--white", "bayer-png/white.png", "--dark", "bayer-png/dark.png"]
    assert "--bayer RGGB" in rig("decode", *frames, "-o", tmp_path / "out.h5", status=1)
    centre = decoded(*frames, "--bayer", "rggb").centre
    assert centre.shape[-1] == 3 and np.ptp(centre, axis=-1).mean() > 0.1 * centre.mean() > 0.005


def test_gamma_is_found_and_a_rendered_white_is_not_clipped(decoded):
    frames = ["gamma-frames/scene.png", "--white", "gamma-frames/white.png"]
    found = decoded(*frames).views
    np.testing.assert_array_equal(found, decoded(*frames, "--encoding", "srgb").views)
    assert np.median(found) < 0.5 * np.median(decoded(*frames, "--encoding", "linear").views)
    rendered = decoded("rendered-white/scene.png", "--white", "rendered-white/white.png")
    assert rendered.valid_views.shape == (9, 9) and rendered.usable.all()


def test_float_tiffs_in_counts_and_stacks_give_what_the_plain_files_give(decoded, rig, tmp_path):
    def files(ending):
        return [
            f"microscope-tiffs/scene{ending}",
            "--white",
            f"microscope-tiffs/white{ending}",
            "--dark",
            f"microscope-tiffs/dark{ending}",
        ]

    plain = decoded(*files(".tif")).views
    np.testing.assert_array_equal(decoded(*files("_f32.tif")).views, plain)
    stack = ["microscope-tiffs/stack.tif", *files(".tif")[1:]]
    assert "has 5 pages. Choose one with --page" in rig("decode", *stack, "-o", tmp_path / "out.h5", status=1)
    np.testing.assert_array_equal(decoded(*stack, "--page", 2).views, plain)


def test_a_frame_decodes_with_no_white_and_says_what_is_lost(decoded, rig, tmp_path):
    assert "Vignetting, dust" in rig("decode", "no-white-frame/frame.png", "-o", tmp_path / "views")
    lf = decoded("no-white-frame/frame.png")
    assert lf.views.shape[:2] == (19, 19) and 100 < lf.valid_views.sum() < 300 and min(lf.centre.shape[:2]) >= 30
    alone, with_white = (decode_file("gamma-frames/scene.png", white) for white in (None, "gamma-frames/white.png"))
    assert alone.centre.shape == with_white.centre.shape
    assert np.corrcoef(*(linear_to_srgb(lf.mean_within(5)).ravel() for lf in (alone, with_white)))[0, 1] > 0.98


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("decode focused-plenoptic/scene.png --white focused-plenoptic/white.png", "focused plenoptic camera"),
        ("decode gamma-frames/white.png --white gamma-frames/scene.png", "Swap the two"),
        ("decode microscope-tiffs/white.tif --white microscope-tiffs/scene.tif", "Swap the two"),
        ("decode no-white-frame/frame.png --white no-white-frame/frame.png", "Leave out --white"),
        ("decode ../lenslet/seaurchin/light_field.tif", "Give a white frame"),
        ("lattice lattice-keystone/a.png", "px apart, past the limit of 128"),
        ("lattice overlapping-micro-images/square/white.png", "Stop down"),
        ("lattice overlapping-micro-images/hex/white.png", "Stop down"),
    ],
)
def test_frames_that_cannot_be_decoded_name_the_cause(cases, rig, tmp_path, arguments, message):
    out = ["-o", tmp_path / "out.h5"] if arguments.startswith("decode") else []
    assert message in rig(*arguments.split(), *out, status=1)


def test_a_keystoned_array_has_a_lattice(cases, rig):
    assert 7.1 < rig("lattice", "lattice-keystone/d.png", "--json")["pitch_px"] < 8.0


@pytest.mark.parametrize(
    "scene",
    [
        "hci_new/bedroom",
        "hci_new/sideboard",
        "hci_new/town",
        "hci_old/buddha",
        "hci_old/monasRoom",
        "lytro/Bikes",
        "lytro/general_11",
    ],
)
def test_each_of_the_eight_arrangements_is_put_right_up_to_a_half_turn(scene):
    views = read_light_field(public_data(f"lightfields/{scene}"), arrangement=Arrangement(order=()))[0].views
    right = np.moveaxis(np.indices(views.shape[:2]), 0, -1)
    for transposed, row_step, column_step in np.ndindex(2, 2, 2):
        stored = (right.swapaxes(0, 1) if transposed else right)[:: 1 - 2 * row_step, :: 1 - 2 * column_step]
        places = Arrangement().places(scene, stored.shape, lambda *place, stored=stored: views[tuple(stored[place])])
        found = stored[places[..., 0], places[..., 1]]
        assert np.array_equal(found, right) or (
            np.array_equal(found, right[::-1, ::-1]) and stored[0, 1].tolist() != [0, 1]
        )
