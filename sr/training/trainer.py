"""The training loop: seeded, resumable, and never handing back worse weights than it was given."""

import math
import os
import platform
import time
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, distributed, nn

from lfrig.decode.progress import Progress, quiet
from lfrig.sr.models import choose_device, placed, write_weights
from lfrig.sr.training.batches import batches_for
from lfrig.sr.training.curves import write_curves
from lfrig.sr.training.judging import Judge
from lfrig.sr.training.plan import make_plan
from lfrig.sr.training.recipes import stages_for, supervised_loss
from lfrig.sr.training.run import Run
from lfrig.sr.training.settings import Settings
from lfrig.sr.training.soap import Soap

MOST_VALIDATIONS, JUDGING_SHARE = 12, 0.2
SAVE_EVERY_S = 30
DEFAULT_MINUTES = 10
PAPERS_RATE, PAPERS_HALVINGS = 2e-4, 50 / 15  # halved every 15 epochs, the run standing for 50


def train(settings: Settings, progress: Progress = quiet, command: str | None = None) -> dict[str, Any]:
    """Train, write the best weights to `settings.out`, and return their card. The same call resumes."""
    device = choose_device(settings.device)
    if (together := int(os.environ.get("WORLD_SIZE", 1))) > 1:  # under torchrun
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    leader = int(os.environ.get("RANK", 0)) == 0

    torch.manual_seed(settings.seed)
    plan = make_plan(settings)
    network = placed(plan.network, device).train()
    stages = stages_for(plan.recipe, network, not plan.source.has_truth, settings.papers_schedule, settings.without)
    modules = nn.ModuleDict({stage.name: stage.module for stage in stages}).to(device)
    optimiser = (torch.optim.Adam if settings.papers_schedule else Soap)(modules.parameters())
    rig_shots = plan.rig_shots()
    judge = Judge(plan, rig_shots, settings.patch, device)
    run = Run(settings, modules, optimiser)
    state, best = run.resume()
    peak_rate = settings.rate or (1e-3 if plan.started_from == "scratch" else 5e-5)
    minutes = settings.minutes or (math.inf if settings.steps else DEFAULT_MINUTES)
    losses: list[Tensor] = []

    def record(stage: str) -> None:
        scores = judge.judge(state, best) if stage in ("start", "network") else {}
        loss = float(torch.stack(losses).mean()) if losses else None
        state.log.append(
            {"step": state.step, "seconds": round(state.seconds, 1), "stage": stage, "loss": loss} | scores
        )
        losses.clear()
        if leader:
            write_curves(run.folder, state.log)

    def share_done() -> float:
        return max(state.step / (settings.steps or math.inf), state.seconds / 60 / minutes)

    if not state.log:
        record("start")
    validations = max(min(MOST_VALIDATIONS, JUDGING_SHARE * 60 * minutes / state.judging_s), 1) // 1
    batches = batches_for(plan, settings, state.step, device)
    rehearsed = None
    if rig_shots and plan.rehearses:
        rehearsed = batches_for(rig_shots, replace(settings, patch=settings.patch * 3 // 4), state.step, device)
    began, saved = time.monotonic() - state.seconds, time.monotonic()
    while (done := share_done()) < 1:
        within = done
        for stage in stages:
            if within < stage.share:
                break
            within -= stage.share
        progress(f"Training {stage.name}", int(done * 1000), 1000)
        modules.requires_grad_(False)
        stage.module.requires_grad_(True)
        optimiser.param_groups[0]["lr"] = _rate(
            within / stage.share, peak_rate if stage.module is network else 1e-3, settings.papers_schedule
        )

        batch, known = next(batches), next(rehearsed) if rehearsed else None
        torch.manual_seed(settings.seed + state.step)
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_fast_bfloat16(device)):
            loss = stage.loss(batch)
            if known and stage.module is network:
                loss = loss + supervised_loss(network, known, settings.papers_schedule, settings.without)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        state.step, state.seconds = state.step + 1, time.monotonic() - began
        if together > 1:
            state.seconds = _share(modules, state.seconds, device)
        if nn.utils.clip_grad_norm_(modules.parameters(), 1.0).isfinite():
            optimiser.step()
        losses.append(loss.detach())

        now = share_done()
        if int(now * validations) > int(done * validations):
            record("network" if now >= 1 else stage.name)
        if leader and (time.monotonic() - saved > SAVE_EVERY_S or not losses):
            run.save(state, best)
            saved = time.monotonic()
    progress("Training network", 1000, 1000)

    network.load_state_dict(best)
    card = {
        "command": command,
        "data": "rendered scenes" if not settings.data else ", ".join(path.name for path in settings.data),
        "recipe": plan.recipe,
        "steps": state.step,
        "kept_step": state.best_step,
        "minutes": round(state.seconds / 60, 1),
        "hardware": f"{together} x {_hardware(device)}",
        "started_from": plan.started_from,
        "validation": {"score": judge.decides, "start": state.log[0][judge.decides], "kept": state.best_score},
    }
    if leader:
        write_weights(settings.out, network, card)
    if together > 1:
        distributed.destroy_process_group()
    return card


def _has_fast_bfloat16(device: torch.device) -> bool:
    """Other CPUs emulate it, which is slower than single precision."""
    return device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU, {torch.get_num_threads()} threads"


def _rate(done: float, peak: float, papers: bool) -> float:
    if papers:
        return PAPERS_RATE * 0.5 ** int(done * PAPERS_HALVINGS)
    return peak * min(0.05 + done / 0.02, 1, (1 - done) / 0.7 + 0.01)


def _share(modules: nn.Module, seconds: float, device: torch.device) -> float:
    """Average the gradients over all processes, and the clock too, so that all stop at the same step."""
    gradients = [parameter.grad for parameter in modules.parameters() if parameter.grad is not None]
    flat = torch.cat([*(gradient.flatten() for gradient in gradients), torch.tensor([seconds], device=device)])
    distributed.all_reduce(flat)
    *means, clock = (flat / distributed.get_world_size()).split_with_sizes([*(g.numel() for g in gradients), 1])
    for gradient, mean in zip(gradients, means, strict=True):
        gradient.copy_(mean.view(gradient.shape))
    return float(clock)
