"""Skew as the bodies see it, and a soak, against stand-in bodies: python benchmarks/cameras.py skew|soak"""

import subprocess
import sys
import tempfile
from pathlib import Path

import common  # noqa: F401
import numpy as np

from bench_rig import BODY_FAULTS, HOST_FAULTS, Bench, soak
from lfrig.rig.capture import Session, skew_bound_ms
from lfrig.rig.workspace import Workspace

SHOTS, SOAK_SHOTS = 200, 500


def fire(root):
    """In a process of its own, so that the stand-ins do not share its GIL. It prints each shot's bound."""
    with Session(Workspace(root)) as session:
        print(*(skew_bound_ms(session.trial()) for _ in range(SHOTS)))
        workers = list(session.bodies.workers.values())
        for _ in range(SHOTS):
            session.bodies.make_ready(session.workspace.config)
            for worker in workers:
                worker.submit(worker.body.camera.trigger_capture).result()


def skew(bench):
    command = [sys.executable, __file__, "child", bench.workspace.root]
    bounds = np.array(subprocess.check_output(command, stdin=subprocess.DEVNULL).split(), float)
    lf, hr = (np.array(body.pressed_at) for body in bench.bodies.values())
    ours, plain = np.split(1000 * np.abs(lf - hr), [SHOTS])
    for name, values in {"at the bodies": ours, "the bound": bounds, "two trigger_capture calls": plain}.items():
        print(f"{name}: median {np.median(values):.3f} ms, p99 {np.quantile(values, 0.99):.3f} ms")
    print(f"the bound held in {(ours <= bounds).sum()} of {SHOTS}")


if sys.argv[1] == "child":
    fire(sys.argv[2])
else:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), timeout_s=2)
        if sys.argv[1] == "skew":
            skew(bench)
        else:
            rng, faults = np.random.default_rng(1), BODY_FAULTS + HOST_FAULTS
            plan = [faults[rng.integers(len(faults))] if rng.uniform() < 0.4 else None for _ in range(SOAK_SHOTS)]
            print(sum(map(bool, plan)), "faults in", SOAK_SHOTS, "shots:", dict(soak(bench, plan, seed=1)))
        bench.close()
