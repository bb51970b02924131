"""How far a picture has moved since the calibration. This module is light, so that `rig status` can read one."""

import cmath
import math
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Move:
    """A shift, and a turn and scale about the middle of a picture. Lengths are in that picture's pixels."""

    size: tuple[int, int]
    """The picture's width and height."""
    shift_px: tuple[float, float] = (0.0, 0.0)
    turn_deg: float = 0.0
    """From the x axis toward the y axis."""
    scale: float = 0.0
    """The growth, as a share."""
    uncertainty_px: float = 0.0
    """Two standard deviations, from how far parts of the picture disagree."""

    @classmethod
    def of(cls, size: tuple[int, int], shift: complex, spin: complex = 0, uncertainty_px: float = 0.0) -> Self:
        """With points as complex numbers about the middle, z moves by `shift + spin * z`."""
        growth, turn = cmath.polar(1 + spin)
        return cls(size, (float(shift.real), float(shift.imag)), math.degrees(turn), growth - 1, float(uncertainty_px))

    @property
    def shift(self) -> complex:
        return complex(*self.shift_px)

    @property
    def spin(self) -> complex:
        return cmath.rect(1 + self.scale, math.radians(self.turn_deg)) - 1

    @property
    def rms_px(self) -> float:
        """How far the picture's points moved."""
        return self.distance_px(Move(self.size))

    def distance_px(self, other: Move) -> float:
        """The RMS distance between where the two moves put the picture's points."""
        rms_radius_px = math.hypot(*self.size) / math.sqrt(12)
        return math.hypot(abs(self.shift - other.shift), abs(self.spin - other.spin) * rms_radius_px)

    def describe(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("shift_px", "turn_deg", "scale", "rms_px", "uncertainty_px")}
        return figures | {"applied": self.correction().rms_px > 0}

    def inverse(self) -> Move:
        return Move.of(self.size, -self.shift / (1 + self.spin), 1 / (1 + self.spin) - 1, self.uncertainty_px)

    def correction(self) -> Move:
        """What is safe to apply: nothing, if this cannot be told from standing still."""
        return self if self.rms_px > self.uncertainty_px else Move(self.size, uncertainty_px=self.uncertainty_px)
