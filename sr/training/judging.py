"""Score a network during training, and keep its best weights."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lfrig.sr.cache import made_once
from lfrig.sr.data.rendered import RenderedScenes
from lfrig.sr.data.samples import Sample, one_size_down
from lfrig.sr.data.stored import Pairs
from lfrig.sr.evaluation.metrics import psnr, side_views
from lfrig.sr.networks.base import Network
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.training.plan import VALIDATION_BATCHES, Plan
from lfrig.sr.training.restoring import restored_db
from lfrig.sr.training.run import State

GUARD_SAMPLES = 12
VETO_DB = 0.5
BLANK_PATCH_DB = 55  # a higher score says nothing, and would rule the mean


@torch.no_grad()
def side_view_db(network: Network, batches: list[Sample]) -> float:
    scores = []
    was_training = network.training
    network.eval()  # a user's network may have dropout, or statistics that validation must not feed
    for batch in batches:
        offsets = [batch.offsets] if network.free_views else []
        result = network(batch.lr, batch.hr, *offsets)
        scores += [side_views(views).mean() for views in psnr(result, batch.truth).clamp(max=BLANK_PATCH_DB)]
    network.train(was_training)
    return float(torch.stack(scores).mean())


def _guard_samples(rig_shots: Plan, patch: int) -> list[Sample]:
    """They are the same for every dataset, so they are rendered once for each machine."""
    source = rig_shots.source
    assert isinstance(source, RenderedScenes)

    def render() -> dict[str, Tensor]:
        batches = enumerate(rig_shots.validation(patch, GUARD_SAMPLES))
        return {f"{k}.{name}": part for k, batch in batches for name, part in batch._asdict().items()}

    tensors = made_once("validation", (patch, rig_shots.scales, source.views, source.restorer is None), render)
    return [Sample(*(tensors[f"{k}.{name}"] for name in Sample._fields)) for k in range(VALIDATION_BATCHES)]


class Judge:
    def __init__(self, plan: Plan, rig_shots: Plan | None, patch: int, device: torch.device) -> None:
        self.network = plan.network
        self.decides = "true_db" if plan.recipe == "supervised" else "label_free_db"
        self.score: Callable[[Any, Any], float] = restored_db if isinstance(self.network, Restorer) else side_view_db
        samples = {}
        if isinstance(plan.source, Pairs):
            samples["label_free_db"] = replace(plan, source=replace(plan.source, half_size=True)).validation(patch)
        else:
            with_truth = plan.validation(patch)
            if self.score is side_view_db:
                samples["label_free_db"] = list(map(one_size_down, with_truth))
            samples["true_db"] = with_truth
        self.samples = {name: [batch.to(device) for batch in batches] for name, batches in samples.items()}
        # A lab's own score could rise while real detail is lost, so rendered truth has a veto over it.
        rendered = _guard_samples(rig_shots, patch * 2 // 3) if rig_shots else []
        self.guard = [sample.to(device) for sample in rendered]

    def score_of(self, weights: dict[str, Tensor]) -> float:
        """The deciding score of other weights."""
        own = deepcopy(self.network.state_dict())
        self.network.load_state_dict(weights)
        score = self.score(self.network, self.samples[self.decides])
        self.network.load_state_dict(own)
        return score

    def judge(self, state: State, best: dict[str, Tensor]) -> dict[str, float]:
        """The network's scores. If they are its best so far, `state` and `best` take note."""
        began = time.monotonic()
        scores = {name: self.score(self.network, samples) for name, samples in self.samples.items()}
        better = scores[self.decides] > state.best_score
        if better and self.guard:
            scores["rendered_db"] = side_view_db(self.network, self.guard)
            better = scores["rendered_db"] > (state.log[0]["rendered_db"] if state.log else -math.inf) - VETO_DB
        if better:
            state.best_score = scores[self.decides]
            state.best_step = state.step
            best.update({name: tensor.detach().clone() for name, tensor in self.network.state_dict().items()})
        state.judging_s = state.judging_s or time.monotonic() - began
        return scores
