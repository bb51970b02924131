"""How long a run lasts, and how fast it learns at each point."""

import math

from lfrig.sr.training.recipes import Stage
from lfrig.sr.training.run import State
from lfrig.sr.training.settings import Settings

DEFAULT_MINUTES = 10
FRESH_RATE, TUNING_RATE = 1e-3, 5e-5
WARM_UP, COOL_DOWN = 0.02, 0.7  # shares of a stage
FIRST_SHARE, LAST_SHARE = 0.05, 0.01  # of the peak rate
PAPERS_RATE, PAPERS_HALVINGS = 2e-4, 50 / 15  # halved every 15 epochs, the run standing for 50


def minutes_of(settings: Settings) -> float:
    return settings.minutes or (math.inf if settings.steps else DEFAULT_MINUTES)


def share_done(settings: Settings, state: State) -> float:
    """Of the steps or of the time, whichever is nearer its end."""
    return max(state.step / (settings.steps or math.inf), state.seconds / 60 / minutes_of(settings))


def stage_at(stages: list[Stage], done: float) -> tuple[Stage, float]:
    """The stage that is under way when that share of the run is done, and the share of it that is done."""
    for stage in stages[:-1]:
        if done < stage.share:
            return stage, done / stage.share
        done -= stage.share
    return stages[-1], done / stages[-1].share


def learning_rate(done: float, peak: float, papers: bool) -> float:
    if papers:
        return PAPERS_RATE * 0.5 ** int(done * PAPERS_HALVINGS)
    rising = FIRST_SHARE + done / WARM_UP
    falling = LAST_SHARE + (1 - done) / COOL_DOWN
    return peak * min(rising, 1, falling)
