"""Gains over bicubic: python benchmarks/restoration.py depths|rigs|hard|public|keys|speed [MODEL:SCALE...]

`depths` and `rigs` use the simulator, `hard` its faults, and `public` the wave rig and real light fields under
$LFRIG_TEST_DATA. `keys` gives what carrying views from key views costs.
A model's name may end in `-plain`, for the HR image as shot.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import rig as command
from common import timed
from restoring import (
    HARD_CASES,
    Trial,
    cut_outs,
    gains_db,
    import_wave_rig,
    key_views_gain_db,
    photograph_at,
    real_light_field,
    wave_rig_trial,
)

from lfrig.calibration.procedure import calibrate_rig
from lfrig.decode.layouts import read_light_field
from lfrig.rig.simulator.model import random_rig
from lfrig.sr.inference import super_resolve
from lfrig.sr.models import load_model
from lfrig.sr.restoration.pairs import restore
from lfrig.sr.scenes.tabletop import tabletop
from simulated import calibration_inputs, public_data

SIZE = (1800, 1200)
DISTANCES_MM = (550, 680, 800, 900, 1100, 1500, 100_000)


def report(case, trials):
    cells = []
    for name, scale in models:
        model = load_model(name.removesuffix("-plain"), scale, restore=not name.endswith("-plain"))
        found = [gains_db(trial, model) for trial in trials]
        sides = np.array([each.sides for each in found])
        centre, back = (np.mean([getattr(each, part) for each in found]) for part in ("centre", "fallen_back"))
        cells.append(
            f"{name} x{scale} {sides.mean():+5.1f} (worst {sides.min():+.1f}, centre {centre:+.1f}, back {back:.0%})"
        )
    print(f"{case:26}", " | ".join(cells), flush=True)


def calibrated(rig):
    return rig, calibrate_rig(calibration_inputs(rig, boards=6)).calibration


def layered(seed):
    return [cut_outs(seed), tabletop(seed, 800, [0.72, 0.9, 1.3, 2])]


def depths():
    rig = calibrated(random_rig(71, SIZE))
    for n, mm in enumerate(DISTANCES_MM):
        report(f"{mm / 10:.0f} cm", [Trial.shot(*rig, photograph_at(mm, 2 * n + k)) for k in range(2)])
    report("layered", [Trial.shot(*rig, scene) for seed in (710, 711) for scene in layered(seed)])


def rigs():
    for name, rig in {
        "careless, narrow": replace(random_rig(72, SIZE, 21.1), pupil_fill=0.91, relay_blur_px=1.5, hr_defocus_mm=40),
        "careless, wide": replace(random_rig(73, SIZE), pupil_fill=1.05, relay_blur_px=1.3, hr_defocus_mm=-30),
        "a pitch of 15 px": random_rig(74, (1500, 1000), 15.2),
        "hexagonal": replace(random_rig(75, SIZE), hexagonal=True),
        "an off-centre stop": replace(random_rig(76, SIZE), hr_stop=0.3, hr_stop_steps=(2.0, -1.0)),
    }.items():
        ready = calibrated(rig)
        for case, scenes in {
            "55, 150 cm": [photograph_at(550, rig.seed), photograph_at(1500, rig.seed + 1)],
            "focus": [photograph_at(800, rig.seed + 2)],
            "layered": layered(10 * rig.seed),
        }.items():
            report(f"{name}: {case}", [Trial.shot(*ready, scene) for scene in scenes])


def hard():
    rig = calibrated(random_rig(77, SIZE))
    for name, shoot in HARD_CASES.items():
        report(name, [shoot(*rig, seed) for seed in (770, 771)])


def public():
    with tempfile.TemporaryDirectory() as folder:
        import_wave_rig(public_data("wave-rig"), folder, command, ["near", "far", "layers"])
        command("-C", folder, "calibrate")
        command("-C", folder, "build-dataset")
        for pair in sorted(Path(folder).glob("dataset/pairs/*.h5")):
            report(f"wave rig: {pair.stem}", [wave_rig_trial(public_data("wave-rig"), pair)])
    rig = calibrated(random_rig(78, (2100, 1400)))
    for scene in ("hci_new/town", "hci_new/sideboard", "lytro/Bikes"):
        report(scene, [real_light_field(*rig, read_light_field(public_data(f"lightfields/{scene}"))[0])])


def keys():
    rig = calibrated(random_rig(71, SIZE))
    for name, scene in {"55 cm": photograph_at(550, 1), "150 cm": photograph_at(1500, 2)}.items():
        print(f"{name}: {key_views_gain_db(*rig, scene, every=5):+.2f} dB", flush=True)
    for scene in layered(710):
        print(f"layered: {key_views_gain_db(*rig, scene, every=5):+.2f} dB", flush=True)


def speed():
    """A small pair, tiled to the 90D's field."""
    pair = Trial.shot(*calibrated(random_rig(71, SIZE)), layered(710)[1])
    repeats = (1, 1, 4, 4, 1)
    lf = replace(
        pair.lf,
        views=np.tile(pair.lf.views, repeats)[:, :, :217, :329],
        flags=np.tile(pair.lf.flags, repeats[:4])[:, :, :217, :329],
    )
    lf = replace(lf, views=np.ascontiguousarray(lf.views))
    for name, scale in models:
        time_model(lf, np.tile(pair.hr[scale], (4, 4, 1))[: 217 * scale, : 329 * scale], name, scale)


def time_model(lf, hr, name, scale):
    model, plain = load_model(name, scale), load_model(name, scale, restore=False)
    for label, (work, repeats) in {
        "the first restoration": (lambda: restore(lf, hr, model), 1),
        "restoring alone": (lambda: restore(lf, hr, model), 3),
        "3x3 views, restored": (lambda: super_resolve(lf.select(3, 5), restore(lf, hr, model), model), 3),
        "3x3 views, as shot": (lambda: super_resolve(lf.thinned(3, 5), hr, plain), 3),
    }.items():
        print(f"{name} x{scale} on {model.device}, {label}: {timed(work, repeats)[0]:.3g} s", flush=True)


models = [(name, int(scale)) for name, scale in (each.split(":") for each in sys.argv[2:] or ["warp:2", "warp:4"])]
{"depths": depths, "rigs": rigs, "hard": hard, "public": public, "keys": keys, "speed": speed}[sys.argv[1]]()
