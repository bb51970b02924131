"""Where each label-free loss leads from the true answer: python benchmarks/losses.py WEIGHTS.safetensors

The weights come from `rig train --recipe paper`, whose run folder holds the trained CVS-Net and BD-Net. The
output itself is then optimised, as a network of unlimited size could do.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import default_collate

from lfrig.sr.data.rendered import RenderedScenes
from lfrig.sr.evaluation.metrics import psnr, side_views
from lfrig.sr.models import load_model, read_tensors
from lfrig.sr.networks.hlfssr import HLFSSR
from lfrig.sr.ops.pixels import resize
from lfrig.sr.scenes.clutter import texture_bank
from lfrig.sr.training.recipes import stages_for


class Free(HLFSSR):
    def forward(self, lr, hr):
        return self.answer


weights = Path(sys.argv[1])
trained = read_tensors(weights.with_suffix(".run") / "state.safetensors")[0]
scenes, rng = RenderedScenes(texture_bank(None), 3, 0), np.random.default_rng(61)
batch = default_collate([scenes.sample(rng, 24, 2) for _ in range(4)])


def decibels(answer):
    return side_views(psnr(answer.detach(), batch.truth).mean(0)).mean()


print(f"bicubic: {decibels(resize(batch.lr, 2)):.1f} dB")
for recipe in ("paper", "stable"):
    network = Free(**load_model(weights).network.settings)
    *helpers, last = stages_for(recipe, network, False, network.loss, ())
    for stage in helpers:
        stage.module.load_state_dict({name: trained[f"now.{stage.name}.{name}"] for name in stage.module.state_dict()})
    network.answer = batch.truth.clone().requires_grad_()
    optimiser = torch.optim.Adam([network.answer], 1e-3)
    for step in range(401):
        optimiser.zero_grad()
        loss = last.loss(batch)
        if step in (0, 10, 100, 400):
            print(f"{recipe}, step {step}: loss {loss:.4f}, {decibels(network.answer):.1f} dB", flush=True)
        loss.backward()
        optimiser.step()
