"""What a workspace records about its shots and calibrations."""

from datetime import datetime
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, computed_field, model_validator

from lfrig.calibration.registration.drift import Drift
from lfrig.decode.support.records import Exif, Record

Kind = Literal["scene", "white", "dark", "board", "chart"]
NEIGHBOURS = 5  # on each side; the rig may have drifted too far since a shot beyond them


class RawFile(BaseModel):
    name: str
    sha256: str
    original_name: str
    exif: Exif


class Shot(Record):
    """shots/<name>/shot.json."""

    name: str
    number: int
    kind: Kind
    taken: datetime
    """By the host's clock, just before the full press; for an import, when it was imported."""
    setup: int
    """Counts the times that calibration shots have shown a change that cannot be corrected."""
    files: dict[str, RawFile] = {}
    fault: str | None = None
    """Why the shot cannot be used."""
    rejected: bool = False
    tags: list[str] = []
    retake_of: str | None = None
    bound_to: str | None = None
    """A calibration chosen by hand."""
    serials: list[str] = []
    """Of the bodies that were fired."""
    host_skew_ms: float | None = None
    """Between the two full-press calls on the host. It is not the skew of the shutters."""

    @property
    def complete(self) -> bool:
        return len(self.files) == 2

    @property
    def usable(self) -> bool:
        return self.complete and not self.fault and not self.rejected

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


def neighbours_of(shot: Shot, shots: list[Shot]) -> tuple[list[Shot], list[Shot]]:
    """The lit shots before and after it, nearest first."""
    lit = [other for other in shots if other.usable and other.kind != "dark"]
    before = [other for other in reversed(lit) if other.number < shot.number]
    after = [other for other in lit if other.number > shot.number]
    return before[:NEIGHBOURS], after[:NEIGHBOURS]


class Review(Record):
    """shots/<name>/review.json: the shot, judged. It can always be made again."""

    FORMAT: ClassVar[int] = 2

    format_version: int = FORMAT
    calibration: str | None = None
    """What the drift was measured against."""
    warnings: list[str] = []
    measured: Drift | None = None
    """What the shot shows itself."""
    registration: Drift = Drift()
    """The same, with what it cannot show taken from the shots around it."""
    board_pose: dict[str, float] | None = None
    hint: str | None = None
    clipped: dict[str, float] = {}
    histograms: dict[str, list[int]] = {}
    """Of each arm's brightest colour, over the square root of the raw values; the tallest bin is 100."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        """Format 1 held no registration, so its shot counts as not yet checked."""
        return fields | {"format_version": 2, "calibration": None} if fields.get("format_version") == 1 else fields

    @computed_field  # type: ignore[prop-decorator]
    @property
    def moved(self) -> dict[str, str]:
        """The changes that cannot be corrected."""
        return self.registration.moved

    @computed_field  # type: ignore[prop-decorator]
    @property
    def drift(self) -> dict[str, float | None]:
        """The size of each change; None where it is not known."""
        drift = self.registration
        moves = {"lattice_px": drift.lattice, "arms_px": drift.arms}
        readings = {
            name: getattr(drift, name) for name in ("aperture", "relay_blur_px2", "hr_focus", "hr_blur", "focus")
        }
        sizes = {name: move.rms_px if move else None for name, move in moves.items()}
        return sizes | {name: reading.value if reading else None for name, reading in readings.items()}

    @property
    def remarks(self) -> list[str]:
        return [*self.warnings, *self.moved.values(), *self.registration.notes]

    def with_drift(self, calibration: str | None, measured: Drift, registration: Drift) -> Self:
        return self.model_copy(update={"calibration": calibration, "measured": measured, "registration": registration})


class Verdict(BaseModel):
    name: str
    value: float
    limit: float
    unit: str
    remedy: str

    @property
    def passed(self) -> bool:
        return self.value <= self.limit


class CalibrationRecord(Record):
    """calibrations/<id>/calibration.json. It is written last, so its folder is whole if it exists."""

    id: str
    made: datetime
    setup: int
    first_shot: int
    """Scenes before this number were shot under an earlier chart's light, and keep their calibration."""
    inputs: dict[str, dict[str, str]]
    """Each shot that it was given, with its raws' checksums."""
    settings: dict[str, Any]
    missing: list[str]
    summary: dict[str, Any]
    verdicts: list[Verdict]
    warnings: list[str]
    rejected: dict[str, str]
