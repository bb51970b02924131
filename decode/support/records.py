"""The base of every JSON file that lfrig stores."""

from datetime import datetime
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from lfrig.decode.errors import DamagedFile
from lfrig.decode.support.files import require_format, write_text

SAME_TIME_S = 1.2  # between two files' EXIF times; some cameras record whole seconds


class Exif(BaseModel):
    iso: int | None = None
    shutter_s: float | None = None
    taken: datetime | None = None
    """By the camera's clock."""
    serial: str | None = None
    model: str | None = None


class Record(BaseModel):
    """A frozen, versioned JSON document."""

    model_config = ConfigDict(frozen=True)
    FORMAT: ClassVar[int] = 1

    format_version: int = FORMAT
    """As it was read. It is always written in the present one."""

    @classmethod
    def read(cls, path: Path) -> Self:
        text = path.read_bytes()
        try:
            require_format(path, Record.model_validate_json(text).format_version, cls.FORMAT)
            return cls.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            cause = " ".join([*map(str, first["loc"]), first["msg"]])
            raise DamagedFile(f"{path}: is damaged ({cause}).") from error

    @classmethod
    def read_or_none(cls, path: Path) -> Self | None:
        """For one that can be made again: None if it is missing or damaged."""
        try:
            return cls.read(path)
        except DamagedFile, FileNotFoundError:
            return None

    def text(self) -> str:
        return self.model_copy(update={"format_version": self.FORMAT}).model_dump_json(indent=2) + "\n"

    def write(self, path: Path) -> None:
        write_text(path, self.text())
