"""sr, train and evaluate. None needs a workspace."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from lfrig.rig.commands.common import (
    PATH,
    POSITIVE,
    device_option,
    force_option,
    json_option,
    open_workspace,
    progress_bars,
    report,
)
from lfrig.sr.training.settings import ABLATIONS, RECIPES, Settings

model_help = "hlfssr, warp, mpvr, bicubic, or a weights file"


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--hr", type=PATH, metavar="IMAGE", help="The HR image of the centre view [default: the pair's own].")
@click.option("--model", metavar="M", help=f"{model_help} [default: hlfssr at x2, warp above; mpvr with no HR image].")
@click.option("--scale", type=POSITIVE, help="[default: that of --hr, or 2]")
@click.option(
    "--views",
    type=POSITIVE,
    metavar="N",
    help="NxN views [default: the model's own; else 3 of a pair, and all of a folder].",
)
@click.option(
    "--stride", type=POSITIVE, metavar="K", help="View steps between them [default: spans a pair's pupil; else 1]."
)
@device_option
@click.option("-o", "--out", required=True, type=PATH, help="An .h5 file, or a folder for PNG views.")
@force_option
@json_option
def sr(as_json: bool, **options: Any) -> None:
    """Super-resolve a pair file, a light-field file or a folder of views."""
    from lfrig.sr.from_file import super_resolve_file

    with progress_bars() as progress:
        result = super_resolve_file(**options, progress=progress)
    report(
        as_json,
        result,
        "{out}: {shape[0]}x{shape[1]} views of {shape[3]}x{shape[2]}, by {model} x{scale} on {device}".format(**result),
    )


@click.command()
@click.argument("data", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--model", type=click.Choice(list(ABLATIONS)), default="hlfssr", show_default=True)
@click.option("-o", "--out", type=PATH, help="The weights file [default: weights/MODEL.safetensors in the workspace].")
@click.option("--rendered", is_flag=True, help="Train on scenes rendered on the fly.")
@click.option("--textures", type=PATH, help="Photographs to paint rendered scenes with.")
@click.option(
    "--rig-share",
    type=click.FloatRange(0, 1),
    default=0.5,
    show_default=True,
    help="Of rendered scenes, those degraded as the rig does.",
)
@click.option("--start", metavar="FROM", help="bundled, scratch or a weights file [default: bundled, where they fit].")
@click.option("--recipe", type=click.Choice(RECIPES), help="[default: supervised with truth; else stable or half-size]")
@click.option("--scale", type=click.Choice([2, 4, 8]))
@click.option("--views", type=click.Choice([3, 5, 7]))
@click.option("--channels", type=click.IntRange(8, 256))
@click.option("--blocks", type=click.IntRange(1, 16))
@click.option(
    "--without",
    multiple=True,
    type=click.Choice(sorted({p for parts in ABLATIONS.values() for p in parts})),
    help="A paper's ablation; may repeat.",
)
@click.option("--steps", type=POSITIVE)
@click.option(
    "--minutes", type=click.FloatRange(0, min_open=True), help="The time budget [default: 10, unless --steps]."
)
@click.option("--batch", type=POSITIVE, default=8, show_default=True)
@click.option("--patch", type=click.IntRange(8), default=32, show_default=True, help="In view pixels.")
@click.option("--rate", type=float, help="The peak learning rate [default: 1e-3 from scratch, else 5e-5].")
@click.option("--papers-schedule", is_flag=True, help="The papers' losses and Adam schedule.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--workers", type=click.IntRange(0), help="Processes that make batches.")
@device_option
@force_option
@json_option
def train(data: tuple[Path, ...], out: Path | None, rendered: bool, as_json: bool, **options: Any) -> None:
    """Train a network on DATA: a built dataset (default: the workspace's) or folders of scenes.

    Run the same command again to resume.
    """
    from lfrig.sr.training.trainer import train

    if rendered and data:
        raise click.UsageError("Give DATA or --rendered, not both.")
    if not (out and (data or rendered)):
        root = open_workspace().root
        out, data = (
            out or root / "weights" / f"{options['model']}.safetensors",
            data or (() if rendered else (root / "dataset",)),
        )
    with progress_bars() as progress:
        card = train(Settings(out, data, **options), progress, shlex.join(["rig", *sys.argv[1:]]))
    scores = card["validation"]
    kept = (
        "no step beat the starting weights, so they were kept"
        if card["kept_step"] == 0
        else f"kept step {card['kept_step']} of {card['steps']}"
    )
    report(
        as_json,
        {"weights": out, **card},
        f"{out}: {kept}; {scores['score']} {scores['start']:.2f} -> {scores['kept']:.2f}",
    )


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--model", metavar="M", required=True, help=model_help)
@click.option("--scale", type=POSITIVE)
@click.option(
    "--protocol",
    type=click.Choice(["hlfssr", "mpvr"]),
    help="hlfssr scores the side views of 3x3; mpvr all of 5x5 [default: by model].",
)
@click.option("--views", type=POSITIVE, metavar="N", help="[default: the protocol's]")
@click.option(
    "--stride", type=POSITIVE, metavar="K", help="View steps between them [default: spans a pair's pupil; else 1]."
)
@device_option
@json_option
def evaluate(folder: Path, model: str, scale: int | None, device: str | None, as_json: bool, **options: Any) -> None:
    """Score a model on folders of scenes, or without labels on a built dataset."""
    from lfrig.sr.evaluation import evaluate
    from lfrig.sr.models import load_model

    with progress_bars() as progress:
        result = evaluate(folder, load_model(model, scale, device), **options, progress=progress)
    rows = {**result["scenes"], "mean": result["mean"]}
    width = max(map(len, rows))
    lines = [
        f"{name:{width}}  {s['psnr_db']:7.2f}  {s['ssim']:.4f}    {s['epi_ssim']:.4f}"
        + (f"  {s['lpips']:.4f}" if s["lpips"] is not None else "")
        for name, s in rows.items()
    ]
    report(
        as_json,
        result,
        result["method"],
        f"{'':{width}}  PSNR dB    SSIM  EPI SSIM" + "   LPIPS" * (result["mean"]["lpips"] is not None),
        *lines,
    )
