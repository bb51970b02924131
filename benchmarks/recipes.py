"""Training with no true side views, on equal budgets: python benchmarks/recipes.py SCENES TEXTURES FOLDER

SCENES is a folder of light fields to score on, and TEXTURES one of photographs to paint the rendered training scenes
with. FOLDER keeps the runs, so that the same command resumes. It takes about an hour on one core.
"""

import csv
import sys
from pathlib import Path

import numpy as np

from lfrig.sr.evaluation import evaluate
from lfrig.sr.models import load_model
from lfrig.sr.training.settings import ABLATIONS, Settings
from lfrig.sr.training.trainer import train

FULL_STEPS, SHORT_STEPS = 2400, 800
SMALL_NETWORK = {"channels": 16, "blocks": 1, "batch": 4, "rate": 2e-3, "rig_share": 0}

scenes, textures, folder = map(Path, sys.argv[1:])
runs = [(recipe, (), FULL_STEPS) for recipe in ("paper", "stable", "half-size")]
runs += [("paper", without, SHORT_STEPS) for without in [(), *((part,) for part in ABLATIONS["hlfssr"])]]

for recipe, without, steps in runs:
    out = folder / f"{'-'.join([recipe, *without, str(steps)])}.safetensors"
    patch = 32 if recipe == "half-size" else 16  # so that the network sees as many pixels in each
    train(Settings(out, recipe=recipe, without=without, steps=steps, patch=patch, textures=textures, **SMALL_NETWORK))
    with (out.with_suffix(".run") / "log.csv").open() as log:
        rows = [(row["true_db"], row["label_free_db"]) for row in csv.DictReader(log) if row["true_db"]]
    true_db, label_free_db = np.array(rows, float).T
    kept_db = evaluate(scenes, load_model(out), lpips="none")["mean"]["psnr_db"]
    print(
        f"{out.stem}: rendered scenes {true_db[0]:.2f} dB at first, {true_db.max():.2f} at best, {true_db[-1]:.2f} at "
        f"last; correlation with the label-free score {np.corrcoef(true_db, label_free_db)[0, 1]:.2f}; "
        f"kept weights on {scenes.name} {kept_db:.2f} dB",
        flush=True,
    )
