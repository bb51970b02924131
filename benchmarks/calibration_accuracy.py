"""Calibrate drifting rigs, and compare with their truth: python benchmarks/calibration_accuracy.py [FIRST_SEED]"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace

import common  # noqa: F401
import numpy as np

from lfrig.calibration.lenslets.lattice import find_lattice
from lfrig.calibration.procedure import calibrate_rig
from lfrig.calibration.registration.shot import CalibratedShot
from lfrig.decode.depth import estimate_depth
from lfrig.decode.errors import RigError
from lfrig.decode.optics.camera_model import depth_mm
from lfrig.decode.resample.views import decode_views
from lfrig.rig.simulator.drift import at_shot
from lfrig.rig.simulator.optics import true_view
from lfrig.rig.simulator.targets import staged
from simulated import (
    arms_error_px,
    calibrated_shot,
    calibration_inputs,
    centre_error_px,
    field_points,
    frame_of,
    knocked,
    lattice_error_px,
    psnr,
    source,
    textured_plane,
    varied_rig,
)

RIGS, SCENES, BOARDS = 20, 189, 10
DEPTHS_MM = (550, 800, 1100, 1500)
THIRD_OF_A_STOP = 2 ** (1 / 6)
figures, counts, sigmas = defaultdict(list), Counter(), []


def random_case(seed):
    """Every other rig is a careless one."""
    rig, rng = varied_rig(seed), np.random.default_rng(seed)
    if seed % 2:
        rig = replace(rig, pupil_fill=rng.uniform(0.9, 1.05), relay_blur_px=rng.uniform(1, 1.5))
    return rig, rng


def drifted(rig, rng):
    def shift(longest_px):
        angle = rng.uniform(0, 2 * np.pi)
        return longest_px * np.sqrt(rng.uniform()) * np.array([np.cos(angle), np.sin(angle)])

    return knocked(rig, shift(3), shift(2 * rig.hr.px_per_pitch), rng.uniform(-0.05, 0.05))


def calibrated(rig):
    """The rig creeps and jitters while its targets are shot."""
    shots = [source(at_shot(rig, 3 + n), "board", 100 * rig.seed + n) for n in range(BOARDS)]
    return calibrate_rig(replace(calibration_inputs(rig, boards=0, scenes=0), boards=shots)).calibration


def measure_calibration(rig, calibration):
    model, camera = calibration.intrinsics, calibration.lf
    cut = frame_of(replace(rig, cats_eye=0.3), "lf", staged("white", 0))
    figures["centres, px"].append(centre_error_px(rig, camera.lattice))
    try:
        figures["centres under cat's eye 0.3, px"].append(centre_error_px(rig, find_lattice(cut)))
    except RigError:
        counts["whites refused under cat's eye 0.3"] += 1
    figures["pupil radius, px"].append(abs(camera.micro_image.pupil_radius_px - rig.pupil_radius_steps))
    figures["relay blur, px"].append(abs(camera.micro_image.blur_px - rig.relay_blur_px))
    figures["held-out corners, view px"].append(model.held_out_px)
    figures["residual of the chart between the arms, dE2000"].append(calibration.colour.between_arms_delta_e)
    for z in DEPTHS_MM:
        disparity = estimate_depth(decode_views(frame_of(rig, "lf", textured_plane(z)), camera)).disparity
        figures[f"depth at {z} mm, %"].append(100 * abs(np.nanmedian(depth_mm(model.values, disparity)) / z - 1))

    field = field_points(rig, camera)
    counts["wrong orientation"] += int((field[-1, -1] < field[0, 0]).any())
    whole = calibration.alignment.hr_aperture_steps > 0.7 * camera.pupil_steps
    counts["wrong kind of hr arm"] += whole != (rig.hr_stop == 1)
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
    off = {name: abs(model.values[name] - value) / model.parameters[name].sigma for name, value in truth.items()}
    sigmas.extend(off.values())
    for name in ("focus_mm", "baseline_mm"):
        figures[f"{name}, %"].append(100 * abs(model.values[name] / truth[name] - 1))
        figures[f"{name}, stated sigmas"].append(off[name])


def measure_scenes(rig, calibration, rng, count):
    for n in range(count):
        now = drifted(rig, rng)
        shot = calibrated_shot(source(now, "scene", 5000 + 21 * rig.seed + n), calibration)
        drift = shot.drift()
        figures["a scene's lattice, px"].append(lattice_error_px(rig, now, calibration.lf, drift.lattice))
        if drift.arms:
            figures[f"a scene's arms, {'whole pupil' if rig.hr_stop == 1 else 'off-centre stop'}, view px"].append(
                arms_error_px(rig, now, calibration, drift.arms)
            )
        counts["scenes whose arms were not found"] += drift.arms is None
        try:
            shot.pair(drift, 3, [2])
            reasons = drift.moved
        except RigError as error:
            reasons = str(error)
        counts["usable scenes left out"] += bool(reasons)
        if reasons:
            print("  left out:", n, reasons, drift.hr_focus, drift.hr_blur)


def measure_faults(rig, calibration):
    """Each fault at several strengths, on a table top at the focus, with what it costs that arm's picture."""
    scene = staged("scene", 4 * (9000 + rig.seed))
    truth = {
        "lf": true_view(rig, scene, (6, 0), field_points(rig, calibration.lf)),
        "hr": true_view(rig, scene, (0, 0), field_points(rig, calibration.lf, 4), 4),
    }
    usable = {arm: frame_of(rig, arm, scene) for arm in truth}

    def judged(arm, **changes):
        frames = usable | {arm: frame_of(replace(rig, **changes), arm, scene, seed=1)}
        shot = CalibratedShot(frames["lf"], frames["hr"], calibration)
        drift = shot.drift()
        pair = shot.pair(drift, 13, [4])
        return bool(drift.moved), psnr(pair.lf.views[6, 12] if arm == "lf" else pair.hr[4].pixels, truth[arm])

    for factor in (THIRD_OF_A_STOP, 1 / THIRD_OF_A_STOP):
        counts["a third of a stop: tried"] += 1
        counts["a third of a stop: caught"] += judged("lf", pupil_fill=rig.pupil_fill * factor)[0]
    faults = {
        "lf": [{"relay_blur_px": np.hypot(rig.relay_blur_px, added_px)} for added_px in (1.5, 2.2)],
        "hr": [{"hr_defocus_mm": mm} for mm in (-20, -30, -45, -70, 70)],
    }
    for arm, strengths in faults.items():
        usual_db = judged(arm)[1]
        for changes in strengths:
            caught, db = judged(arm, **changes)
            if (lost_db := usual_db - db) >= 1:
                band = "1 to 2 dB" if lost_db < 2 else "2 to 3 dB" if lost_db < 3 else "over 3 dB"
                counts[f"{arm} defocus costing {band}: tried"] += 1
                counts[f"{arm} defocus costing {band}: caught"] += caught


first = int(sys.argv[1]) if len(sys.argv) > 1 else 500  # none from there on was looked at in development
for seed, scenes in enumerate(np.array_split(range(SCENES), RIGS), first):
    rig, rng = random_case(seed)
    calibration = calibrated(rig)
    measure_calibration(rig, calibration)
    measure_scenes(rig, calibration, rng, len(scenes))
    measure_faults(rig, calibration)
    print(seed, "hexagonal" if rig.hexagonal else "square", np.round([v[-1] for v in figures.values()], 3), flush=True)

for name, values in figures.items():
    print(f"{name:34} median {np.median(values):.4f}  worst {max(values):.4f}")
for name, count in sorted(counts.items()):
    print(f"{name}: {count}")
within = [f"{(np.array(sigmas) < k).mean():.0%}" for k in (1, 2)]
print("truth within 1 and 2 sigma: {} and {} (claimed: 68% and 95%)".format(*within))
