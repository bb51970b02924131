"""Tuning on a simulated rig's own dataset, against true side views: python benchmarks/tuning.py FOLDER [MODEL MINUTES]

With no model, it ranks the bundled ones by their label-free and their true scores instead. FOLDER keeps the dataset
between runs. Training sees neither the truth nor the scenes that are scored.
"""

import json
import shutil
import sys
from itertools import product
from pathlib import Path

import common  # noqa: F401
import numpy as np
import torch

from lfrig.calibration.procedure import calibrate_rig
from lfrig.decode.lightfield import widest_stride
from lfrig.decode.lightfield_file import write_h5
from lfrig.decode.optics.geometry import view_steps
from lfrig.rig.simulator.model import random_rig
from lfrig.rig.simulator.optics import true_view
from lfrig.rig.simulator.targets import staged
from lfrig.sr.data.stored import luma_sample, pair_as_shot, restored_pair
from lfrig.sr.evaluation import evaluate
from lfrig.sr.models import load_model, load_restorer
from lfrig.sr.ops.pixels import linear_to_ycbcr
from lfrig.sr.training import judging
from lfrig.sr.training.settings import Settings
from lfrig.sr.training.trainer import train
from simulated import calibrated_shot, calibration_inputs, field_points, source

SPLITS = ["train"] * 6 + ["validation"] * 2 + ["test"] * 3
SIDE = 48  # of the middle of each test scene, which is what is scored


def make_dataset(folder):
    rig = random_rig(57, (2400, 1600))
    calibration = calibrate_rig(calibration_inputs(rig, boards=3)).calibration
    for n, split in enumerate(SPLITS):
        scene = staged("scene", 970 + n)
        shot = calibrated_shot(source(rig, "scene", 970 + n, scene), calibration)
        pair = shot.pair(shot.drift(), 19, [2])
        write_h5(folder / f"pairs/{n}.h5", pair)
        if split == "test":
            stride, points = widest_stride(pair.lf.valid_views, 3), field_points(rig, calibration.lf, 2)
            truth = np.array(
                [[true_view(rig, scene, step, points, 2) for step in row] for row in view_steps(3, stride)]
            )
            np.save(folder / f"{n}.npy", truth * pair.lf.select(3, stride).views.mean() / truth.mean())
    pairs = [{"path": f"pairs/{n}.h5", "split": split} for n, split in enumerate(SPLITS)]
    (folder / "manifest.json").write_text(json.dumps({"format_version": 1, "pairs": pairs}))


def with_truth(folder, n, restore=True):
    truth = linear_to_ycbcr(np.load(folder / f"{n}.npy"))[:, :, 0]
    top, left = ((length // 2 - SIDE) // 2 for length in truth.shape[-2:])
    restorer = load_restorer(torch.device("cpu")).network
    pair, window = folder / f"pairs/{n}.h5", (top, left, SIDE)
    sample = luma_sample(*restored_pair(pair, 3, 2, restorer, window) if restore else pair_as_shot(pair, 3, 2, window))
    return sample._replace(truth=truth[..., 2 * top : 2 * (top + SIDE), 2 * left : 2 * (left + SIDE)]).batched()


def scenes_with_truth(folder, restore=True):
    return [with_truth(folder, n, restore) for n, split in enumerate(SPLITS) if split == "test"]


def correlation(rows):
    return np.corrcoef(np.transpose(list(rows)))[0, 1]


def rank(folder):
    rows = []
    for name, restore in [("bicubic", False), *product(["label-free", "warp", "hlfssr"], [False, True])]:
        model = load_model(name, 2, "cpu", restore=restore)
        label_free_db = evaluate(folder, model, lpips="none")["mean"]["psnr_db"]
        rows.append((label_free_db, judging.side_view_db(model.network, scenes_with_truth(folder, restore))))
        print(f"{name}, {'restored' if restore else 'as shot'}: label-free {rows[-1][0]:.2f}, true {rows[-1][1]:.2f}")
    print(f"correlation {correlation(rows):.2f}")


def tune(folder, model, minutes):
    tests = scenes_with_truth(folder)
    usual, rows = judging.Judge.judge, {}

    def watched(judge, state, best):
        scores = usual(judge, state, best)
        rows[state.step] = scores["label_free_db"], judging.side_view_db(judge.network, tests)
        print(f"step {state.step}: {scores}, true {rows[state.step][1]:.2f} dB", flush=True)
        return scores

    judging.Judge.judge = watched
    shutil.rmtree(folder / model, ignore_errors=True)
    out = folder / model / "weights.safetensors"
    card = train(Settings(out, (folder,), model, minutes=float(minutes), batch=2, device="cpu"))
    start, kept = (rows[step][1] for step in (0, card["kept_step"]))
    print(f"true PSNR {start:.2f} -> {kept:.2f} dB; correlation {correlation(rows.values()):.2f}")


folder = Path(sys.argv[1])
if not (folder / "manifest.json").exists():
    make_dataset(folder)
if sys.argv[2:]:
    tune(folder, *sys.argv[2:])
else:
    rank(folder)
