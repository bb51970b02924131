import importlib.util
import pickle

import cv2
import numpy as np
import pytest
import torch
from einops import rearrange
from skimage.metrics import structural_similarity

from lfrig.decode.errors import RigError
from lfrig.decode.layouts import read_light_field, write_light_field
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.sensor.images import encode_png
from lfrig.decode.support.arrays import linear_to_display, linear_to_ycbcr, ycbcr_to_linear
from lfrig.sr.evaluation.metrics import ssim
from lfrig.sr.inference import ViewRenderer, super_resolve
from lfrig.sr.models import BUNDLED, load_model, read_weights
from lfrig.sr.networks.hlfssr import HLFSSR
from lfrig.sr.networks.mpvr import MPVR
from lfrig.sr.ops.pixels import resize
from lfrig.sr.ops.tiling import tiled
from lfrig.sr.scenes.render import Lens, Renderer
from lfrig.sr.scenes.tabletop import tabletop
from simulated import public_data

WIDTH, HEIGHT = 60, 40


def decibels(image, truth):
    return -10 * np.log10(np.mean((linear_to_ycbcr(image) - linear_to_ycbcr(truth)) ** 2))


@pytest.fixture(scope="module")
def view():
    """view(u, v, scale) of a table top, with about a pixel of parallax for each step."""
    renderer = Renderer(tabletop(11), Lens(WIDTH, HEIGHT, 1.2, 800, 12), 16)

    def render(u, v, scale):
        return cv2.resize(
            renderer.render(np.array([[u, v]]))[0], (WIDTH * scale, HEIGHT * scale), interpolation=cv2.INTER_AREA
        )

    return render


def light_field(view, side):
    return LightField(
        np.array([[view(u, v, 1) for u, v in row] for row in view_steps(side)]), np.ones((side, side), bool)
    )


def test_hlfssr_has_the_papers_size():
    assert sum(parameter.numel() for parameter in HLFSSR().parameters()) == pytest.approx(4.03e6, rel=0.01)


def test_hlfssr_equals_the_plain_macro_pixel_network_on_the_bundled_weights():
    spec = importlib.util.spec_from_file_location("plain", public_data("../reference/hlfssr_plain.py"))
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    ours, plain = load_model("hlfssr", device="cpu").network, module.HLFSSR()
    layouts = {
        "angular1": "o (v u c) -> o c v u",
        "angular2": "(v u c) i -> (c v u) i 1 1",
        "epi1": "o (u c) 1 x -> o c 1 (x u)",
    }
    weights = {}
    for name, weight in ours.state_dict().items():
        pattern, side = layouts.get(name.split(".")[-2]), 1 if name.startswith("hr_") else 3
        weight = rearrange(weight, pattern, **{axis: side for axis in "uv" if axis in pattern}) if pattern else weight
        weights[name] = weight.reshape(plain.state_dict()[name].shape)
    plain.load_state_dict(weights)
    lr, hr = torch.rand(1, 3, 3, 11, 14), torch.rand(1, 1, 22, 28)
    with torch.no_grad():
        torch.testing.assert_close(ours(lr, hr).flatten(1, 2), plain(lr.flatten(1, 2), hr), atol=1e-4, rtol=0)


def test_tiles_leave_no_seam():
    network, lr, hr = (HLFSSR(channels=8, blocks=1).eval(), torch.rand(1, 3, 3, 20, 400), torch.rand(1, 1, 40, 800))
    with torch.no_grad():
        torch.testing.assert_close(network.whole(lr, hr), network(lr, hr), atol=1e-5, rtol=0)
        assert not torch.allclose(tiled(network, [lr, hr], 100, 0), network(lr, hr), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("views", "scale", "without"), [(3, 2, ()), (5, 4, ("epi",)), (7, 2, ("attention", "reorganisation"))]
)
def test_mpvr_takes_the_papers_sizes_and_ablations(views, scale, without):
    assert MPVR(scale, views, 8, 1, without)(torch.rand(2, views, views, 6, 9)).shape == (
        2,
        views,
        views,
        6 * scale,
        9 * scale,
    )


@pytest.mark.parametrize(
    ("name", "side", "scale", "gain_db"),
    [
        ("hlfssr", 3, 2, 2.5),
        ("warp", 3, 2, 5),
        ("warp", 3, 4, 5),
        ("warp", 3, 8, 5),
        ("mpvr", 5, 2, 1),
        ("mpvr", 5, 4, 0.5),
    ],
)
def test_every_bundled_model_beats_bicubic_on_a_side_view_in_colour(view, name, side, scale, gain_db):
    lf, truth = light_field(view, side), view(1, -1, scale)
    ours, bicubic = (
        super_resolve(lf, view(0, 0, scale), load_model(m, scale)).views[side // 2 - 1, side // 2 + 1]
        for m in (name, "bicubic")
    )
    assert decibels(ours, truth) > decibels(bicubic, truth) + gain_db


def test_warp_falls_back_on_an_unrelated_picture(view):
    lf, truth = light_field(view, 3), view(1, 1, 2)
    ours, bicubic = (
        super_resolve(lf, view(0, 0, 2)[::-1, ::-1], load_model(name)).views[2, 2] for name in ("warp", "bicubic")
    )
    assert decibels(ours, truth) > decibels(bicubic, truth) - 0.1


def test_warp_renders_between_the_captured_views(view):
    renderer, truth = (ViewRenderer(light_field(view, 3), view(0, 0, 2), load_model("warp")), view(0.5, -0.4, 2))
    assert decibels(renderer.at(0.5, -0.4), truth) > max(decibels(renderer.captured(1, k), truth) for k in (1, 2)) + 5


def test_views_rendered_together_equal_those_rendered_alone(view):
    lf = light_field(view, 3)
    lf.valid_views[0, 0] = False
    renderer, places = ViewRenderer(lf, view(0, 0, 4), load_model("warp", 4)), [(0, 0), (0, 2), (2, 1)]
    np.testing.assert_allclose(renderer.several(places), [renderer.captured(*place) for place in places], atol=1e-3)


def test_bundled_weights_are_small_trained_and_carry_their_cards():
    files = sorted(BUNDLED.glob("*.safetensors"))
    assert len(files) == 6 and sum(file.stat().st_size for file in files) < 30e6
    for file in files:
        card = read_weights(file)[1]
        assert card["steps"] > 0 and card["hardware"] and card["started_from"] and "rendered" in card["data"]


@pytest.mark.parametrize(("bits", "channels"), [(8, 3), (16, 1)])
def test_sr_on_a_folder_keeps_its_depth_and_takes_the_scale_from_the_hr_image(tmp_path, rig, view, bits, channels):
    lf = light_field(view, 5)
    write_light_field(tmp_path / "in", LightField(lf.views[..., :channels], lf.valid_views), bits)
    (tmp_path / "hr.png").write_bytes(encode_png(linear_to_display(view(0, 0, 4)[..., :channels], bits)))
    rig("sr", tmp_path / "in", "--hr", tmp_path / "hr.png", "--stride", 2, "-o", tmp_path / "out")
    result, found_bits = read_light_field(tmp_path / "out")
    assert found_bits == bits and result.views.shape == (3, 3, 4 * HEIGHT, 4 * WIDTH, channels)
    assert "needs an HR image" in rig("sr", tmp_path / "in", "--model", "hlfssr", "-o", tmp_path / "x", status=1)
    assert "is also an input" in rig("sr", tmp_path / "in", "-o", tmp_path / "in", status=1)


def test_sr_spans_a_pairs_pupil_and_leaves_views_outside_it_black(finished_workspace, rig, tmp_path):
    pair = finished_workspace / "dataset/pairs/scene-001.h5"
    assert rig("sr", pair, "--model", "warp", "-o", tmp_path / "a.h5", "--json")["view_step"] == 6
    rig("sr", pair, "--views", 3, "--stride", 8, "--scale", 4, "-o", tmp_path / "b.h5")
    result = read_light_field(tmp_path / "b.h5")[0]
    assert result.views[0, 1].mean() > 0.1 and not result.valid_views[0, 0] and not result.views[0, 0].any()


def test_a_pickle_is_refused(tmp_path):
    (tmp_path / "weights.pt").write_bytes(pickle.dumps({"weight": [1]}))
    with pytest.raises(RigError, match="not an lfrig weights file"):
        load_model(tmp_path / "weights.pt")


@pytest.mark.parametrize("factor", [0.25, 0.5, 2])
def test_small_and_large_pictures_are_resized_alike(factor):
    image = torch.rand(1, 1, 24, 40)
    torch.testing.assert_close(
        resize(image, factor),
        torch.nn.functional.interpolate(image, scale_factor=factor, mode="bicubic", antialias=True),
    )


def test_ssim_equals_scikit_images():
    a = torch.rand(30, 44)
    b = a + 0.1 * torch.randn(30, 44)
    expected = structural_similarity(
        a.numpy(), b.numpy(), data_range=1, gaussian_weights=True, use_sample_covariance=False
    )
    assert float(ssim(a, b)) == pytest.approx(expected, abs=1e-4)


def test_bicubic_scores_as_the_mpvr_paper_says(rig):
    scores = rig("evaluate", public_data("lightfields/hci_old"), "--model", "bicubic", "--protocol", "mpvr", "--json")
    assert scores["mean"]["psnr_db"] == pytest.approx(37.46, abs=0.02)


def test_a_colour_outside_the_gamut_keeps_its_luma():
    ycbcr = np.array([[0.12, 0.5, 0.8], [0.85, 0.2, 0.6], [0.5, 0.45, 0.55]], np.float32)
    linear = ycbcr_to_linear(ycbcr, 1)
    assert linear.max() <= 1.00001
    np.testing.assert_allclose(linear_to_ycbcr(linear)[:, 0], ycbcr[:, 0], atol=1e-5)
    np.testing.assert_allclose(linear_to_ycbcr(linear)[2], ycbcr[2], atol=1e-5)
