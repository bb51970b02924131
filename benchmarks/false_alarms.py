"""How often sound shots are called swapped, shaken or another kind: python benchmarks/false_alarms.py"""

from collections import Counter
from dataclasses import replace

import common  # noqa: F401
import cv2
import numpy as np

from lfrig.calibration.geometry.board import Board
from lfrig.calibration.quality.shake import shake_px
from lfrig.calibration.recognition import recognise
from lfrig.rig.calibrate.judging import arms_are_swapped
from simulated import source, varied_rig

SEEDS = range(700, 720)
KINDS = ["white", "chart", *["board"] * 10, *["scene"] * 13]
SMEARS = [(9, 1), (1, 9)]  # in a colour plane: 18 sensor pixels
SIZES = [(1800, 1200), (1500, 1000)]

counts = Counter()
for seed in SEEDS:
    rig = varied_rig(seed, SIZES[seed % len(SIZES)])
    for n, kind in enumerate(KINDS):
        shot = source(rig, kind, 100 * seed + n)
        frames = {arm: shot.read(arm) for arm in ("lf", "hr")}
        counts["shots"] += 1
        counts["called swapped"] += arms_are_swapped(frames)
        counts["called shaken"] += kind != "white" and shake_px(frames["hr"]) > 0
        if kind != "white":
            smeared = np.array([cv2.blur(plane, SMEARS[n % 2]) for plane in frames["hr"].planes])
            counts["smeared copies"] += 1
            counts["smeared copies called shaken"] += shake_px(replace(frames["hr"], planes=smeared)) > 0
        if (seen := recognise(frames["lf"], frames["hr"], Board())) != kind:
            counts[f"{kind} taken for {seen}"] += 1
print(dict(counts))
