"""How a light field was made. A file stores this as one flat JSON object, its attribute `geometry`."""

from dataclasses import MISSING, asdict, dataclass, field, fields
from typing import Any, Self

from lfrig.decode.optics.microlens import ViewOptics


@dataclass(frozen=True)
class Lenslets:
    """Of views that were decoded from a lenslet frame."""

    lattice: str
    pitch_px: float
    rotation_deg: float
    pupil_steps: float
    optics: ViewOptics | None = None


@dataclass(frozen=True)
class Cameras:
    """Where a pair's pixels lie on the sensors and in space. None of it holds once they are resized."""

    lf_sensor_from_view: list[list[float]]
    hr_sensor_from_view: list[list[float]]
    intrinsics: dict[str, float] | None


@dataclass(frozen=True)
class HrArm:
    """The hr arm's optics, as in `Alignment`, and how its picture matched the views."""

    hr_aperture_steps: float
    hr_gain: float
    agreement: float
    hr_centre_steps: tuple[float, float] = (0.0, 0.0)
    hr_focus_disparity: float = 0.0
    hr_blur_px2: float = 0.0


@dataclass(frozen=True)
class Registration:
    moved: dict[str, str]
    """The changes that could not be corrected."""
    registration: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    """Each part's move, as `Move.describe` gives it."""
    calibration: str | None = None


@dataclass(frozen=True)
class Enlargement:
    model: str
    scale: int
    weights_sha256: str | None = None
    restorer_sha256: str | None = None
    """None unless the HR image was restored first."""
    fallen_back: float | None = None
    """The share of the picture that could not be restored."""


@dataclass(frozen=True)
class Provenance:
    """Each part is None where it does not apply."""

    lenslets: Lenslets | None = None
    cameras: Cameras | None = None
    hr_arm: HrArm | None = None
    registered: Registration | None = None
    enlargement: Enlargement | None = None

    def describe(self) -> dict[str, Any]:
        flat = {key: value for part in asdict(self).values() if part for key, value in part.items()}
        if self.lenslets and self.lenslets.optics:
            flat["optics"] = self.lenslets.optics.describe()
        return flat

    @classmethod
    def from_description(cls, flat: dict[str, Any]) -> Self:
        if flat.get("optics"):
            flat = flat | {"optics": ViewOptics.from_description(flat["optics"])}
        return cls(
            _part(Lenslets, flat),
            _part(Cameras, flat),
            _part(HrArm, flat),
            _part(Registration, flat),
            _part(Enlargement, flat),
        )


def _part[Part: (Lenslets, Cameras, HrArm, Registration, Enlargement)](
    kind: type[Part], flat: dict[str, Any]
) -> Part | None:
    required = {item.name for item in fields(kind) if item.default is MISSING and item.default_factory is MISSING}
    if not required <= flat.keys():
        return None
    return kind(**{item.name: flat[item.name] for item in fields(kind) if item.name in flat})
