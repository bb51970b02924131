"""The alignment loop behind `rig align` and the console: gauges, their best so far, and which way to turn."""

import math
from dataclasses import dataclass

from lfrig.calibration.aiming import Aim, measure_aim
from lfrig.calibration.quality import highlight_level
from lfrig.rig.capture import Session, frames_of

DETAIL = "aim at a page of print"
# name, unit, aim, tolerance, what to do when it reads low, when high, and when there is no reading
TARGETS = {
    "rotation": (
        "Array rotation",
        "deg",
        0,
        0.5,
        "turn the array clockwise",
        "turn the array anticlockwise",
        "",
    ),
    "tilt_x": (
        "Array tilt, left to right",
        "%",
        0,
        0.3,
        "bring its right side nearer the relay",
        "bring its left side nearer the relay",
        "",
    ),
    "tilt_y": (
        "Array tilt, top to bottom",
        "%",
        0,
        0.3,
        "bring its bottom nearer the relay",
        "bring its top nearer the relay",
        "",
    ),
    "fill": (
        "Pupil fill",
        "pitches",
        0.98,
        0.05,
        "gaps: open the aperture",
        "overlap: close the aperture",
        "",
    ),
    "hr_x": (
        "Field overlap, sideways",
        "%",
        0,
        2.0,
        "aim the hr arm to the right",
        "aim the hr arm to the left",
        DETAIL,
    ),
    "hr_y": ("Field overlap, height", "%", 0, 2.0, "aim the hr arm down", "aim the hr arm up", DETAIL),
    "hr_rotation": (
        "Roll between the arms",
        "deg",
        0,
        1.2,
        "roll the hr field clockwise",
        "roll the hr field anticlockwise",
        DETAIL,
    ),
    "hr_focus": (
        "Focal planes apart",
        "view px",
        0,
        0.25,
        "focus the hr arm nearer",
        "focus the hr arm farther",
        f"{DETAIL}, tilted through the focus",
    ),
    "lf_light": (
        "Highlights, lf arm",
        "of full",
        0.72,
        0.22,
        "lengthen the lf shutter",
        "shorten the lf shutter",
        "",
    ),
    "hr_light": (
        "Highlights, hr arm",
        "of full",
        0.72,
        0.22,
        "lengthen the hr shutter",
        "shorten the hr shutter",
        "",
    ),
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
        frames = frames_of(session.trial())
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
    return Gauge(key, PEAKS[key], "", value, best, good, advice)


def _target(key: str, value: float | None, before: Gauge | None, has_array: bool) -> Gauge:
    name, unit, aim, tolerance, when_low, when_high, when_absent = TARGETS[key]
    best = min(
        (x for x in (value, before and before.best) if isinstance(x, float)),
        key=lambda x: abs(x - aim),
        default=None,
    )
    if value is None or math.isnan(value):
        return Gauge(key, name, unit, None, best, False, when_absent if has_array else NO_ARRAY)
    good = abs(value - aim) <= tolerance
    return Gauge(key, name, unit, value, best, good, "" if good else when_low if value < aim else when_high)
