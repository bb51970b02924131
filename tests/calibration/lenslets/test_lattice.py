from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from scipy import ndimage

from lfrig.calibration.lenslets.flat import measure_lenslets
from lfrig.calibration.lenslets.lattice import find_lattice
from lfrig.decode.errors import RigError
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.targets import staged
from simulated import SMALL, centre_error_px, frame_of, public_data

REAL = [
    ("seaurchin", "radiometry_frame", "dark_frame", "light_field", 17.20, 0.18, 8),
    ("guv", "Radiometry_GUVExperim1", "DarkFrame_GUVExperim1", "Lightfield_GUVExperim1", 15.40, -0.12, 16),
]


@pytest.mark.parametrize(
    ("pitch_px", "degrees", "changes", "limit_px"),
    [
        (19.66, 0.3, {}, 0.01),
        (14.3, -0.7, {"hexagonal": True}, 0.01),
        (14.3, 29.5, {"hexagonal": True}, 0.01),
        (7.3, -12, {"pupil_fill": 0.6}, 0.01),
        (41.7, 3, {"pupil_fill": 1.08}, 0.02),
        (19.66, 0.3, {"cats_eye": 0.3}, 0.1),
        (19.66, 0.3, {"cats_eye": 0.3, "hexagonal": True}, 0.1),
    ],
)
def test_the_centres_are_recovered_with_no_guess(pitch_px, degrees, changes, limit_px):
    rig = replace(random_rig(3, SMALL, pitch_px), **changes).with_arm("lf", rotation_deg=degrees)
    lattice = find_lattice(frame_of(rig, "lf", staged("white", 0)))
    assert lattice.kind == ("hexagonal" if rig.hexagonal else "square")
    assert lattice.rotation_deg == pytest.approx(degrees, abs=0.03)
    assert centre_error_px(rig, lattice) < limit_px and len(lattice.lit) > 0.8 * len(rig.lenslets())


@pytest.mark.parametrize("kind", ["white", "board", "dark"])
def test_a_frame_with_no_micro_images_is_refused(kind):
    with pytest.raises(RigError, match="no lattice"):
        find_lattice(frame_of(random_rig(0, (900, 600)), "hr", staged(kind, 0)))


@pytest.mark.parametrize(("folder", "white", "dark", "scene", "pitch_px", "degrees", "bits"), REAL)
def test_real_microscopes_decode(tmp_path, rig, folder, white, dark, scene, pitch_px, degrees, bits):
    white, dark, scene = (public_data(f"lenslet/{folder}/{name}.tif") for name in (white, dark, scene))
    found = rig("lattice", white, "--centres", tmp_path / "centres.npy", "--json")
    assert found["pitch_px"] == pytest.approx(pitch_px, abs=0.02) and found["rotation_deg"] == pytest.approx(
        degrees, abs=0.02
    )
    assert found["residual_px"] < 0.08 and np.load(tmp_path / "centres.npy").shape == (found["lenslets"], 2)
    side, _, height, width, _ = rig(
        "decode", scene, "--white", white, "--dark", dark, "-o", tmp_path / "views", "--json"
    )["shape"]
    view = cv2.imread(tmp_path / "views/view_07_07.png", -1)
    assert side == int(pitch_px) and view.shape == (height, width) and view.itemsize * 8 == bits


@pytest.mark.parametrize(("folder", "white", "dark", "scene"), [case[:4] for case in REAL])
def test_a_real_frame_raises_no_alarm_and_a_shifted_copy_is_found_shifted(tmp_path, rig, folder, white, dark, scene):
    white, dark, scene = (public_data(f"lenslet/{folder}/{name}.tif") for name in (white, dark, scene))
    pixels = tifffile.imread(scene)
    shifted = ndimage.shift(pixels.astype(float), (0.9, -1.2), mode="nearest")
    tifffile.imwrite(tmp_path / "shifted.tif", shifted.round().clip(0, np.iinfo(pixels.dtype).max).astype(pixels.dtype))
    still, moved = (
        rig("decode", frame, "--white", white, "--dark", dark, "-o", tmp_path / "out.h5", "--json")
        for frame in (scene, tmp_path / "shifted.tif")
    )
    assert still["moved"] == moved["moved"] == {} and moved["registration"]["lattice"]["applied"]
    change = np.subtract(*(result["registration"]["lattice"]["shift_px"] for result in (moved, still)))
    assert np.linalg.norm(change - (-1.2, 0.9)) < 0.05


@pytest.mark.parametrize(
    "changes",
    [{}, {"pupil_fill": 0.9, "relay_blur_px": 1.5}, {"pupil_fill": 1.05, "relay_blur_px": 1.5, "hexagonal": True}],
)
def test_the_white_frame_gives_the_optics(changes):
    rig = replace(random_rig(1, SMALL), **changes)
    _, found = measure_lenslets(frame_of(rig, "lf", staged("white", 0)))
    assert found.pupil_radius_px == pytest.approx(rig.pupil_radius_steps, abs=0.03)
    assert found.green_first_zero_px == pytest.approx(rig.first_zero_pitches * rig.lf.px_per_pitch, rel=0.04)
    assert found.blur_px == pytest.approx(rig.relay_blur_px, abs=0.1)


@pytest.mark.parametrize("hexagonal", [False, True])
@pytest.mark.parametrize("stops", [0.5, 1, 2])
def test_an_aperture_too_wide_is_refused_with_the_remedy(stops, hexagonal):
    rig = replace(random_rig(2, (1200, 800)), pupil_fill=2 ** (stops / 2), hexagonal=hexagonal)
    with pytest.raises(RigError, match=r"(?i)stop down"):
        measure_lenslets(frame_of(rig, "lf", staged("white", 0), shutter_s=0.18 / 2**stops))


@pytest.mark.parametrize("kind", ["square", "hex"])
def test_sharp_overlapping_micro_images_made_elsewhere_are_refused_with_the_remedy(rig, kind):
    assert "Stop down" in rig("lattice", public_data(f"cases/overlapping-micro-images/{kind}/white.png"), status=1)
