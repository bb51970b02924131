"""rig.toml."""

import difflib
import re
import tomllib
from fractions import Fraction
from functools import reduce
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from lfrig.decode.errors import RigError
from lfrig.decode.manifest import Credits
from lfrig.decode.support.files import require_format, write_text

FORMAT = 1
FULL_SIZE = (6984, 4660)  # all that LibRaw shows of a 90D's frame
ARMS = ("lf", "hr")
SIMULATED_MODEL = "Simulated 90D"
SIMULATED_SERIALS = {"lf": "simulated-lf", "hr": "simulated-hr"}


def seconds(shutter: object) -> float:
    """A shutter time such as "1/4", "0.5" or 2."""
    try:
        return float(Fraction(str(shutter).strip(' s"').replace(",", ".")))
    except ValueError, ZeroDivisionError:
        raise ValueError('write a time in seconds, such as "1/4" or "0.5"') from None


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class RigSection(Section):
    cameras: Literal["gphoto2", "simulated"] = "gphoto2"
    target_pairs: int = Field(189, gt=0)
    lf_up: Literal["top", "right", "bottom", "left"] = "top"


class ArmSection(Section):
    serial: str = ""
    iso: int = Field(100, gt=0)
    shutter: Annotated[float, BeforeValidator(seconds)] = Field(0.25, gt=0, le=30)


class CaptureSection(Section):
    target: Literal["card", "ram"] = "card"
    drive: str = "Single"
    live_view: bool = False
    timeout_s: float = Field(30, gt=0)
    ports: list[str] = []


class BoardSection(Section):
    columns: int = Field(8, ge=4, le=40)
    rows: int = Field(5, ge=4, le=40)
    square_mm: float = Field(12.0, gt=0)


class ChartSection(Section):
    method: Literal["matrix", "root-polynomial"] = "matrix"
    reference: str = ""
    lf_corners: list[tuple[float, float]] = []
    hr_corners: list[tuple[float, float]] = []

    @field_validator("lf_corners", "hr_corners")
    @classmethod
    def _four_or_none(cls, corners: list[tuple[float, float]]) -> list[tuple[float, float]]:
        if len(corners) not in (0, 4):
            raise ValueError("give four [x, y] points, or none")
        return corners


class DatasetSection(Section, Credits):
    licence: str = Field("", validation_alias=AliasChoices("licence", "license"))


class Knobs(Section):
    """Mounts of the simulated rig to practise on. At 0 it is as well aligned as a careful hand leaves it."""

    relay_focus: float = Field(0, ge=-1, le=1)
    array_rotation: float = Field(0, ge=-1, le=1)
    array_tilt: float = Field(0, ge=-1, le=1)
    aperture: float = Field(0, ge=-1, le=1)
    hr_sideways: float = Field(0, ge=-1, le=1)
    hr_height: float = Field(0, ge=-1, le=1)
    hr_rotation: float = Field(0, ge=-1, le=1)
    hr_focus: float = Field(0, ge=-1, le=1)


class SimulatorSection(Section):
    seed: int = Field(0, ge=0)
    width: int = Field(3480, ge=240, le=FULL_SIZE[0])
    height: int = Field(2320, ge=160, le=FULL_SIZE[1])
    knobs: Knobs = Knobs()


class Config(Section):
    format_version: int = FORMAT
    rig: RigSection = RigSection()
    lf: ArmSection = ArmSection()
    hr: ArmSection = ArmSection(shutter=0.5)
    capture: CaptureSection = CaptureSection()
    board: BoardSection = BoardSection()
    chart: ChartSection = ChartSection()
    dataset: DatasetSection = DatasetSection()
    simulator: SimulatorSection = SimulatorSection()

    def arm(self, name: str) -> ArmSection:
        return self.lf if name == "lf" else self.hr


def read_config(path: Path) -> Config:
    try:
        text = path.read_text(encoding="utf-8-sig")
        settings = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RigError(f"{path}: {error}. Mend that line, and save the file as UTF-8.") from error
    if isinstance(version := settings.get("format_version"), int):
        require_format(path, version, FORMAT)
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        keys = [key for key in first["loc"] if isinstance(key, str)]
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            known = type(reduce(getattr, keys[:-1], Config())).model_fields
            cause = f"is not a setting. The nearest is {difflib.get_close_matches(keys[-1], known, 1, 0)[0]}"
        raise RigError(f"{path}, line {_line_of(text, keys)}: {'.'.join(keys)}: {cause}.") from error


def write_settings(path: Path, changes: dict[str, dict[str, Any]]) -> None:
    """Change settings and keep the comments. A new file starts from the commented defaults."""
    import tomlkit

    source = path if path.exists() else resources.files("lfrig.rig.workspace") / "rig.toml"
    document: Any = tomlkit.parse(source.read_text(encoding="utf-8-sig"))
    for section, values in changes.items():
        document.setdefault(section, {}).update(values)
    write_text(path, tomlkit.dumps(document))


def _line_of(text: str, keys: list[str]) -> int:
    at = 0
    for key in keys:
        if match := re.compile(rf"^[ \t\[]*{re.escape(key)}\b", re.MULTILINE).search(text, at):
            at = match.start()
    return text.count("\n", 0, at) + 1
