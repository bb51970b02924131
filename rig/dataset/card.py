"""A dataset's card, contact sheet and metadata."""

from collections import Counter
from pathlib import Path

from lfrig.decode.lightfield_file import open_light_field
from lfrig.decode.manifest import CITATION, CROISSANT, PAGES, Manifest, PairEntry
from lfrig.decode.support.files import sha256, write_text
from lfrig.rig.dataset.citing import MARK, citation_file, croissant_file
from lfrig.rig.pages.html import data_url, figures, render

NOTABLE = {"clipped": 0.005, "out_of_gamut": 0.02, "defocused": 0.25}
WORDS = {
    "clipped": "{:.1%} of the picture is clipped in one arm or both",
    "out_of_gamut": "{:.0%} of the picture has colours beyond sRGB",
    "defocused": "{:.0%} of the HR image is out of focus as shot",
}


def write_pages(folder: Path, manifest: Manifest) -> dict[str, str]:
    """Returns the files' checksums."""
    splits = Counter(pair.split for pair in manifest.pairs)
    tiles = []
    for pair in manifest.pairs:
        with open_light_field(folder / pair.path) as file:
            thumbnail = data_url(file["thumbnail_jpeg"][()].tobytes(), "jpeg")
        flags = [WORDS[name].format(share) for name, share in pair.quality.items() if share > NOTABLE[name]]
        tiles.append(
            {
                "pair": pair,
                "thumbnail": thumbnail,
                "flags": flags
                + _without_clipping(pair)
                + ([f"out of date: {pair.out_of_date}"] if pair.out_of_date else []),
            }
        )
    calibrations = {id: figures(summary) for id, summary in manifest.calibrations.items()}
    values = {"manifest": manifest, "splits": splits, "tiles": tiles, "calibrations": calibrations}
    for name, template in zip(PAGES, ("card.md", "contact_sheet.html"), strict=True):
        write_text(folder / name, render(template, **values))
    _write_unless_foreign(folder / CITATION, citation_file(manifest))
    _write_unless_foreign(folder / CROISSANT, croissant_file(manifest))
    return {name: sha256(folder / name) for name in (*PAGES, CITATION, CROISSANT) if (folder / name).is_file()}


def _without_clipping(pair: PairEntry) -> list[str]:
    """Its warnings. One about a raw's clipped pixels would only give a second figure for the same thing."""
    told = pair.quality.get("clipped", 0) > NOTABLE["clipped"]
    return [warning for warning in pair.warnings if not (told and "frame is clipped" in warning)]


def _write_unless_foreign(path: Path, text: str | None) -> None:
    """A lab may have written that file itself. With no text, lfrig's own is removed."""
    if path.is_file() and path.stat().st_size and MARK.encode() not in path.read_bytes():
        return
    if text is None:
        path.unlink(missing_ok=True)
    else:
        write_text(path, text)
