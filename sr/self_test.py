"""`rig doctor --gpu`: run each bundled model on a device, against the CPU."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import view_steps
from lfrig.decode.support.arrays import Array, linear_to_srgb
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.sr.data.rig_shots import RigShot
from lfrig.sr.inference import super_resolve
from lfrig.sr.models import choose_device, load_model, load_restorer
from lfrig.sr.restoration.restored import restored
from lfrig.sr.scenes.clutter import texture_bank

SIDE_PX = 48
DETAILED_SCENE = 3  # its seed; on a blank one, any device would agree
LEAST_AGREEMENT_DB = 45  # half precision alone leaves over 50
MODELS = [("warp", 2), ("warp", 4), ("hlfssr", 2), ("mpvr", 2), ("mpvr", 4)]

Work = Callable[[], Array]


@dataclass(frozen=True)
class Trial:
    name: str
    agreement_db: float
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    @property
    def agrees(self) -> bool:
        return self.agreement_db >= LEAST_AGREEMENT_DB

    def in_words(self) -> str:
        return (
            f"agrees with the CPU to {self.agreement_db:.0f} dB ({LEAST_AGREEMENT_DB} is needed); on a patch it takes "
            f"{1000 * self.seconds:.0f} ms against {1000 * self.cpu_seconds:.0f}, and {self.peak_bytes / 2**20:.0f} MiB"
        )


def try_models(device_name: str, progress: Progress = quiet, side_px: int = SIDE_PX) -> list[Trial]:
    device = choose_device(device_name)
    shot = RigShot(np.random.default_rng(DETAILED_SCENE), texture_bank(None), side_px, [0])
    seen = shot.measurements(4)
    grid = shot.truth(view_steps(5, 2).reshape(-1, 2), 1).movedim(0, -1).unflatten(0, (5, 5))
    lf = LightField.all_valid(grid.numpy())

    def restoring(where: torch.device) -> Work:
        network = load_restorer(where).network
        return lambda: restored(replace(seen, moments=seen.moments.to(where), hr=seen.hr.to(where)), network).picture

    def enlarging(name: str, scale: int, where: torch.device) -> Work:
        model = load_model(name, scale, str(where))
        hr = shot.truth(np.zeros((1, 2)), scale)[:, 0].movedim(0, -1).numpy()
        return lambda: super_resolve(lf.select(model.network.views or 3), hr, model).views

    jobs: dict[str, Callable[[torch.device], Work]] = {"restorer": restoring}
    jobs |= {f"{name} x{scale}": partial(enlarging, name, scale) for name, scale in MODELS}
    return [_tried(name, jobs[name], device) for name in track(list(jobs), "Trying the models", progress)]


def _tried(name: str, work_on: Callable[[torch.device], Work], device: torch.device) -> Trial:
    on_device = work_on(device)
    on_device()  # the first run also loads kernels and filters
    torch.cuda.reset_peak_memory_stats(device)
    result, seconds = _timed(on_device)
    expected, cpu_seconds = _timed(work_on(torch.device("cpu")))
    error = float(np.mean((linear_to_srgb(result) - linear_to_srgb(expected)) ** 2))
    agreement_db = -10 * np.log10(max(error, 1e-12)) if np.isfinite(error) else 0.0
    return Trial(name, float(agreement_db), seconds, cpu_seconds, torch.cuda.max_memory_allocated(device))


def _timed(work: Work) -> tuple[Array, float]:
    began = time.perf_counter()
    return work(), time.perf_counter() - began
