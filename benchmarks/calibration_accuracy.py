"""Calibrate random simulated rigs and compare with their truth: python benchmarks/calibration_accuracy.py"""

from dataclasses import replace

import common  # noqa: F401
import numpy as np

from lfrig.calibration.drift import ARMS_LIMIT_PX, LATTICE_LIMIT_PX, arms_drift, micro_image_drift
from lfrig.calibration.lattice import find_lattice
from lfrig.calibration.procedure import calibrate_rig
from lfrig.calibration.sighting import Sighting, green_views
from lfrig.decode.camera_model import depth_mm
from lfrig.decode.depth import estimate_depth
from lfrig.decode.lenslet import decode_views
from lfrig.rig.simulator.targets import staged
from support import (
    alignment_error_px,
    calibration_inputs,
    centre_error_px,
    field_points,
    frame_of,
    source,
    textured_plane,
    varied_rig,
)

SEEDS = range(300, 320)  # none of them was looked at in development
SCENES = 189


def drift(calibration, lf, hr):
    sighting = Sighting.of("", green_views(lf, calibration.lf, 11), calibration.lf, hr, calibration.hr.response)
    return replace(micro_image_drift(lf, calibration.lf), arms_px=arms_drift(sighting, calibration.alignment))


def measure(seed, scenes):
    rig = varied_rig(seed)
    calibration = calibrate_rig(calibration_inputs(rig, boards=10, scenes=2)).calibration
    model, camera = calibration.intrinsics, calibration.lf
    field = field_points(rig, camera)
    depths = {
        z: np.median(
            depth_mm(
                model.values, estimate_depth(decode_views(frame_of(rig, "lf", textured_plane(z)), camera)).disparity
            )
        )
        for z in model.depth_range_mm
    }
    whole = calibration.alignment.hr_aperture_steps > 0.7 * camera.pupil_steps
    errors = {
        "centres, px": centre_error_px(rig, camera.lattice),
        "centres under cat's eye 0.3, px": centre_error_px(
            rig, find_lattice(frame_of(replace(rig, cats_eye=0.3), "lf", staged("white", 0)))
        ),
        "alignment, view px": alignment_error_px(rig, calibration),
        "held-out corners, view px": model.held_out_px,
        "depth of a plane, %": max(100 * abs(found / z - 1) for z, found in depths.items()),
        "colour between arms, dE2000": calibration.colour.between_arms_delta_e,
        "wrong orientation": float((field[-1, -1] < field[0, 0]).any()),
        "wrong kind of hr arm": float(whole != (rig.hr_stop == 1)),
    }
    axis = np.array(np.unravel_index(np.linalg.norm(field, axis=-1).argmin(), field.shape[:2]))
    centre = axis[::-1] - field[tuple(axis)]
    truth = {
        "focal_px": rig.focus_mm / rig.lens.pixel_mm,
        "focus_mm": rig.focus_mm,
        "baseline_mm": rig.lens.step_mm,
        "radial_1": 0,
        "centre_x_px": centre[0],
        "centre_y_px": centre[1],
        "hr_u_steps": rig.hr_stop_steps[0],
        "hr_v_steps": rig.hr_stop_steps[1],
    }
    sigmas = {
        name: abs(model.parameters[name].value - value) / model.parameters[name].sigma for name, value in truth.items()
    }

    shots = [source(rig, "scene", 5000 + 20 * seed + n) for n in range(scenes)]
    still = [drift(calibration, shot.read("lf"), shot.read("hr")) for shot in shots]
    scene, way = staged("scene", 5000 + 20 * seed), np.array([np.cos(seed), np.sin(seed)])
    array = rig.with_arm("lf", shift_px=rig.lf.shift_px + 0.3 * way)
    arms = rig.with_arm("hr", shift_px=rig.hr.shift_px + 0.25 * rig.hr.px_per_pitch * way)
    caught = [
        "lattice" in micro_image_drift(frame_of(array, "lf", scene), camera).moved,
        "arms" in drift(calibration, shots[0].read("lf"), frame_of(arms, "hr", scene)).moved,
    ]
    print(
        seed,
        "hexagonal" if rig.hexagonal else "square",
        np.round(list(errors.values()), 3),
        np.round(list(sigmas.values()), 1),
        flush=True,
    )
    return errors, sigmas, still, caught


errors, sigmas, still, caught = zip(
    *map(measure, SEEDS, map(len, np.array_split(range(SCENES), len(SEEDS)))), strict=True
)
for name in errors[0]:
    values = [row[name] for row in errors]
    print(f"{name:34} median {np.median(values):.4f}  worst {max(values):.4f}")
distances = np.array([list(row.values()) for row in sigmas])
print(
    f"truth within 1 and 2 sigma: {(distances < 1).mean():.0%} and {(distances < 2).mean():.0%} (claimed: 68% and 95%)"
)
drifts = [one for shots in still for one in shots]
print("bumps caught, lattice and arms:", np.sum(caught, 0), "of", len(SEEDS))
print(f"false alarms: {sum(bool(one.moved) for one in drifts)} in {len(drifts)} shots")
print(
    f"largest drift at rest: {max(one.lattice_px for one in drifts):.3f} px (limit {LATTICE_LIMIT_PX}), "
    f"{max(one.arms_px or 0 for one in drifts):.3f} view px (limit {ARMS_LIMIT_PX})"
)
