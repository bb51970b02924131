"""The alignment loop behind `rig align` and the console: gauges, their best so far, and which way to turn."""

import math
from dataclasses import dataclass
from typing import NamedTuple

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
        self.gauges = [_peak(key, values.get(key), before.get(key)) for key in PEAKS]
        self.gauges += [_target(key, values.get(key), before.get(key), "fill" in values) for key in TARGETS]


def _peak(key: str, value: float | None, before: Gauge | None) -> Gauge:
    """Focus has no known target and no sign, so the advice comes from how it has changed."""
    best = max((x for x in (value, before and before.best) if isinstance(x, float)), default=None)
    good = False
    if value is None or best is None:
        advice = NO_ARRAY
    elif before is None or before.value is None:
        advice = "turn the relay's focus a little, either way"
    elif value > before.value * (1 + SAME):
        advice = "better: keep turning that way"
    elif value < before.value * (1 - SAME):
        advice = "worse: turn back"
    else:
        good = value > best * (1 - 2 * SAME)
        advice = "at its best so far" if good else "it has been better: turn the relay's focus"
    return Gauge(key, PEAKS[key], "% contrast", value, best, good, advice)


def _target(key: str, value: float | None, before: Gauge | None, has_array: bool) -> Gauge:
    name, unit, aim, tolerance, advice, ways, when_absent = TARGETS[key]
    best = min(
        (x for x in (value, before and before.best) if isinstance(x, float)), key=lambda x: abs(x - aim), default=None
    )
    if value is None or math.isnan(value):
        return Gauge(key, name, unit, None, best, False, when_absent if has_array else NO_ARRAY)
    good = abs(value - aim) <= tolerance
    return Gauge(key, name, unit, value, best, good, "" if good else advice.format(ways[value > aim]))
