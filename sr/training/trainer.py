"""The training loop: seeded, resumable, and never handing back worse weights than it was given."""

import math
import time
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from lfrig.decode.support.progress import Progress, quiet
from lfrig.sr.data.samples import Sample
from lfrig.sr.data.stored import Pairs
from lfrig.sr.models import placed, write_weights
from lfrig.sr.ops.memory import out_of_memory_means
from lfrig.sr.ops.pixels import has_fast_bfloat16
from lfrig.sr.ops.stereo import SEARCHED_FROM_PX
from lfrig.sr.training.batches import batches_for
from lfrig.sr.training.curves import write_curves, write_log
from lfrig.sr.training.judging import Judge
from lfrig.sr.training.plan import make_plan
from lfrig.sr.training.processes import Processes, joined
from lfrig.sr.training.recipes import Stage, stages_for, supervised_loss
from lfrig.sr.training.replay import Replayed, Step
from lfrig.sr.training.run import Run
from lfrig.sr.training.schedule import FRESH_RATE, TUNING_RATE, learning_rate, minutes_of, share_done, stage_at
from lfrig.sr.training.settings import Settings
from lfrig.sr.training.soap import Optimiser, Soap

MOST_VALIDATIONS = 12
FEWEST_STEPS_BETWEEN = 10  # two validations; one costs about as much as five steps
JUDGING_SHARE = 0.2  # of the time, at most
SAVE_EVERY_S = 30
LONGEST_GRADIENT = 1.0
REPORT_EVERY_S = 1  # reading the loss makes a GPU wait
RECENT_STEPS = 20


def train(settings: Settings, progress: Progress = quiet, command: str | None = None) -> dict[str, Any]:
    """Train, write the best weights to `settings.out`, and return their card. The same call resumes."""
    with joined(settings.device) as processes, out_of_memory_means("Use a smaller --batch or --patch."):
        trainer = _Trainer(settings, processes)
        with trainer.run.held() if processes.leads else nullcontext():
            trainer.train(progress)
        card = {"command": command} | trainer.card()
        trainer.network.load_state_dict(trainer.best)
        if processes.leads:
            trainer.run.require_own_weights()
            write_weights(settings.out, trainer.network, card)
    return card


class _Trainer:
    def __init__(self, settings: Settings, processes: Processes) -> None:
        self.settings = settings
        self.processes = processes
        torch.manual_seed(settings.seed)
        self.plan = make_plan(settings)
        self.network = placed(self.plan.network, processes.device).train()
        real_data = not self.plan.source.has_truth
        self.stages = stages_for(
            self.plan.stage_recipe,
            self.network,
            real_data,
            self.plan.loss,
            settings.without,
            settings.channels,
            settings.blocks,
            self.plan.hr_is_defocused,
        )
        self.frozen = [parameter for parameter in self.network.parameters() if not parameter.requires_grad]
        self.modules = nn.ModuleDict({stage.name: stage.module for stage in self.stages}).to(processes.device)
        parameters = self.modules.parameters()
        self.optimiser: Optimiser = torch.optim.Adam(parameters) if settings.papers_schedule else Soap(parameters)
        self.rig_shots = self.plan.rig_shots()
        self.judge = Judge(self.plan, self.rig_shots, settings.patch, processes.device)
        self.run = Run(settings, self.modules, self.optimiser)
        self.state, self.best = self.run.resume()
        self.losses: list[Tensor] = []

    def train(self, progress: Progress) -> None:
        settings, state, device = self.settings, self.state, self.processes.device
        if state.log:
            state.best_score = self.judge.score_of(self.best)  # another release may have scored on other samples
        else:
            self._record("start")
        in_the_time = JUDGING_SHARE * 60 * minutes_of(settings) / state.judging_s
        in_the_steps = (settings.steps or math.inf) / FEWEST_STEPS_BETWEEN
        validations = max(int(min(MOST_VALIDATIONS, in_the_time, in_the_steps)), 1)

        streams = [batches_for(self.plan, settings, state.step, device)]
        if self.rig_shots and self.plan.rehearses:
            smaller = replace(settings, patch=settings.patch * 3 // 4)
            streams.append(batches_for(self.rig_shots, smaller, state.step, device))

        saved = drawn = reported = time.monotonic()
        began = saved - state.seconds
        begun = None
        while (done := share_done(settings, state)) < 1:
            stage, stage_done = stage_at(self.stages, done)
            if stage is not begun:
                begun, learn = stage, self._begin(stage)
            self._step(learn, [next(stream) for stream in streams], self._rate(stage, stage_done))
            state.seconds = self.processes.shared_clock(time.monotonic() - began)

            now_done = share_done(settings, state)
            if now_done >= 1 or time.monotonic() - reported > REPORT_EVERY_S:
                self._report(progress, stage, min(now_done, 1))
                reported = time.monotonic()
            validating = int(now_done * validations) > int(done * validations)
            if validating or stage_at(self.stages, now_done)[0] is not stage:
                self._record("network" if now_done >= 1 else stage.name)
            if self.processes.leads and (validating or time.monotonic() - saved > SAVE_EVERY_S):
                self.run.save(state, self.best)
                saved = time.monotonic()
                if now_done >= 1 or saved - drawn > SAVE_EVERY_S:
                    write_curves(self.run.folder, state.log)
                    drawn = saved

    def _report(self, progress: Progress, stage: Stage, done: float) -> None:
        """In a run that is limited by time, the number of steps in all is an estimate."""
        loss = float(torch.stack(self.losses[-RECENT_STEPS:]).mean())
        left = timedelta(seconds=round(self.state.seconds * (1 / done - 1)))
        progress(
            f"Training ({stage.name}, loss {loss:.4g}, {left} left)", self.state.step, round(self.state.step / done)
        )

    def _begin(self, stage: Stage) -> Step:
        """Only the stage's own module learns."""
        self.modules.requires_grad_(False)
        stage.module.requires_grad_(True)
        for parameter in self.frozen:
            parameter.requires_grad_(False)
        step = partial(self._learn, stage)
        return Replayed(step) if self.settings.cuda_graphs and self._can_replay else step

    @property
    def _can_replay(self) -> bool:
        """Adam, the search of a wide patch for its disparities, and other processes all need the CPU within a step."""
        alone_on_gpu = self.processes.device.type == "cuda" and self.processes.count == 1
        recordable = self.network.recordable and isinstance(self.optimiser, Soap)
        return alone_on_gpu and recordable and self.settings.patch < SEARCHED_FROM_PX

    def _rate(self, stage: Stage, done: float) -> float:
        """The helper networks always start from nothing."""
        peak = FRESH_RATE
        if stage.module is self.network:
            peak = self.settings.rate or (FRESH_RATE if self.plan.started_from == "scratch" else TUNING_RATE)
        return learning_rate(done, peak, self.settings.papers_schedule)

    def _step(self, learn: Step, batches: list[Sample], rate: float) -> None:
        state, optimiser = self.state, self.optimiser
        torch.manual_seed(self.settings.seed + state.step)  # so that a resumed run draws the same
        state.step += 1
        if isinstance(optimiser, Soap):
            optimiser.rate.fill_(rate)
            self.losses.append(learn(batches))
            optimiser.refresh(state.step)
        else:
            optimiser.param_groups[0]["lr"] = rate
            self.losses.append(learn(batches))

    def _learn(self, stage: Stage, batches: list[Sample]) -> Tensor:
        """Update the weights, and return the loss. Any batch after the first is a rehearsal of rendered rig shots."""
        batch, *rehearsals = batches
        device = self.processes.device
        self.modules.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            loss = stage.loss(batch)
            for rehearsal in rehearsals if stage.module is self.network else []:
                loss = loss + supervised_loss(self.network, rehearsal, self.plan.loss, self.settings.without)
        torch.autograd.backward(loss)
        self.processes.share_gradients(self.modules)
        nn.utils.clip_grad_norm_(self.modules.parameters(), LONGEST_GRADIENT)
        for parameter in self.modules.parameters():
            if parameter.grad is not None:
                parameter.grad.nan_to_num_(0)  # clipping turns an overflow into NaN; such a batch teaches nothing
        self.optimiser.step()
        return loss.detach()

    def _record(self, stage: str) -> None:
        """Add a row to the log. The network is scored unless a helper is what has been learning."""
        state = self.state
        scores = self.judge.judge(state, self.best) if stage in ("start", "network") else {}
        loss = float(torch.stack(self.losses).mean()) if self.losses else None
        state.log.append(
            {"step": state.step, "seconds": round(state.seconds, 1), "stage": stage, "loss": loss} | scores
        )
        self.losses.clear()
        if self.processes.leads:
            write_log(self.run.folder, state.log)

    def card(self) -> dict[str, Any]:
        state, score = self.state, self.judge.decides
        return {
            "run": self.run.id,
            "data": ", ".join(path.name for path in self.settings.data) or "rendered scenes",
            "recipe": self.plan.recipe,
            "steps": state.step,
            "kept_step": state.best_step,
            "minutes": round(state.seconds / 60, 1),
            "hardware": self.processes.hardware,
            "started_from": self.plan.started_from,
            "validation": {"score": score, "start": state.log[0][score], "kept": state.best_score},
            "empty_validation_split": isinstance(self.plan.source, Pairs) and not self.plan.source.validation,
        }
