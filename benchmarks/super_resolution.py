"""Gains on simulated rig shots, and speed: python benchmarks/super_resolution.py rig [WEIGHTS] | speed PLAIN.py"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import timed

from lfrig.calibration.procedure import calibrate_rig
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.support.arrays import linear_to_ycbcr
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.optics import true_view
from lfrig.rig.simulator.targets import staged
from lfrig.sr.inference import super_resolve, super_resolve_luma
from lfrig.sr.models import load_model
from lfrig.sr.scenes.render import Lens, Renderer
from lfrig.sr.scenes.tabletop import tabletop
from simulated import calibrated_shot, calibration_inputs, field_points, source

STRIDE = 6
PLAIN = """
import timeit, torch, {module}
network = {module}.HLFSSR().to("{device}").requires_grad_(False)
lr, hr = torch.rand(1, 9, 217, 329, device="{device}"), torch.rand(1, 1, 434, 658, device="{device}")
print(min(timeit.repeat(lambda: network(lr, hr).cpu(), number=1, repeat={repeats})))
"""


def moved(scene, farther_mm):
    """The scene, enlarged about the pupil until its middle lies that much farther away."""
    zoom = 1 + farther_mm / 800
    shapes = [replace(s, centre_mm=s.centre_mm * zoom, size_mm=s.size_mm * zoom) for s in scene.shapes]
    return replace(scene, shapes=tuple(shapes))


def on_the_rig(models):
    for arm, stop in [("the whole pupil", 1.0), ("a stop", 0.3)]:
        rig = replace(random_rig(31, (2400, 1600)), hr_stop=stop)
        calibration = calibrate_rig(calibration_inputs(rig, boards=3)).calibration
        # The table tops reach 7 cm before and 9 cm behind the focal plane.
        for case, farther_mm, seeds in [
            ("table tops", 0, (900, 901)),
            ("70 cm behind the focus", 700, (905,)),
            ("an unrelated HR image", 0, (904,)),
        ]:
            gains = {model: [] for model in models}
            for seed in seeds:
                scene = moved(staged("scene", seed), farther_mm)
                shot = calibrated_shot(source(rig, "scene", seed, scene), calibration)
                pair = shot.pair(shot.drift(), 19)
                for name, scale in models:
                    hr = pair.hr[scale].pixels[::-1, ::-1] if "unrelated" in case else pair.hr[scale].pixels
                    ours = super_resolve(pair.lf.thinned(3, STRIDE), hr, load_model(name, scale)).views
                    bicubic = super_resolve(pair.lf.select(3, STRIDE), None, load_model("bicubic", scale)).views
                    for place in [(0, 0), (0, 1), (1, 2), (2, 0)]:
                        truth = true_view(
                            rig, scene, view_steps(3, STRIDE)[place], field_points(rig, calibration.lf, scale), scale
                        )
                        truth = linear_to_ycbcr(truth * np.float32(bicubic[place].mean() / truth.mean()))[..., 0]
                        errors = [
                            np.mean((linear_to_ycbcr(views[place])[..., 0] - truth) ** 2) for views in (bicubic, ours)
                        ]
                        gains[name, scale].append(10 * np.log10(errors[0] / errors[1]))
            for (name, scale), values in gains.items():
                print(
                    f"hr arm sees {arm}, {case}: "
                    f"{name} x{scale} {np.mean(values):+.2f} dB over bicubic, worst view {min(values):+.2f}",
                    flush=True,
                )


def speed(plain_path):
    renderer = Renderer(tabletop(5), Lens(329, 217, 0.48, 800, 1.0), 2)
    fine = np.array([[renderer.render(step[None])[0] for step in row] for row in view_steps(3)])
    lf, hr = LightField(fine[:, :, ::2, ::2].copy(), np.ones((3, 3), bool)), fine[1, 1]
    models = {name: load_model(name) for name in ("warp", "hlfssr")}
    device = models["warp"].device
    lr, guide = (torch.from_numpy(linear_to_ycbcr(x)[..., 0].copy()).to(device) for x in (lf.views, hr[None]))
    repeats = 5 if device.type == "cuda" else 1
    # In a process of its own, as it would be run: lfrig's choice of huge pages would speed it up too.
    environment = os.environ | {"THP_MEM_ALLOC_ENABLE": "0", "PYTHONPATH": str(Path(plain_path).parent)}
    code = PLAIN.format(module=Path(plain_path).stem, device=device, repeats=repeats)
    baseline = float(subprocess.check_output([sys.executable, "-B", "-c", code], env=environment))
    print(f"plain HLFSSR, luma, on {device}: {baseline:.3f} s")
    for name, seconds in {
        "hlfssr, luma": timed(lambda: super_resolve_luma(lr, guide, models["hlfssr"]).cpu(), repeats)[0],
        "warp, colour": timed(lambda: super_resolve(lf, hr, models["warp"]), 3)[0],
    }.items():
        print(f"{name}: {seconds:.3f} s, {baseline / seconds:.1f}x as fast")


if sys.argv[1] == "speed":
    speed(sys.argv[2])
else:
    on_the_rig([(name, 2) for name in sys.argv[2:]] or [("hlfssr", 2), ("warp", 2), ("warp", 4)])
