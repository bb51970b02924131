"""The simulator against the physics that it stands for."""

from dataclasses import replace

import numpy as np
import pytest

from lfrig.calibration.lenslets.flat import lenslet_camera
from lfrig.decode.resample.views import decode_views
from lfrig.rig.simulator.drift import at_shot
from lfrig.rig.simulator.model import FIELD_WIDTH_MM, random_rig
from lfrig.rig.simulator.targets import staged
from lfrig.sr.scenes.shapes import Scene, card, turn
from simulated import field_points, frame_of

CYCLES_PER_PITCH = 0.125


@pytest.mark.parametrize(("disparity", "by_waves"), [(0, (-0.024, -0.045)), (0.1, (0.242, 0.486))])
def test_views_shift_as_scalar_wave_propagation_says(disparity, by_waves):
    """The figures are from propagating waves through the paper's array in one dimension, at view steps 3 and 6.

    The stripes lie behind the focal plane by `disparity`.
    """
    rig = replace(random_rig(0, (1500, 500), 19.69), relay_blur_px=0.5, noise=0)
    zoom = 1 / (1 + disparity / rig.lens.disparity(np.array(np.inf)))
    pitches = np.linspace(-0.6, 0.6, 2000) * FIELD_WIDTH_MM / rig.lens.pixel_mm
    stripes = (0.4 + 0.3 * np.cos(2 * np.pi * CYCLES_PER_PITCH * pitches))[:, None] * np.ones((1000, 1, 3))
    size_mm = np.array([1.2, 0.6]) * FIELD_WIDTH_MM * zoom
    scene = Scene((card(stripes.astype(np.float32), size_mm, np.array([0, 0, 800 * zoom]), turn()),))

    camera = lenslet_camera(frame_of(rig, "lf", staged("white", 0)))
    row = decode_views(frame_of(rig, "lf", scene), camera).views[9, :, 5:-5, 3:67, 1]
    x = field_points(rig, camera)[5:-5, 3:67, 0]
    waves = (row * np.exp(-2j * np.pi * CYCLES_PER_PITCH * x)).mean((1, 2))
    shifts = -np.angle(waves[[12, 15]] / waves[9]) / (2 * np.pi * CYCLES_PER_PITCH)
    np.testing.assert_allclose(shifts, by_waves, atol=0.015 + 0.3 * disparity)
    assert shifts[0] < 3 * disparity - 0.01  # rays alone would give three times the disparity


def test_the_rig_creeps_slowly_and_jitters_a_little():
    rig = random_rig(4)
    shifts = np.array([at_shot(rig, n).lf.shift_px for n in range(1, 200)]) - rig.lf.shift_px
    assert 0.01 < np.diff(shifts, axis=0).std() < 0.1 and 0.3 < np.linalg.norm(shifts, axis=1).max() < 3
