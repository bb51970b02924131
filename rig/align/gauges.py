"""The alignment loop behind `rig align` and the console: gauges, their best so far, and which way to turn."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from lfrig.calibration.lenslets.micro_image import WIDEST_FILL
from lfrig.calibration.quality.exposure import highlight_level
from lfrig.calibration.quality.optical_setup import Aim, measure_aim
from lfrig.rig.capture import Session, frames_of

DETAIL = "aim at a page of print"


class Target(NamedTuple):
    name: str
    unit: str
    aim: float
    tolerance: float
    advice: str
    """What to do; {} takes the first word when it reads low, and the second when high."""
    ways: tuple[str, str]
    when_absent: str = ""


TURNS = ("clockwise", "anticlockwise")
TARGETS = {
    "rotation": Target("Array rotation", "deg", 0, 0.5, "turn the array {}", TURNS),
    "tilt_x": Target("Array tilt, left to right", "%", 0, 0.3, "bring its {} side nearer the relay", ("right", "left")),
    "tilt_y": Target("Array tilt, top to bottom", "%", 0, 0.3, "bring its {} nearer the relay", ("bottom", "top")),
    "fill": Target("Pupil fill", "pitches", 0.98, 0.05, "{} the aperture", ("gaps: open", "overlap: close")),
    "hr_x": Target("Field overlap, sideways", "%", 0, 2.0, "aim the hr arm to the {}", ("right", "left"), DETAIL),
    "hr_y": Target("Field overlap, height", "%", 0, 2.0, "aim the hr arm {}", ("down", "up"), DETAIL),
    "hr_rotation": Target("Roll between the arms", "deg", 0, 1.2, "roll the hr field {}", TURNS, DETAIL),
    "hr_focus": Target(
        "Focal planes apart",
        "view px",
        0,
        0.25,
        "focus the hr arm {}",
        ("nearer", "farther"),
        f"{DETAIL}, tilted through the focus",
    ),
    "lf_light": Target("Highlights, lf arm", "of full", 0.72, 0.22, "{} the lf shutter", ("lengthen", "shorten")),
    "hr_light": Target("Highlights, hr arm", "of full", 0.72, 0.22, "{} the hr shutter", ("lengthen", "shorten")),
}
PEAKS = {"focus_centre": "Relay focus, centre", "focus_corners": "Relay focus, worst corner"}
NO_ARRAY = "no micro-images show: focus the relay, and stop the objective down"
SAME = 0.015  # readings this close differ only by noise
# Shares of the contrast that a perfect relay would leave. At a pitch of 20 px they are blurs of 0.9 and 1.4 px.
SHARP, SHARP_ENOUGH = 0.85, 0.68
RELAY_FIRST = "first set the relay's focus and the aperture"
IMPLAUSIBLE_TURN_DEG = 15  # blurred micro-images that overlap can pass for a lattice along their diagonals


@dataclass(frozen=True)
class Gauge:
    key: str
    name: str
    unit: str
    value: float | None
    best: float | None
    good: bool
    advice: str


class Aligner:
    def __init__(self) -> None:
        self.gauges: list[Gauge] = []
        self.aim = Aim()

    def read(self, session: Session) -> None:
        """Take a test shot, and update the gauges."""
        frames = frames_of(session.trial(kind="page"))
        self.aim = measure_aim(frames["lf"], frames["hr"])
        values = self.aim.values | {f"{arm}_light": highlight_level(frame) for arm, frame in frames.items()}
        before = {gauge.key: gauge for gauge in self.gauges}
        self.gauges = gauges_for(values, before)


def gauges_for(values: dict[str, float], before: dict[str, Gauge]) -> list[Gauge]:
    allowed = values.get("focus_allowed", 0)
    gauges = [_peak(key, values.get(key), allowed, before.get(key)) for key in PEAKS]
    doubtful = []
    if "fill" in values and (values["focus_centre"] < SHARP_ENOUGH * allowed or values["fill"] > WIDEST_FILL):
        doubtful = ["hr_focus", "rotation"] if abs(values["rotation"]) > IMPLAUSIBLE_TURN_DEG else ["hr_focus"]
    for key, target in TARGETS.items():
        when_absent = RELAY_FIRST if key in doubtful else target.when_absent if "fill" in values else NO_ARRAY
        gauges.append(_target(key, None if key in doubtful else values.get(key), before.get(key), when_absent))
    return gauges


def _peak(key: str, value: float | None, allowed: float, before: Gauge | None) -> Gauge:
    """It is judged against what the optics allow. Focus has no sign, so the way to turn comes from its changes."""
    best = max((x for x in (value, before and before.best) if isinstance(x, float)), default=None)
    good = False
    if value is None or best is None:
        advice = NO_ARRAY
    elif value > max(SHARP * allowed, best * (1 - 2 * SAME)):
        good = True
        advice = "as sharp as the optics allow"
    elif before is None or before.value is None:
        advice = f"{value / allowed:.0%} of what the optics allow: turn the relay's focus a little, either way"
    elif value > before.value * (1 + SAME):
        advice = "better: keep turning that way"
    elif value < before.value * (1 - SAME):
        advice = "worse: turn back"
    elif value < best * (1 - 2 * SAME):
        advice = "it has been better: turn the relay's focus"
    else:
        good = value > SHARP_ENOUGH * allowed
        advice = f"{value / allowed:.0%} of what the optics allow" + ("" if good else ": turn the relay's focus")
    return Gauge(key, PEAKS[key], "% contrast", value, best, good, advice)


def _target(key: str, value: float | None, before: Gauge | None, when_absent: str) -> Gauge:
    name, unit, aim, tolerance, advice, ways, _ = TARGETS[key]
    best = min(
        (x for x in (value, before and before.best) if isinstance(x, float)), key=lambda x: abs(x - aim), default=None
    )
    if value is None or math.isnan(value):
        return Gauge(key, name, unit, None, best, False, when_absent)
    good = abs(value - aim) <= tolerance
    return Gauge(key, name, unit, value, best, good, "" if good else advice.format(ways[value > aim]))
