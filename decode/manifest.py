"""A dataset's manifest.json."""

import hashlib
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel

from lfrig.decode.errors import RigError
from lfrig.decode.limits import DATASET_FORMAT, MAX_SCALE
from lfrig.decode.support.records import Record

MANIFEST = "manifest.json"
PAGES = ("README.md", "contact-sheet.html")
CITATION, CROISSANT = "CITATION.cff", "croissant.json"

CONVENTIONS = {
    "lf_axes": "view row, view column, y, x, channel (RGB)",
    "pixels": "uint16, linear, sRGB primaries; divide by the file's white_level attribute",
    "hr_registration": "x_hr = scale * (x_view + 0.5) - 0.5",
    "parallax": "as the view column grows, things nearer than the focal plane move left; likewise rows and up",
    "flags": "bit 0: invalid, bit 1: clipped, bit 2: out of gamut",
}

Split = Literal["train", "validation", "test"]


def split_of(scene: str) -> Split:
    """80:10:10 by the scene's name alone, so that adding pairs moves none and retakes stay together."""
    tenth = int.from_bytes(hashlib.sha256(scene.casefold().encode()).digest()) % 10
    return "train" if tenth < 8 else "validation" if tenth == 8 else "test"


class PairEntry(BaseModel):
    name: str
    path: str
    """Relative to the manifest."""
    sha256: str
    size_bytes: int
    scene: str
    split: Split
    tags: list[str]
    source: str
    """The checksum of the lf raw."""
    calibration: str
    recipe: str
    """A digest of all that went into the file; it is rebuilt when that changes."""
    lf_shape: tuple[int, ...]
    scales: list[int]
    quality: dict[str, float]
    """Shares of the picture that are clipped, out of gamut and defocused."""
    warnings: list[str]
    note: str = ""
    simulated: bool = False
    out_of_date: str | None = None
    """Why it could not be built again. It is the last good pair."""
    next_sha256: str | None = None
    """Of the file that a build is about to put in its place."""

    def is_in(self, folder: Path) -> bool:
        path = folder / self.path
        return path.is_file() and path.stat().st_size == self.size_bytes


class BuildSettings(BaseModel):
    views: int | None = None
    """None is the paper's 19, or as many as fit the pitch."""
    scales: list[int] = [2, 4]
    include_moved: bool = False

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        if not given["scales"] or min(given["scales"]) < 1 or max(given["scales"]) > MAX_SCALE:
            raise RigError(f"scales must lie between 1 and {MAX_SCALE}: diffraction leaves no detail beyond that.")
        return cls(**given)


class Credits(BaseModel):
    """The section [dataset] of rig.toml."""

    title: str = "A hybrid light-field dataset"
    description: str = ""
    authors: list[str] = []
    licence: str = ""
    citation: str = ""
    url: str = ""
    version: str = ""


class Exclusion(BaseModel):
    name: str
    reason: str


class Manifest(Record):
    FORMAT: ClassVar[int] = DATASET_FORMAT

    conventions: dict[str, str] = CONVENTIONS
    credits: Credits = Credits()
    settings: BuildSettings | None = None
    sources: str = ""
    """A digest of the shots and calibrations that it was built from. Empty while a build is under way."""
    calibrations: dict[str, dict[str, Any]]
    pairs: list[PairEntry]
    excluded: list[Exclusion]
    files: dict[str, str]
    """The checksums of the card, the contact sheet and the metadata."""
    checksum: str = ""
    """Of the manifest itself, as written with this field empty."""

    @classmethod
    def read_if_whole(cls, folder: Path) -> Self | None:
        """None if the folder has none, or it has changed since it was written."""
        manifest = cls.read_or_none(folder / MANIFEST)
        return manifest if manifest and manifest.is_intact(folder / MANIFEST) else None

    @property
    def build_settings(self) -> BuildSettings:
        """One that does not record them shows them in its pairs."""
        shown = BuildSettings(views=self.pairs[0].lf_shape[0], scales=self.pairs[0].scales) if self.pairs else None
        return self.settings or shown or BuildSettings()

    @property
    def empty_splits(self) -> list[Split]:
        return [split for split in get_args(Split) if all(pair.split != split for pair in self.pairs)]

    def sealed(self) -> Self:
        text = self.model_copy(update={"checksum": ""}).text()
        return self.model_copy(update={"checksum": hashlib.sha256(text.encode()).hexdigest()})

    def is_intact(self, path: Path) -> bool:
        """Whether the file that this was read from has every byte that it was written with."""
        blanked = path.read_bytes().replace(f'"checksum": "{self.checksum}"'.encode(), b'"checksum": ""')
        return hashlib.sha256(blanked).hexdigest() == self.checksum
