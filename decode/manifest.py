"""A dataset's manifest.json."""

from pydantic import BaseModel

from lfrig.decode.records import Record

MANIFEST = "manifest.json"

CONVENTIONS = {
    "lf_axes": "view row, view column, y, x, channel (RGB)",
    "pixels": "uint16, linear, sRGB primaries; divide by the file's white_level attribute",
    "hr_registration": "x_hr = scale * (x_view + 0.5) - 0.5",
    "parallax": "as the view column grows, things nearer than the focal plane move left; likewise rows and up",
    "flags": "bit 0: invalid, bit 1: clipped, bit 2: out of gamut",
}


class PairEntry(BaseModel):
    name: str
    path: str
    """Relative to the manifest."""
    sha256: str
    size_bytes: int
    source: str
    """The checksum of the lf raw."""
    calibration: str
    recipe: str
    """A digest of all that went into the file; it is rebuilt when that changes."""
    lf_shape: tuple[int, ...]
    scales: list[int]


class Exclusion(BaseModel):
    name: str
    reason: str


class Manifest(Record):
    conventions: dict[str, str] = CONVENTIONS
    pairs: list[PairEntry]
    excluded: list[Exclusion]
