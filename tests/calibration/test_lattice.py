from dataclasses import replace

import cv2
import numpy as np
import pytest

from lfrig.calibration.lattice import find_lattice
from lfrig.decode.errors import RigError
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.targets import staged
from support import SMALL, centre_error_px, frame_of, public_data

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
