"""The stream of training batches."""

import os
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import count

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, default_collate, get_worker_info

from lfrig.decode.support.cores import usable_cores
from lfrig.decode.support.threads import MOST_THREADS, mapped
from lfrig.sr.data.restoring import RestoringSample
from lfrig.sr.data.samples import Sample
from lfrig.sr.training.plan import Plan
from lfrig.sr.training.settings import Settings

MOST_WORKERS = 12
WINDOW = 8  # rendered scenes are drawn from among this many batches' worth


def batches_for(plan: Plan, settings: Settings, first: int, device: torch.device) -> Iterator[Sample]:
    """On a CPU the cores are better spent on the network than on workers."""
    on_gpu = device.type == "cuda"
    workers = (spare_cores() if on_gpu else 0) if settings.workers is None else settings.workers
    # Forked workers share the photographs' memory, and do not run the caller's script again.
    start = "fork" if workers and sys.platform == "linux" else None
    batches = Batches(plan, settings, first)
    loader = DataLoader(batches, None, num_workers=workers, pin_memory=on_gpu, multiprocessing_context=start)
    return (batch.to(device) for batch in loader)


def spare_cores() -> int:
    """Of this rank's share of the machine. The number divides the pools, or workers would render the same scenes."""
    share = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return max((workers for workers in range(1, share) if MOST_WORKERS % workers == 0), default=0)


class Batches(IterableDataset[Sample]):
    """Batches from step `first` on. Each depends only on the seed, the rank and its step, so a run can resume."""

    def __init__(self, plan: Plan, settings: Settings, first: int) -> None:
        self.source = plan.source
        self.scales = plan.scales
        self.settings = settings
        self.first = first

    def __iter__(self) -> Iterator[Sample]:
        worker = get_worker_info()
        settings = self.settings
        rank = int(os.environ.get("RANK", 0))
        window = WINDOW * settings.batch
        reuse = settings.reuse or self.source.reuse
        threads = min(torch.get_num_threads(), MOST_THREADS)  # a worker has one

        # Rendering costs more than a step. Steps take turns at pools, so that each worker keeps to its own.
        @lru_cache(MOST_WORKERS * window * 5 // 4)
        def rendered(pool: int, scale: int, number: int) -> Sample | RestoringSample:
            return self.source.sample(
                np.random.default_rng([settings.seed, rank, pool, number, 1]), settings.patch, scale
            )

        for step in count(self.first + (worker.id if worker else 0), worker.num_workers if worker else 1):
            rng = np.random.default_rng([settings.seed, rank, step])
            scale = self.scales[step % len(self.scales)]
            if reuse > 1:
                turn, pool = divmod(step, MOST_WORKERS)
                # The window starts at one batch and widens, or a short run would do little but fill it.
                count_so_far = settings.batch + turn * settings.batch // reuse
                numbers = rng.choice(range(max(count_so_far - window, 0), count_so_far), settings.batch, replace=False)
                samples = list(mapped(partial(rendered, pool, scale), numbers.tolist(), threads))
            else:
                samples = [self.source.sample(rng, settings.patch, scale) for _ in range(settings.batch)]
            yield default_collate([sample.flipped(rng) for sample in samples])
