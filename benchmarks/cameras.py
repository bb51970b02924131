"""Host-side skew and a soak, against stand-in bodies: python benchmarks/cameras.py skew|soak"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common  # noqa: F401
import numpy as np

from bench_rig import BODY_FAULTS, HOST_FAULTS, Bench, soak
from lfrig.rig.capture import Session, host_skew_ms
from lfrig.rig.workspace import Workspace

SHOTS, SOAK_SHOTS = 200, 500


def skew(root):
    with Session(Workspace(root)) as session:
        ours, plain = [host_skew_ms(session.trial()) for _ in range(SHOTS)], []
        workers = list(session.bodies.workers.values())
        for _ in range(SHOTS):
            session.bodies.make_ready(session.workspace.config)
            began = time.perf_counter()
            for worker in workers:
                called = time.perf_counter()
                worker.submit(worker.body.camera.trigger_capture).result()
            plain.append((called - began) * 1000)
    for name, values in {"the two full presses": ours, "two trigger_capture calls in a row": plain}.items():
        print(f"{name}: median {np.median(values):.3f} ms, p99 {np.quantile(values, 0.99):.3f} ms")


if sys.argv[1] == "child":
    skew(sys.argv[2])
else:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        if sys.argv[1] == "skew":  # in another process, so that the stand-ins do not share its GIL
            subprocess.run([sys.executable, __file__, "child", folder], check=True, stdin=subprocess.DEVNULL)
        else:
            rng, faults = np.random.default_rng(1), BODY_FAULTS + HOST_FAULTS
            plan = [faults[rng.integers(len(faults))] if rng.uniform() < 0.4 else None for _ in range(SOAK_SHOTS)]
            print(sum(map(bool, plan)), "faults in", SOAK_SHOTS, "shots:", dict(soak(bench, plan, seed=1)))
        bench.close()
