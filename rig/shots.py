"""What a workspace records about its shots and calibrations."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel

from lfrig.decode.records import Exif, Record

Kind = Literal["scene", "white", "dark", "board", "chart"]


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
    """Counts the times that calibration shots have shown the rig to be moved."""
    files: dict[str, RawFile] = {}
    fault: str | None = None
    """Why the shot cannot be used."""
    rejected: bool = False
    tags: list[str] = []
    retake_of: str | None = None
    bound_to: str | None = None
    """A calibration chosen by hand."""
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


class Review(Record):
    """shots/<name>/review.json: the shot, judged. It can always be made again."""

    calibration: str | None = None
    """What `drift` was measured against."""
    warnings: list[str] = []
    drift: dict[str, float | None] = {}
    moved: dict[str, str] = {}
    board_pose: dict[str, float] | None = None
    hint: str | None = None
    clipped: dict[str, float] = {}
    histograms: dict[str, list[int]] = {}
    """Of each arm's brightest colour, over the square root of the raw values; the tallest bin is 100."""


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
