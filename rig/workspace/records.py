"""What a workspace records about its shots and calibrations."""

from datetime import datetime
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, computed_field

from lfrig.calibration.registration.drift import Drift
from lfrig.decode.manifest import Split
from lfrig.decode.support.records import Exif, Record
from lfrig.rig.workspace.config import SIMULATED_MODEL, SIMULATED_SERIALS

Kind = Literal["scene", "white", "dark", "board", "chart"]


def fingerprint(lf_sha256: str, hr_sha256: str) -> str:
    """Names a shot by its raws, whatever it is called."""
    return f"{lf_sha256[:16]}-{hr_sha256[:16]}"


class RawFile(BaseModel):
    name: str
    sha256: str
    original_name: str
    exif: Exif


class Shot(Record):
    """shots/<name>/shot.json."""

    FORMAT: ClassVar[int] = 2

    name: str
    number: int
    """Counts the shots in the order in which they came into the workspace."""
    kind: Kind
    taken: datetime
    """By the host's clock, just before the full press; for an import, when it was imported."""
    files: dict[str, RawFile] = {}
    fault: str | None = None
    """Why the shot cannot be used."""
    rejected: bool = False
    kind_confirmed: bool = False
    """The operator insists on its kind, whatever it looks like."""
    tags: list[str] = []
    note: str = ""
    retake_of: str | None = None
    group: str | None = None
    split: Split | None = None
    """Chosen by hand, for its whole group."""
    bound_to: str | None = None
    """A calibration chosen by hand."""
    restored: datetime | None = None
    """When its damaged raws were last put back."""
    serials: list[str] = []
    """Of the bodies that were fired."""
    host_skew_ms: float | None = None
    """Between the starts of the two full-press calls on the host. The driver polls each body before it presses."""
    skew_bound_ms: float | None = None
    """The presses reached the bodies no farther apart than this. Their shutters' own lags come on top."""

    @property
    def complete(self) -> bool:
        return len(self.files) == 2

    @property
    def simulated(self) -> bool:
        """An imported shot shows it only in its raws."""
        by_serial = any(serial in SIMULATED_SERIALS.values() for serial in self.serials)
        return by_serial or any(file.exif.model == SIMULATED_MODEL for file in self.files.values())

    @property
    def usable(self) -> bool:
        return self.complete and not self.fault and not self.rejected

    @property
    def problem(self) -> str | None:
        if self.rejected:
            return "rejected by the operator"
        if not self.complete:
            return f"incomplete: {self.fault or 'the capture was cut off'}"
        return self.fault

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.files["lf"].sha256, self.files["hr"].sha256)

    @property
    def version(self) -> str:
        """It changes when its raws are restored, since it may have been passed over until then."""
        return f"{self.fingerprint} {self.restored.isoformat() if self.restored else ''}".strip()

    @property
    def scene(self) -> str:
        """Shots of one scene share a split."""
        return self.group or self.retake_of or self.name

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Review(Record):
    """shots/<name>/review.json: the shot, judged. It can always be made again."""

    FORMAT: ClassVar[int] = 2

    warnings: list[str] = []
    measured: dict[str, Drift] = {}
    """What the shot itself shows, against each calibration or white shot that it has been compared with."""
    calibration: str | None = None
    registration: Drift = Drift()
    """Against `calibration`, as last worked out, with what it cannot show taken from the shots around it."""
    target_found: bool | None = None
    """Of a board or a chart; None until it has been looked for."""
    board_pose: dict[str, float] | None = None
    hint: str | None = None
    clipped: dict[str, float] = {}
    histograms: dict[str, list[int]] = {}
    """Of each arm's brightest colour, over the square root of the raw values; the tallest bin is 100."""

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
        return [*self.warnings, *self.registration.remarks]


class Verdict(BaseModel):
    name: str
    value: float
    limit: float
    unit: str
    remedy: str

    @property
    def passed(self) -> bool:
        return self.value <= self.limit


class Overall(NamedTuple):
    grade: Literal["passed", "poor", "incomplete"]
    sentence: str


class CalibrationRecord(Record):
    """calibrations/<id>/calibration.json. It is written last, so its folder is whole if it exists."""

    FORMAT: ClassVar[int] = 2

    id: str
    made: datetime
    recipe: str = ""
    """A digest of all that went into it. One with the same recipe is not made again."""
    inputs: dict[str, dict[str, str]]
    """Each shot that it was given, with its raws' checksums."""
    settings: dict[str, Any]
    missing: list[str]
    summary: dict[str, Any]
    verdicts: list[Verdict]
    warnings: list[str]
    rejected: dict[str, str]

    @property
    def key(self) -> str:
        """Unlike its id, this is never used again."""
        return f"calibration {self.id} of {self.made.isoformat()}"

    @property
    def overall(self) -> Overall:
        """What could not be measured does not pass."""
        if self.missing:
            return Overall("incomplete", f"Incomplete: it lacks {' and '.join(self.missing)}, so it builds no pair.")
        if poor := [verdict.name for verdict in self.verdicts if not verdict.passed]:
            return Overall("poor", f"Poor: {'; '.join(poor).lower()}.")
        if "intrinsics" not in self.summary:
            return Overall("incomplete", "Incomplete: it builds pairs, but has no depth. That takes three good boards.")
        return Overall("passed", "Passed: every figure is within its limit.")

    @property
    def used(self) -> set[str]:
        """The fingerprints of the shots that it was given, and did not leave out."""
        return {fingerprint(raws["lf"], raws["hr"]) for name, raws in self.inputs.items() if name not in self.rejected}


class InUse(Record):
    """calibrations/in-use.json: what the last `rig calibrate` made of the shots. It can always be made again."""

    calibrations: list[str]
    """In the order of time. The others have been superseded."""
    latest: str | None
    """That of the rig as it stands now."""
    shots: dict[str, Kind]
    """The calibration shots that there were, by `Shot.version`."""
    settings: str
    """A digest of those in rig.toml that calibrations depend on."""
    failed_charts: dict[str, str]
    """By fingerprint, with the reason."""
    problems: list[str]
    """Why some shots have no calibration. If there is no `latest`, the last is about that."""
