import pytest

from lfrig.calibration.quality.optical_setup import measure_aim
from lfrig.rig.align.gauges import Aligner, gauges_for
from lfrig.rig.capture import Session
from lfrig.rig.simulator.model import random_rig, with_knobs
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import Knobs
from simulated import source, textured_plane


def settled(scene=None, seed=0, **knobs):
    """The gauges of a small rig, after two readings that are alike."""
    shot = source(with_knobs(random_rig(seed, (1500, 1000)), Knobs(**knobs).model_dump()), "page", seed, scene)
    values = measure_aim(shot.read("lf"), shot.read("hr")).values
    first = {gauge.key: gauge for gauge in gauges_for(values, {})}
    return {gauge.key: gauge for gauge in gauges_for(values, first)}


def test_a_blurred_relay_is_not_good_for_being_its_own_best():
    gauges = settled(relay_focus=0.6)
    assert not gauges["focus_centre"].good and not gauges["focus_corners"].good
    assert "of what the optics allow: turn" in gauges["focus_centre"].advice
    assert gauges["hr_focus"].value is None and "first set the relay" in gauges["hr_focus"].advice


def test_the_arrays_turn_reads_true_with_the_relay_and_the_aperture_far_off():
    rotation = settled(relay_focus=1, aperture=1, array_rotation=0.5)["rotation"]
    assert rotation.value == pytest.approx(1.98, abs=0.05) and "anticlockwise" in rotation.advice


@pytest.mark.parametrize("seed", [5, 6])
def test_the_focal_planes_read_on_a_small_sensor_but_never_from_a_flat_subject(seed):
    assert abs(settled(seed=seed)["hr_focus"].value) < 0.15
    assert settled(seed=seed, hr_focus=-0.7)["hr_focus"].advice == "focus the hr arm farther"
    assert not settled(textured_plane(850), seed, hr_focus=0.7)["hr_focus"].good


@pytest.mark.parametrize("way", [1, -1])
def test_each_knob_moves_its_own_gauge_the_right_way(tmp_path, way):
    workspace, aligner = Workspace.create(tmp_path, simulated=True), Aligner()
    first = {
        "array_rotation": 0.5,
        "array_tilt": 0.7,
        "aperture": 0.5,
        "hr_sideways": 0.6,
        "hr_height": -0.6,
        "hr_rotation": -0.6,
    }
    readings = []
    for knobs in [{}, first, {"hr_focus": 1, "relay_focus": 0.3}]:
        workspace.configure(
            simulator={"width": 2400, "height": 1600, "knobs": {name: way * value for name, value in knobs.items()}}
        )
        with Session(workspace) as session:
            aligner.read(session)
        readings.append({gauge.key: gauge for gauge in aligner.gauges})
    rest, turned, blurred = readings
    assert all(rest[key].good for key in ("rotation", "tilt_x", "tilt_y", "fill", "hr_x", "hr_y", "hr_focus"))
    # The hr arm is mirrored, so its sideways shift and its roll read the other way from its height.
    expected = {"rotation": 1.5, "tilt_x": 1.6, "fill": 0.1, "hr_x": 5, "hr_y": 5, "hr_rotation": -2.4}
    for key, change in expected.items():
        assert way * (turned[key].value - rest[key].value) == pytest.approx(change, rel=0.4), key
    assert blurred["hr_focus"].advice == ("focus the hr arm nearer" if way > 0 else "focus the hr arm farther")
    assert blurred["focus_centre"].value < 0.9 * rest["focus_centre"].value <= blurred["focus_centre"].best
