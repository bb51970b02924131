"""build-dataset, verify, export, preview and console."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from lfrig.decode.errors import counted
from lfrig.rig.commands.common import (
    MODEL_HELP,
    PATH,
    POSITIVE,
    SPLITS,
    arrangement_options,
    device_option,
    force_option,
    json_option,
    open_workspace,
    progress_bars,
    report,
    restore_option,
    say,
)


def _scales(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter("write whole numbers with commas between, such as 2,4") from None


@click.command("build-dataset")
@click.option("--out", type=PATH, metavar="DIR", help="[default: dataset in the workspace]")
@click.option("--views", type=POSITIVE, metavar="N", help="NxN views [at first: 19, or as many as fit the pitch].")
@click.option("--scales", callback=_scales, help="Of the HR images [at first: 2,4].")
@click.option(
    "--include-moved/--no-include-moved",
    default=None,
    help="Also build pairs whose aperture, focus or overlap changed.",
)
@force_option
@json_option
def build_dataset(as_json: bool, **options: Any) -> None:
    """Decode every scene into a pair of views and aligned HR images. A dataset remembers its settings."""
    from lfrig.rig.dataset import build_dataset

    with progress_bars() as progress:
        result = build_dataset(open_workspace(), **options, progress=progress)
    manifest = result.manifest
    out_of_date = {pair.name: pair.out_of_date for pair in manifest.pairs if pair.out_of_date}
    for exclusion in manifest.excluded:
        say(f"left out {exclusion.name}: {exclusion.reason}")
    for name, reason in out_of_date.items():
        say(f"kept the last good pair of {name}, which is out of date: {reason}")
    for split in manifest.empty_splits:
        say(f"warning: the {split} split is empty. Put a scene there with `rig edit NAME --split {split}`.")
    report(
        as_json,
        {
            "dataset": result.folder,
            "pairs": len(manifest.pairs),
            "built": result.built,
            "excluded": [exclusion.model_dump() for exclusion in manifest.excluded],
            "out_of_date": out_of_date,
            "empty_splits": manifest.empty_splits,
        },
        f"{result.folder}: "
        f"{counted(len(manifest.pairs), 'pair')} ({len(result.built)} built now, {len(manifest.excluded)} left out)",
        failed=bool(result.failed),
    )


@click.command()
@click.argument("folder", metavar="[DIR]", type=PATH, required=False)
@json_option
def verify(folder: Path | None, as_json: bool) -> None:
    """Check files against their checksums: a dataset's, or a workspace's raws and dataset."""
    from lfrig.decode.verify import unlisted_files, verify_dataset
    from lfrig.rig.workspace import CONFIG, Workspace
    from lfrig.rig.workspace.verify import Verified, verify_workspace

    with progress_bars() as progress:
        if folder and not (folder / CONFIG).is_file():
            found = Verified(*verify_dataset(folder, progress), without_raws=[], unlisted=unlisted_files(folder))
        else:
            found = verify_workspace(Workspace(folder) if folder else open_workspace(), progress)
    if found.without_raws:
        say(f"warning: the raws of {', '.join(found.without_raws)} are not there, so they were not checked")
    if found.unlisted:
        say(f"warning: the manifest does not list {', '.join(found.unlisted)}, so these were not checked")
    lines = [f"{path} {problem}" for path, problem in found.problems.items()]
    if found.problems:
        lines.append("Import a shot's files again to restore its raws. Delete a changed pair, and build again.")
    else:
        lines.append(
            f"{counted(found.pairs, 'pair')} checked: all intact."
            if found.pairs
            else "Nothing is damaged, but there is no pair."
        )
    report(
        as_json,
        {"pairs": found.pairs, "problems": found.problems},
        *lines,
        failed=bool(found.problems),
    )


@click.command()
@click.argument("name", required=False)
@click.option("--model", metavar="M", help=f"{MODEL_HELP} [default: hlfssr for x2 on CUDA, else warp].")
@click.option("--scale", type=click.IntRange(1, 8), default=2, show_default=True)
@restore_option
@device_option
@click.option("--open", "show", is_flag=True, help="Open the page in a browser.")
@json_option
def preview(
    name: str | None, model: str | None, scale: int, restore: bool, device: str | None, show: bool, as_json: bool
) -> None:
    """Super-resolve a shot (default: the latest scene), and write a page that shows it."""
    from lfrig.rig.preview import preview

    with progress_bars() as progress:
        done = preview(open_workspace(), name, model, scale, device, progress, restore=restore)
    say(f"{done.shot}: {done.model} x{done.scale} ({done.weights}) on {done.device}")
    for warning in done.warnings:
        say(f"warning: {warning}")
    report(as_json, asdict(done), done.page)
    if show:
        click.launch(done.page.as_uri())


@click.command()
@click.argument("source", metavar="[INPUT]", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--to", "layout", required=True, type=click.Choice(["mat", "basiclfsr", "hci", "eslf", "views", "gif"]))
@click.option("--views", type=POSITIVE, metavar="N", help="NxN views [default: 5 for BasicLFSR, 9 for HCI, else all].")
@click.option("--stride", type=POSITIVE, metavar="K", help="View steps between them [default: spans a pair's pupil].")
@click.option("--scale", type=click.Choice([2, 4]), default=2, show_default=True, help="Of basiclfsr's reduction.")
@click.option("--split", type=SPLITS, help="Of a dataset [default: all, with splits.csv].")
@click.option("-o", "--out", required=True, type=PATH, metavar="DIR")
@arrangement_options
@force_option
@json_option
def export(source: Path | None, as_json: bool, **options: Any) -> None:
    """Write a dataset (default: the workspace's) or one light field in another tool's layout."""
    from lfrig.rig.export import export

    with progress_bars() as progress:
        written = export(source or open_workspace().dataset_folder, **options, progress=progress)
    if options["layout"] == "eslf" and written:
        from lfrig.decode.layouts.eslf import toolbox_call

        say(f"In LFToolbox, give the size, or it assumes 14x14 views: {toolbox_call(written[0])}")
    report(as_json, {"written": written}, *written)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8090, show_default=True, metavar="N")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Any address but loopback needs the token that is then printed.",
)
@click.option("--new-token", is_flag=True, help="Shut out the tablets that have the old one.")
def console(port: int, host: str, new_token: bool) -> None:
    """Serve the operator's page: align, calibrate, capture and review."""
    from lfrig.rig.console.server import serve

    serve(open_workspace(), host, port, lambda url: say(f"The console is at {url}  (Ctrl-C stops it)"), new_token)
