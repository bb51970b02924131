"""One capture at x2, beside its peers: python benchmarks/super_resolution.py [CLONE]

CLONE is a clone of github.com/jingjin25/LFhybridSR-Fusion, for FHLFSR. All run in this one process, with the same
threads, allocator, precision and input. Each peer gets the faster of two layouts of its weights. The peers are
untrained, which does not change their speed.
"""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from common import timed
from plain_hlfssr import PlainHLFSSR

from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import view_steps
from lfrig.sr.inference import super_resolve, super_resolve_luma
from lfrig.sr.models import load_model
from lfrig.sr.ops.pixels import half_precision, linear_to_ycbcr
from lfrig.sr.scenes.render import Lens, Renderer
from lfrig.sr.scenes.tabletop import tabletop

# A capture is 329x217, but FHLFSR needs a multiple of 8.
renderer = Renderer(tabletop(5), Lens(328, 216, 0.48, 800, 1.0), 2)
fine = np.array([[renderer.render(step[None])[0] for step in row] for row in view_steps(3)])
lf, hr = LightField.all_valid(fine[:, :, ::2, ::2]), fine[1, 1]
warp, hlfssr = load_model("warp"), load_model("hlfssr")
device = warp.device
lr, guide = linear_to_ycbcr(lf.views, device)[:, :, 0].contiguous(), linear_to_ycbcr(hr, device)[:1]
slow_repeats = 5 if device.type == "cuda" else 1


def peer_seconds(network, repeats):
    """On a CPU a peer gets strips, to fit in memory. It is spared the overlap that would hide their seams."""
    count = 1 if device.type == "cuda" else 9
    strips = [[strip.contiguous() for strip in each[None].chunk(count, -2)] for each in (lr.flatten(0, 1), guide)]

    def in_layout(layout):
        network.to(device, memory_format=layout)
        with torch.inference_mode(), half_precision(device):
            return timed(lambda: [network(*strip)[-1].cpu() for strip in zip(*strips, strict=True)], repeats)[0]

    return min(map(in_layout, (torch.channels_last, torch.contiguous_format)))


warp_s = timed(lambda: super_resolve(lf, hr, warp), 3)[0]
print(f"warp, colour, on {device}: {warp_s:.3g} s")
for clone in sys.argv[1:]:
    sys.path.append(str(Path(clone, "coda_TPAMI")))
    from Model_Fusion import FusionNet

    fhlfsr_s = peer_seconds(FusionNet(SimpleNamespace(scale=2, angular_num=3)), slow_repeats)
    print(f"FHLFSR, luma: {fhlfsr_s:.3g} s; warp is {fhlfsr_s / warp_s:.1f}x as fast")
plain_s = peer_seconds(PlainHLFSSR(), slow_repeats)
hlfssr_s = timed(lambda: super_resolve_luma(lr, guide, hlfssr).cpu(), slow_repeats)[0]
print(f"plain HLFSSR, luma: {plain_s:.3g} s; hlfssr, luma: {hlfssr_s:.3g} s, {plain_s / hlfssr_s:.2f}x as fast")
