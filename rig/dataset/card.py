"""A dataset's card and contact sheet."""

from collections import Counter
from pathlib import Path

from lfrig.decode.lightfield_file import open_light_field
from lfrig.decode.manifest import PAGES, Manifest
from lfrig.decode.support.files import sha256, write_text
from lfrig.rig.pages.html import data_url, figures, render

NOTABLE = {"clipped": 0.005, "out_of_gamut": 0.02, "defocused": 0.25}


def write_pages(folder: Path, manifest: Manifest) -> dict[str, str]:
    """Returns the files' checksums."""
    splits = Counter(pair.split for pair in manifest.pairs)
    tiles = []
    for pair in manifest.pairs:
        with open_light_field(folder / pair.path) as file:
            thumbnail = data_url(file["thumbnail_jpeg"][()].tobytes(), "jpeg")
        flags = [
            f"{share:.0%} {name.replace('_', ' ')}" for name, share in pair.quality.items() if share > NOTABLE[name]
        ]
        tiles.append(
            {
                "pair": pair,
                "thumbnail": thumbnail,
                "flags": flags + pair.warnings + ([f"out of date: {pair.out_of_date}"] if pair.out_of_date else []),
            }
        )
    calibrations = {id: figures(summary) for id, summary in manifest.calibrations.items()}
    for name, template in zip(PAGES, ("card.md", "contact_sheet.html"), strict=True):
        write_text(
            folder / name, render(template, manifest=manifest, splits=splits, tiles=tiles, calibrations=calibrations)
        )
    return {name: sha256(folder / name) for name in PAGES}
