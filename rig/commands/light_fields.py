"""lattice, decode, refocus and depth. None needs a workspace."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from lfrig.decode.errors import about
from lfrig.rig.commands.common import (
    PATH,
    POSITIVE,
    arrangement_options,
    force_option,
    json_option,
    progress_bars,
    report,
    say,
)

MOVED = "The lattice lay {rms_px:.2f} \N{PLUS-MINUS SIGN} {uncertainty_px:.2f} px from the white frame's (corrected)"


def coding_options(command: Callable[..., None]) -> Callable[..., None]:
    """What a PNG or TIFF cannot say. They reach the command as one `coding`."""

    @click.option(
        "--bayer",
        type=click.Choice(["RGGB", "BGGR", "GRBG", "GBRG", "none"], case_sensitive=False),
        help="The colours of a mosaic in a PNG or TIFF.",
    )
    @click.option("--bits", type=click.IntRange(8, 16), metavar="N", help="[default: the fewest that hold the frames]")
    @click.option(
        "--encoding", type=click.Choice(["linear", "srgb"]), help="[default: linear, unless noise shows sRGB]"
    )
    @wraps(command)
    def with_coding(bayer: str | None, bits: int | None, encoding: str | None, **options: Any) -> None:
        from lfrig.decode.sensor.coding import Coding

        command(coding=Coding(bayer, bits, encoding), **options)

    return with_coding


@click.command()
@click.argument("white", type=PATH)
@click.option("--centres", type=PATH, metavar="OUT.npy", help="Save the (N, 2) centres, as (x, y).")
@coding_options
@json_option
def lattice(white: Path, centres: Path | None, coding: Any, as_json: bool) -> None:
    """Measure the lattice of any lenslet camera's white frame."""
    import numpy as np

    from lfrig.decode.outputs import Output
    from lfrig.decode.support.files import atomic
    from lfrig.rig.single_camera import lattice_of

    found = lattice_of(white, coding)
    if centres:
        Output(centres, "lattice", [white]).require_picture()
        with atomic(centres) as partial, partial.open("wb") as file:
            np.save(file, found.centres)
    line = (
        "{kind}, pitch {pitch_px:.3f} px, rotation {rotation_deg:+.3f} degrees, residual {residual_px:.3f} px, "
        "{lenslets} lenslets"
    )
    report(as_json, found.describe(), line.format(**found.describe()))


@click.command()
@click.argument("raw", type=PATH)
@click.option("--white", type=PATH, help="A white frame from the same camera and aperture. It is far better with one.")
@click.option("--dark", type=PATH)
@click.option(
    "--views", type=POSITIVE, metavar="N", help="NxN views [default: the largest odd count that fits the pitch]."
)
@click.option("-o", "--out", required=True, type=PATH, help="An .h5 file, or a folder for PNG views.")
@click.option("--page", type=POSITIVE, metavar="N", help="Of a TIFF stack, from 1.")
@coding_options
@force_option
@json_option
def decode(
    raw: Path,
    white: Path | None,
    dark: Path | None,
    views: int | None,
    page: int | None,
    coding: Any,
    out: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Decode any lenslet camera's frame into views."""
    from lfrig.decode.layouts import light_field_writer
    from lfrig.decode.outputs import Output
    from lfrig.rig.single_camera import bits_of_frame, decode_file

    with light_field_writer(Output(out, "decode", [raw, white, dark], force)) as write:
        lf = decode_file(raw, white, dark, views, coding, page)
        write(lf, bits_of_frame(raw))
    rows, columns, height, width, _ = lf.views.shape
    valid = int(lf.valid_views.sum())
    described = lf.provenance.describe()
    for reason in described["moved"].values():
        say(f"warning: {raw} does not fit the white frame: {reason}")
    move = described["registration"]["lattice"]
    report(
        as_json,
        {"out": out, "shape": lf.views.shape, "valid_views": valid, **described},
        f"{out}: {rows}x{columns} views of {width}x{height}, {valid} of them valid",
        *([MOVED.format(**move)] if move and move["applied"] else []),
    )


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--disparity", type=float, metavar="D", help="Focus here, in pixels per view step [default: 0].")
@click.option(
    "--depth-mm", type=click.FloatRange(0, min_open=True), metavar="Z", help="Or here, for a calibrated pair."
)
@click.option("--stack", type=click.IntRange(2, 200), metavar="N", help="Or make N pictures through the scene's depth.")
@click.option(
    "--aperture", type=click.FloatRange(0, 1), default=1.0, show_default=True, help="As a share of the pupil's width."
)
@click.option("-o", "--out", required=True, type=PATH, help="A .png file, or a folder for a stack.")
@arrangement_options
@force_option
@json_option
def refocus(
    arrangement: Any,
    source: Path,
    disparity: float | None,
    depth_mm: float | None,
    stack: int | None,
    aperture: float,
    out: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Refocus any light field: one picture, or a stack."""
    from lfrig.decode.refocus import refocus_file

    if sum(option is not None for option in (disparity, depth_mm, stack)) > 1:
        raise click.UsageError("Give only one of --disparity, --depth-mm and --stack.")
    if (out.suffix.lower() == ".png") == bool(stack):
        raise click.UsageError("-o is a .png file for one picture, and a folder for --stack.")
    with progress_bars() as progress:
        planes = refocus_file(source, out, disparity, depth_mm, stack, aperture, progress, force, arrangement)
    report(
        as_json,
        {"files": list(planes), "disparities": list(planes.values())},
        *(f"{path}: disparity {d:+.4f}" for path, d in planes.items()),
    )


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("-o", "--out", required=True, type=PATH, metavar="DIR", help="The folder for the maps.")
@arrangement_options
@force_option
@json_option
def depth(source: Path, arrangement: Any, out: Path, force: bool, as_json: bool) -> None:
    """Disparity and confidence of any light field; for a calibrated pair, also mm and a point cloud."""
    from lfrig.decode.depth import estimate_depth
    from lfrig.decode.depth.maps import FILES, in_words, summary_of, write_depth
    from lfrig.decode.layouts import files_of, read_light_field
    from lfrig.decode.outputs import Output

    with Output(out, "depth", files_of(source), force).folder(lambda path: path.name in FILES) as folder:
        lf, _ = read_light_field(source, arrangement=arrangement)
        with progress_bars() as progress, about(source):
            found = estimate_depth(lf, progress)
            files = [out / path.name for path in write_depth(folder, lf, found)]
    summary = summary_of(lf, found)
    say(in_words(summary))
    report(as_json, {"files": files, **summary}, *files)
