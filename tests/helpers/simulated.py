"""Simulated shots, and their truth in a calibration's own view frame."""

import os
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import cKDTree

from lfrig.calibration.procedure import Inputs, Source
from lfrig.calibration.registration.shot import CalibratedShot
from lfrig.decode.optics.geometry import apply_affine, moved_from_still
from lfrig.decode.sensor.raw import read_frame
from lfrig.rig.simulator.drift import moved
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.sensor import shoot
from lfrig.rig.simulator.targets import staged
from lfrig.sr.scenes.prints import poster
from lfrig.sr.scenes.shapes import Scene, card, turn

SMALL = (1800, 1200)
UP_EDGES = ["top", "right", "bottom", "left"]


def public_data(relative):
    path = Path(os.environ.get("LFRIG_TEST_DATA") or Path(__file__).resolve().parents[3] / "shared/data") / relative
    if not path.exists():
        pytest.skip(f"needs {relative} under $LFRIG_TEST_DATA or ../shared/data")
    return path


def frame_of(rig, arm, scene, **exposure):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frame.dng")
        path.write_bytes(shoot(rig, arm, scene, **exposure))
        return read_frame(path)


def source(rig, kind, seed=0, scene=None):
    scene = scene or staged(kind, seed)
    name = f"{kind}-{seed}"
    frames = {arm: frame_of(rig, arm, scene, seed=zlib.crc32(name.encode())) for arm in ("lf", "hr")}
    return Source(name, frames.__getitem__)


def calibration_inputs(rig, boards=6, scenes=1):
    first = 100 * rig.seed
    return Inputs(
        whites=[source(rig, "white")],
        darks=[source(rig, "dark")],
        chart=source(rig, "chart", first),
        boards=[source(rig, "board", first + n) for n in range(boards)],
        scenes=[source(rig, "scene", first + n) for n in range(scenes)],
        lf_up=UP_EDGES[rig.lf.quarter_turns % 4],
    )


def calibrated_shot(shot, calibration):
    return CalibratedShot(shot.read("lf"), shot.read("hr"), calibration)


def varied_rig(seed, size=SMALL):
    """Square and hexagonal arrays, all eight orientations of each arm, and both kinds of hr arm, by turns."""
    rig = random_rig(seed, size)
    rig = rig.with_arm("lf", quarter_turns=seed % 4, mirrored=seed // 4 % 2 == 1)
    rig = rig.with_arm("hr", quarter_turns=(seed * 3 + seed // 8) % 4, mirrored=seed // 4 % 2 == seed // 8 % 2)
    stop = {"hr_stop": 0.3, "hr_stop_steps": (2.0, -1.0)} if seed % 5 in (1, 3) else {}
    return replace(rig, hexagonal=seed % 3 == 2, **stop)


def rms(errors):
    return float(np.sqrt((np.asarray(errors) ** 2).sum(-1).mean()))


def centre_error_px(rig, lattice):
    return rms(cKDTree(rig.lf.sensor_from_field(rig.lenslets())).query(lattice.centres)[0][:, None])


def field_points(rig, camera, scale=1):
    """Where the camera's view pixels lie in the simulator's field."""
    return rig.lf.field_from_sensor(camera.sensor_points(camera.grid.pixels(scale)))


def alignment_error_px(rig, calibration):
    in_hr = calibration.alignment.hr_from_view(calibration.lf.grid.pixels())
    return rms(rig.hr.field_from_sensor(in_hr) - field_points(rig, calibration.lf))


def lattice_error_px(calibrated_rig, rig, camera, move):
    """How far the corrected centres lie from the true ones, once `calibrated_rig` has become `rig`."""
    true = rig.lf.sensor_from_field(
        np.round(calibrated_rig.lf.field_from_sensor(camera.centres) @ np.linalg.inv(rig.array_basis).T)
        @ rig.array_basis.T
    )
    return rms(apply_affine(moved_from_still(move.correction()), camera.centres) - true)


def arms_error_px(calibrated_rig, rig, calibration, move):
    sensor_move = calibration.hr_footprint.sensor_move(move.correction())
    in_hr = apply_affine(sensor_move, calibration.alignment.hr_from_view(calibration.lf.grid.pixels()))
    return rms(rig.hr.field_from_sensor(in_hr) - field_points(calibrated_rig, calibration.lf))


def knocked(rig, lf_px=(0, 0), hr_px=(0, 0), turn_deg=0.0):
    return replace(rig, lf=moved(rig.lf, lf_px, turn_deg), hr=moved(rig.hr, hr_px, -turn_deg))


def psnr(image, truth):
    """After one common gain: a pair's brightness follows the exposure."""
    return float(-10 * np.log10(np.mean((image * truth.mean() / image.mean() - truth) ** 2)))


def textured_plane(distance_mm):
    size_mm = np.multiply((240, 180), distance_mm / 800)
    return Scene((card(poster(np.random.default_rng(3), 240, 180), size_mm, np.array([0, 0, distance_mm]), turn()),))
