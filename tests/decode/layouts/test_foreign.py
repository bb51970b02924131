"""Light fields as other people store them."""

import json

import cv2
import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from einops import rearrange

from lfrig.decode.depth import estimate_depth
from lfrig.decode.errors import Note, RigError
from lfrig.decode.layouts import read_light_field, scenes_under, write_light_field
from lfrig.decode.layouts.arrangement import Arrangement
from lfrig.decode.lightfield import LightField
from lfrig.decode.refocus import refocus
from lfrig.decode.support.arrays import linear_to_display, linear_to_srgb, linear_to_ycbcr
from lfrig.sr.scenes.render import Lens, Renderer
from lfrig.sr.scenes.tabletop import tabletop

pytestmark = pytest.mark.filterwarnings("ignore::lfrig.decode.errors.Note")
WIDTH, HEIGHT = 120, 76


def rendered(seed, steps, scale=1):
    image = Renderer(tabletop(seed), Lens(WIDTH, HEIGHT, 1.3, 800, 6.0), 4).render(np.array([steps]))[0]
    return np.minimum(cv2.resize(image, (WIDTH * scale, HEIGHT * scale), interpolation=cv2.INTER_AREA), 1)


@pytest.fixture(scope="module")
def views():
    renderer = Renderer(tabletop(4), Lens(WIDTH, HEIGHT, 1.3, 800, 6.0), 4)
    grid = [[renderer.render(np.array([(u, v)]))[0] for u in range(-2, 3)] for v in range(-2, 3)]
    return np.minimum(np.array(grid).reshape(5, 5, HEIGHT, 4, WIDTH, 4, 3).mean((3, 5)), 1)


def save(path, linear, bits=8):
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(path, np.round(linear_to_srgb(linear) * (2**bits - 1)).astype("u1" if bits == 8 else "u2")[..., ::-1])


def save_all(folder, views, name="{r}_{c}.png", bits=8):
    for n, (r, c) in enumerate(np.ndindex(views.shape[:2])):
        save(folder / name.format(r=r, c=c, n=n, n1=n + 1, r2=2 * r, c2=2 * c), views[r, c], bits)
    return folder


def assert_reads_as(path, views, **arrangement):
    lf = read_light_field(path, arrangement=Arrangement(**arrangement))[0]
    np.testing.assert_allclose(lf.views, views, atol=6e-3)


@pytest.mark.parametrize(
    "name", ["{r}_{c}.png", "2067_{r:02}_{c:02}.png", "img-{n1}.png", "cam{r:02}{c:02}.tif", "v{r2} u{c2} x4.png"]
)
def test_views_are_known_by_how_their_names_differ(tmp_path, views, name):
    save(tmp_path / "thumbnail_1.png", views[0, 0, :9])
    assert_reads_as(save_all(tmp_path, views, name), views)


def test_a_count_that_is_not_square_needs_its_grid_and_a_gap_is_named(tmp_path, views, rig):
    folder = save_all(tmp_path / "views", views[1:4], "{n}.png")
    assert "--grid" in rig("refocus", folder, "-o", tmp_path / "a.png", status=1)
    rig("refocus", folder, "--grid", "3x5", "-o", tmp_path / "a.png")
    assert_reads_as(folder, views[1:4], grid=(3, 5))
    (folder / "7.png").unlink()
    with pytest.raises(RigError, match="numbered 7"):
        read_light_field(folder)


def test_numbered_photographs_are_not_taken_for_views(tmp_path):
    for n in range(4):
        save(tmp_path / f"IMG_{n}.png", cv2.resize(np.random.default_rng(n).random((9, 9, 3)), (64, 48)))
    with pytest.raises(RigError, match="not views of one scene"):
        read_light_field(tmp_path)


def test_order_is_mended_with_a_note_and_can_be_overruled(tmp_path, views):
    save_all(tmp_path, views.swapaxes(0, 1))
    with pytest.warns(Note, match="--order transpose"):
        assert_reads_as(tmp_path, views)
    np.testing.assert_allclose(read_light_field(tmp_path, 3, 2)[0].views, views[::2, ::2], atol=6e-3)
    assert_reads_as(tmp_path, views.swapaxes(0, 1), order=())
    assert_reads_as(tmp_path, views[:, ::-1], order=("transpose", "flip-columns"))
    with pytest.warns(Note, match="does not show the views' order"):
        read_light_field(save_all(tmp_path / "still", np.broadcast_to(views[2, 2], (3, 3, HEIGHT, WIDTH, 3))))


def test_one_picture_may_be_an_eslf_or_tiles_whatever_it_is_called(tmp_path, views):
    for n in range(4):
        save(tmp_path / f"set/IMG_{n}.png", rearrange(views, "v u h w c -> (h v) (w u) c"))
    save(tmp_path / "tiles.png", rearrange(views, "v u h w c -> (v h) (u w) c"))
    tifffile.imwrite(tmp_path / "pages.tif", linear_to_display(views).reshape(-1, HEIGHT, WIDTH, 3), photometric="rgb")
    assert len(scenes_under(tmp_path / "set")) == 4
    for name in ("set/IMG_0.png", "tiles.png", "pages.tif"):
        assert_reads_as(tmp_path / name, views)
    save(tmp_path / "photo.png", rendered(4, (0, 0), 4))
    with pytest.raises(RigError, match="no grid of views shows"):
        read_light_field(tmp_path / "photo.png")


@pytest.mark.parametrize("axes", ["v u h w c", "h w c v u", "h w v u c", "v u c h w", "c h w v u"])
@pytest.mark.parametrize("side", [3, 5])
def test_a_matlab_arrays_axes_may_come_in_any_order(tmp_path, views, axes, side):
    chosen = views[2 - side // 2 : 3 + side // 2, 2 - side // 2 : 3 + side // 2]
    scipy.io.savemat(tmp_path / "a.mat", {"data": rearrange(linear_to_srgb(chosen) * 255, f"v u h w c -> {axes}")})
    assert_reads_as(tmp_path / "a.mat", chosen)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_fewer_bits_in_a_16_bit_file_are_not_near_black(tmp_path, views, bits):
    assert_reads_as(save_all(tmp_path, views[1:4, 1:4], bits=bits), views[1:4, 1:4])


def test_our_own_folders_keep_their_dark_levels_and_their_valid_views(tmp_path, views):
    valid = np.ones((5, 5), bool)
    valid[0, 1] = False
    write_light_field(tmp_path / "views", LightField(views[::-1] / 1000, valid))
    lf = read_light_field(tmp_path / "views")[0]
    np.testing.assert_allclose(lf.views, views[::-1] / 1000, atol=1e-5)
    np.testing.assert_array_equal(lf.valid_views, valid)


def test_lftoolboxs_weights_keep_empty_views_and_samples_out(tmp_path, views):
    weighted = np.concatenate([linear_to_srgb(views), np.ones((5, 5, HEIGHT, WIDTH, 1))], -1)
    weighted[::4, ::4] = weighted[1, :, 10:20] = 0
    options = {
        "ColourMatrix": 2 * np.eye(3),
        "ColourBalance": [3, 1, 1],
        "OptionalTasks": np.array(["ColourCorrect"], object),
    }
    scipy.io.savemat(tmp_path / "a.mat", {"LF": (weighted * 65535).astype("u2"), "DecodeOptions": options})
    lf = read_light_field(tmp_path / "a.mat")[0]
    assert lf.valid_views.sum() == 21
    np.testing.assert_allclose(refocus(lf, 0)[10:20].mean((0, 1)), views[2, 2, 10:20].mean((0, 1)), rtol=0.02)


def test_a_nan_costs_one_pixel(tmp_path, views):
    spoilt = linear_to_srgb(views)
    spoilt[2, 2, 30, 40] = np.nan
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["LF"] = spoilt
    with pytest.warns(Note, match="1 pixel held NaN"):
        read = read_light_field(tmp_path / "a.h5")[0].views
    assert np.isfinite(read).all() and (np.abs(read - views) > 1e-4).any(-1).sum() <= 1


def test_unequal_gains_do_not_spoil_the_depth_map(views):
    gains = np.random.default_rng(0).uniform(0.6, 1, (5, 5, 1, 1, 3))
    even, uneven = (estimate_depth(LightField.all_valid(each)).disparity for each in (views, views * gains))
    assert (np.abs(even - uneven) > 0.07).mean() < 0.05


def test_files_that_cannot_be_read_or_written_are_named_for_what_they_are(tmp_path, views, rig):
    folder = save_all(tmp_path / "views", views[1:4, 1:4])
    (tmp_path / "a.LFR").write_bytes(b"\x89LFP\r\n")
    with (tmp_path / "a.RAW").open("wb") as file:
        file.truncate(7728 * 5368 * 10 // 8)
    for name in ("a.LFR", "a.RAW"):
        assert "Lytro" in rig("decode", tmp_path / name, "-o", tmp_path / "a.h5", status=1)
        assert "LFToolbox" in rig("refocus", tmp_path / name, "-o", tmp_path / "a.png", status=1)
    assert "rig export" in rig("sr", folder, "--model", "bicubic", "-o", tmp_path / "x.mat", status=1)
    assert "views.eslf.png', [3 3]);" in rig("export", folder, "--to", "eslf", "-o", tmp_path / "out")
    assert json.loads((tmp_path / "out/views.eslf.png.json").read_text())["DecodeOptions"]["LFSize"][:2] == [3, 3]
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("LF", (17, 17, 2000, 2000, 3), "u1", chunks=True)
    assert "limit of 2 billion" in rig("refocus", tmp_path / "huge.h5", "-o", tmp_path / "a.png", status=1)


def test_any_second_picture_is_registered_and_another_scene_is_refused(tmp_path, views, rig):
    folder = save_all(tmp_path / "views", views[1:4, 1:4], bits=16)
    truth = linear_to_ycbcr(rendered(4, (1, 0), 2))[8:-8, 8:-8, 0]

    def score_db(picture, *options):
        save(tmp_path / "hr.png", picture)
        assert rig("sr", folder, "--hr", tmp_path / "hr.png", *options, "-o", tmp_path / "out", "--json")["scale"] == 2
        result = linear_to_ycbcr(read_light_field(tmp_path / "out")[0].views[1, 2])[8:-8, 8:-8, 0]
        return -10 * np.log10(np.mean((result - truth) ** 2))

    fine, exact = rendered(4, (0, 0), 4), rendered(4, (0, 0), 2)
    turned = cv2.getRotationMatrix2D((240, 152), 4, 2.7 / 4) + np.array([[0, 0, -40], [0, 0, -20]])
    askew = cv2.warpAffine(cv2.GaussianBlur(fine, (0, 0), 0.4), turned, (400, 270), flags=cv2.INTER_CUBIC).clip(0, 1)
    best, bicubic = score_db(exact), score_db(exact, "--model", "bicubic")
    assert score_db(exact[:, ::-1]) > best - 0.2 > bicubic + 5
    assert score_db(0.5 * askew[::-1] ** 1.2) > bicubic + 4
    save(tmp_path / "hr.png", rendered(9, (0, 0), 2))
    assert "does not show the centre view's scene" in rig(
        "sr", folder, "--hr", tmp_path / "hr.png", "-o", tmp_path / "out", status=1
    )


def test_ten_bit_frames_decode_as_bright_as_sixteen_bit_ones(tmp_path, views, rig):
    pupil = np.zeros((9, 9, 1, 1, 1), np.float32)
    pupil[2:7, 2:7] = 0.8
    grid = np.pad(views[..., 1:2], [(2, 2), (2, 2), (0, 0), (0, 0), (0, 0)]) * pupil
    frames = {"scene": grid, "white": np.broadcast_to(pupil, grid.shape)}
    centres = []
    for bits in (10, 16):
        for name, frame in frames.items():
            cv2.imwrite(
                tmp_path / f"{name}.png", (rearrange(frame, "v u h w c -> (h v) (w u) c") * (2**bits - 1)).astype("u2")
            )
        rig("decode", tmp_path / "scene.png", "--white", tmp_path / "white.png", "-o", tmp_path / "out.h5")
        centres.append(read_light_field(tmp_path / "out.h5")[0].centre)
    np.testing.assert_allclose(*centres, atol=2e-3)
