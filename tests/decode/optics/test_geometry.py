"""Seeded properties of the geometry, and fuzzing of the parsers."""

import numpy as np
import pytest

from lfrig.calibration.colour.reference import PATCH_NAMES, SPYDERCHECKR_LAB
from lfrig.calibration.colour.reference_file import read_reference
from lfrig.calibration.lenslets.field import cropped_to
from lfrig.calibration.smooth_fit import fit_smooth
from lfrig.decode.errors import RigError
from lfrig.decode.optics.camera_model import depth_mm, pinhole, project, unproject
from lfrig.decode.optics.geometry import ViewGrid, apply_affine, pixel_centres
from lfrig.rig.workspace.config import read_config, write_settings

SEEDS = range(10)


@pytest.mark.parametrize("scale", [2, 3, 4, 8])
def test_an_hr_image_covers_exactly_the_view(scale):
    np.testing.assert_allclose(
        scale * (pixel_centres(5, 3, scale) + 0.5) - 0.5, pixel_centres(5 * scale, 3 * scale), atol=1e-12
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_turning_a_grid_keeps_its_lenslets(seed):
    rng = np.random.default_rng(seed)
    grid = ViewGrid(np.eye(3), 20, 20).cropped(*rng.integers(1, 9, 4))
    turned = grid.turned(rng.permutation(np.diag(rng.choice([-1, 1], 2))))
    before, after = (
        np.unique(apply_affine(g.index_from_view, g.pixels()).reshape(-1, 2), axis=0) for g in (grid, turned)
    )
    np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_crop_is_the_largest_usable_rectangle(seed):
    usable = np.random.default_rng(seed).uniform(size=(11, 14)) > 0.03
    usable[3:7, 5:9] = True
    crop = cropped_to(ViewGrid(np.eye(3), 14, 11), usable)
    x, y = crop.index_from_view[:2, 2].astype(int)
    areas = [
        (b - t) * (r - left)
        for t, b in np.ndindex(11, 12)
        for left, r in np.ndindex(14, 15)
        if b > t and r > left and usable[t:b, left:r].all()
    ]
    assert usable[y : y + crop.height, x : x + crop.width].all() and crop.width * crop.height == max(areas)


@pytest.mark.parametrize("seed", SEEDS)
def test_disparity_and_pixel_lead_back_to_the_point(seed):
    rng = np.random.default_rng(seed)
    model = pinhole(rng.uniform(400, 2000), rng.uniform(50, 200, 2)) | {
        "baseline_mm": 0.17,
        "focus_mm": 800,
        "radial_1": rng.uniform(-0.1, 0.1),
    }
    points = rng.uniform((-80, -50, 650), (80, 50, 1000), (30, 3))
    pixels = project(model, points, np.zeros(2))
    disparity = (pixels - project(model, points, np.array([1, 0])))[:, 0]
    np.testing.assert_allclose(unproject(model, pixels, depth_mm(model, disparity)), points, rtol=0.003)


@pytest.mark.parametrize("bend", [0, 0.02])
def test_a_smooth_fit_ignores_outliers_and_bends_only_when_it_must(bend):
    rng = np.random.default_rng(0)
    source = rng.uniform(-1, 1, (600, 2))
    truth = source * (1 + bend * (source**2).sum(1, keepdims=True)) * 300 + 7
    target = truth + rng.normal(0, 0.05, truth.shape) + 40 * (rng.uniform(size=(600, 1)) < 0.08)
    fit = fit_smooth(source, target, (1, 2, 3, 5))
    assert fit.map.degree == (3 if bend else 1) and np.abs(fit.map(source) - truth).max() < 0.06


@pytest.mark.parametrize("read", [read_config, read_reference])
def test_a_mangled_file_is_read_or_refused_but_never_crashes(tmp_path, read):
    path, rng, refused = tmp_path / "file", np.random.default_rng(0), 0
    if read is read_config:
        write_settings(path, {})
    else:
        path.write_text(
            "\n".join(
                [
                    "id,L,a,b",
                    *(
                        f"{name},{light},{a},{b}"
                        for name, (light, a, b) in zip(PATCH_NAMES, SPYDERCHECKR_LAB, strict=True)
                    ),
                ]
            )
        )
    whole = path.read_bytes()
    for _ in range(500):
        data = bytearray(whole)
        for at in rng.integers(len(data), size=rng.integers(1, 4)):
            data[at : at + rng.integers(3)] = bytes(
                rng.choice(list(b'\0\xff"[]=,;.\n\r-e09 '), rng.integers(3)).tolist()
            )
        path.write_bytes(data)
        try:
            read(path)
        except RigError:
            refused += 1
    assert 50 < refused < 500
