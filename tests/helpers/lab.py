"""A tiny rig's shots over several days, as files, and ways to compare what comes of them."""

import json
import tempfile
import zlib
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.sensor import shoot
from lfrig.rig.simulator.targets import staged
from simulated import knocked

RIG = random_rig(0, (900, 600), 11.3)
WARM_LAMP = np.diag([1.0, 0.85, 0.55])
STATES = {
    "first": RIG,
    "crept": knocked(RIG, (0.8, -0.5), (6, 3)),
    "stopped down": replace(RIG, pupil_fill=0.87),
    "refocused": replace(RIG, focus_mm=850),
    "hr knocked": knocked(RIG, hr_px=(0, 110)),
    "other sensor": random_rig(0, (840, 560), 10.5),
}
START = datetime(2027, 1, 4, 9)
_folder = tempfile.TemporaryDirectory()


@cache
def files(kind, seed, minute, state="first", warm=False):
    """The lf and hr files of a shot taken that many minutes into the work."""
    rig = STATES[state]
    if warm:
        rig = rig.with_arm("lf", colour=rig.lf.colour @ WARM_LAMP).with_arm("hr", colour=rig.hr.colour @ WARM_LAMP)
    stem = f"{minute:04}-{kind}-{seed}-{state}-{warm}"
    paths = [Path(_folder.name, f"{stem}-{arm}.dng") for arm in ("lf", "hr")]
    for arm, path in zip(("lf", "hr"), paths, strict=True):
        taken = START + timedelta(minutes=minute)
        path.write_bytes(shoot(rig, arm, staged(kind, seed), seed=zlib.crc32(stem.encode()), taken=taken))
    return paths


def targets(minute, state="first", kinds=("white", "chart", "board", "board", "board", "board")):
    """The arguments of `files` for a run of calibration shots, a minute apart."""
    return [(kind, n if kind == "board" else 0, minute + n, state) for n, kind in enumerate(kinds)]


def scene(seed, minute, state="first", warm=False):
    return ("scene", 4 * seed, minute, state, warm)


def name_of(shot):
    return f"{shot[0]}-{shot[2]}"


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def pixels_of(folder, name):
    with h5py.File(folder / f"pairs/{name}.h5") as pair:
        return {key: pair[key][()] / pair.attrs["white_level"] for key in ("lf", "hr_x2")}
