"""Speed against a plain HLFSSR: python benchmarks/super_resolution.py PLAIN.py"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from common import timed

from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.support.arrays import linear_to_ycbcr
from lfrig.sr.inference import super_resolve, super_resolve_luma
from lfrig.sr.models import load_model
from lfrig.sr.scenes.render import Lens, Renderer
from lfrig.sr.scenes.tabletop import tabletop

PLAIN = """
import timeit, torch, {module}
network = {module}.HLFSSR().to("{device}").requires_grad_(False)
lr, hr = torch.rand(1, 9, 217, 329, device="{device}"), torch.rand(1, 1, 434, 658, device="{device}")
print(min(timeit.repeat(lambda: network(lr, hr).cpu(), number=1, repeat={repeats})))
"""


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


speed(sys.argv[1])
