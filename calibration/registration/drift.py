"""How a shot's rig differs from the calibrated one, and which differences cannot be corrected.

This module is light, so that `rig status` can read a stored drift.
"""

import math
from dataclasses import dataclass, field

from lfrig.decode.optics.move import Move

APERTURE_LIMIT = 0.04  # of the pupil's width; a third of a stop is 0.11
RELAY_BLUR_LIMIT_PX2 = 0.8  # twice this costs the outer views about 1 dB
HR_FOCUS_LIMIT = HR_BLUR_LIMIT = 0.25  # either costs an hr picture that was sharp 1 to 2 dB
FOCUS_LIMIT = 0.015
LEAST_OVERLAP = 0.9
# Smaller moves are corrected too, but are not worth a word.
NOTABLE_LATTICE_PX, NOTABLE_ARMS_PX = 0.15, 0.12
WHERE = {"lattice": "where the array lay", "arms": "how the arms lay to each other"}


@dataclass(frozen=True)
class Reading:
    value: float
    uncertainty: float = 0.0
    """Two standard deviations."""

    def share_of(self, limit: float) -> float:
        """Of that limit, or of three standard deviations if that is more."""
        return self.value / max(limit, 1.5 * self.uncertainty)

    def exceeds(self, limit: float) -> bool:
        return abs(self.share_of(limit)) > 1


@dataclass(frozen=True)
class Drift:
    """Each part is None where the shot cannot show it."""

    lattice: Move | None = None
    """The array on the lf sensor, in sensor pixels."""
    arms: Move | None = None
    """The hr arm's picture against the views, in view pixels."""
    aperture: Reading | None = None
    """The change in the pupil's width, as a share of it."""
    relay_blur_px2: Reading | None = None
    """The variance that the micro-images' blur has gained."""
    hr_focus: Reading | None = None
    """The hr arm's focal plane's move away, as the share by which it grows the variance of a near thing's blur."""
    hr_blur: Reading | None = None
    """The change in the variance of the hr picture's blur, as a share of it."""
    focus: Reading | None = None
    """The change in the focal plane's distance, as a share of it. Only a board shows it."""
    focus_in_doubt: str | None = None
    """For a scene: a board beside it which shows that the focus ring has turned."""
    overlap: float = 1.0
    """The share of the view that the hr arm still sees."""
    lost: str | None = None
    """Why the lattice could not be found in a shot that should show it."""
    borrowed: dict[str, list[str]] = field(default_factory=dict)
    """The parts that this shot could not show, and the shots that each was taken from."""
    unknown: list[str] = field(default_factory=list)
    """The parts that neither this shot nor those around it settle."""

    @property
    def notes(self) -> list[str]:
        return [
            f"it cannot show {WHERE[part]}, so that is taken from {' and '.join(names)}"
            for part, names in self.borrowed.items()
        ]

    @property
    def remarks(self) -> list[str]:
        return [*self.moved.values(), *self.notes]

    @property
    def lenslets_changed(self) -> bool:
        """Whether the white frame no longer holds."""
        return bool({"lattice", "aperture", "relay"} & self.moved.keys())

    @property
    def corrected(self) -> dict[str, str]:
        """The moves that are worth a word, each with a sentence."""
        parts = {}
        if self.lattice and self.lattice.correction().rms_px > NOTABLE_LATTICE_PX:
            parts["lattice"] = f"the array moved {self.lattice.rms_px:.2f} px on the lf sensor"
        if self.arms and self.arms.correction().rms_px > NOTABLE_ARMS_PX:
            parts["arms"] = f"the arms moved {self.arms.rms_px:.2f} view px apart"
        return parts

    @property
    def moved(self) -> dict[str, str]:
        """The changes that cannot be corrected, each with a sentence."""
        if self.lost:
            return {"lattice": self.lost}
        parts = {part: f"neither it nor the shots around it show {WHERE[part]}" for part in self.unknown}
        # Each of these upsets the measures after it.
        if self.aperture and self.aperture.exceeds(APERTURE_LIMIT):
            parts["aperture"] = f"the aperture ring turned: the pupil's width changed by {self.aperture.value:+.0%}"
        elif self.relay_blur_px2 and self.relay_blur_px2.exceeds(RELAY_BLUR_LIMIT_PX2):
            change = "gained" if self.relay_blur_px2.value > 0 else "lost"
            blur_px = math.sqrt(abs(self.relay_blur_px2.value))
            parts["relay"] = f"the lf relay's focus moved: the micro-images {change} a blur of {blur_px:.1f} px"
        elif self.hr_focus and self.hr_focus.exceeds(HR_FOCUS_LIMIT):
            parts["hr_focus"] = f"the hr arm's focus moved {'farther' if self.hr_focus.value > 0 else 'nearer'}"
        elif self.hr_blur and self.hr_blur.share_of(HR_BLUR_LIMIT) > 1:
            parts["hr_focus"] = "the hr arm's focus moved, or it shook: its picture is softer than it should be"
        if self.overlap < LEAST_OVERLAP:
            parts["arms"] = f"the arms moved too far apart: the hr arm sees only {self.overlap:.0%} of the view"
        if self.focus and self.focus.exceeds(FOCUS_LIMIT):
            parts["focus"] = f"the focus ring turned: the focal plane's distance changed by {self.focus.value:+.1%}"
        if self.focus_in_doubt:
            parts["focus"] = (
                f"the focus ring turned, as {self.focus_in_doubt} shows, and no board tells whether that was before "
                "this scene or after; if you know, say so with `rig bind`"
            )
        return parts
