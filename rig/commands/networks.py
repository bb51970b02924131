"""sr, train and evaluate. None needs a workspace."""

import shlex
import sys
from contextlib import nullcontext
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
    tuned_weights,
)
from lfrig.sr.naming import tuned_file
from lfrig.sr.training.settings import ABLATIONS, LOSSES, RECIPES, Settings


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--hr", type=PATH, metavar="IMAGE", help="Any second picture of the scene [default: the pair's own].")
@click.option(
    "--model",
    metavar="M",
    help=f"{MODEL_HELP} [default: mpvr with no HR image, hlfssr for 3x3 at x2 on CUDA, else warp].",
)
@click.option("--scale", type=POSITIVE, help="[default: the nearest to that of --hr, or 2]")
@click.option(
    "--views",
    type=POSITIVE,
    metavar="N",
    help="NxN views [default: the model's own; else 3 of a pair, and all of a folder].",
)
@click.option(
    "--stride", type=POSITIVE, metavar="K", help="View steps between them [default: spans a pair's pupil; else 1]."
)
@click.option("--split", type=SPLITS, help="Of a dataset [default: all].")
@restore_option
@click.option("--depth", type=PATH, metavar="DIR", help="Also write the depth map of a restored pair.")
@device_option
@click.option("-o", "--out", required=True, type=PATH, help="An .h5 file, or a folder for PNG views.")
@arrangement_options
@force_option
@json_option
def sr(as_json: bool, **options: Any) -> None:
    """Super-resolve a pair file, a light-field file, a folder of views or a whole dataset."""
    from lfrig.sr.from_file import super_resolve_file

    with progress_bars() as progress:
        result = super_resolve_file(**options, progress=progress, tuned=tuned_weights())
    pairs = f"{counted(len(result['pairs']), 'pair')}, each " if "pairs" in result else ""
    views = "{shape[0]}x{shape[1]} views of {shape[3]}x{shape[2]}".format(**result)
    model = "{model} x{scale} ({weights}) on {device}".format(**result)
    restored = f"; HR image restored in {1 - result['fallen_back']:.0%} of the picture" if result["restored"] else ""
    for warning in result["warnings"]:
        say(f"warning: {warning}")
    report(as_json, result, f"{result['out']}: {pairs}{views}, by {model}{restored}")


@click.command()
@click.argument("data", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--model", metavar="M", default="hlfssr", show_default=True, help="hlfssr, warp, mpvr, restorer or FILE.py:Class."
)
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
@click.option(
    "--start", metavar="FROM", help="bundled, scratch or weights of any scale [default: bundled, where they fit]."
)
@click.option("--recipe", type=click.Choice(RECIPES), help="[default: supervised with truth; else stable or half-size]")
@click.option("--loss", type=click.Choice(LOSSES), help="Against true views [default: l1-epi for mpvr, else log-mse].")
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
@restore_option
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--reuse", type=POSITIVE, help="How often each sample is drawn; raise it if a GPU waits for batches.")
@click.option("--workers", type=click.IntRange(0), help="Processes that make batches.")
@click.option("--cuda-graphs", is_flag=True, help="Replay steps as CUDA graphs. It has never run on a real GPU.")
@device_option
@arrangement_options
@force_option
@json_option
def train(
    data: tuple[Path, ...], out: Path | None, rendered: bool, arrangement: Any, as_json: bool, **options: Any
) -> None:
    """Train a network on DATA: a built dataset (default: the workspace's) or folders of scenes.

    Run the same command again to resume.
    """
    from lfrig.sr.training.trainer import train

    if rendered and data:
        raise click.UsageError("Give DATA or --rendered, not both.")
    if not (out and (data or rendered)):
        workspace = open_workspace()
        out = out or tuned_file(workspace.weights_folder, options["model"])
        data = data or (() if rendered else (workspace.dataset_folder,))
    with progress_bars() as progress:
        card = train(Settings(out, data, **vars(arrangement), **options), progress, shlex.join(["rig", *sys.argv[1:]]))
    if card["empty_validation_split"]:
        say(
            "warning: the validation split is empty, so a strip of each training pair stood in. "
            "Put a scene there with `rig edit NAME --split validation`."
        )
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


def _named_folders(ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, Path]:
    parts = [text.partition("=") for text in texts]
    folders = {name: Path(folder).expanduser() for name, _, folder in parts if name and folder}
    if len(folders) < len(texts):
        raise click.BadParameter("write NAME=DIR, with another name for each")
    return folders


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--model", "names", metavar="M", multiple=True, help=f"{MODEL_HELP}; may repeat.")
@click.option(
    "--results", metavar="NAME=DIR", multiple=True, callback=_named_folders, help="Another method's views; may repeat."
)
@click.option("--inputs", type=PATH, metavar="DIR", help="Write the reduced views that another method must start from.")
@click.option("--split", type=SPLITS, help="Of a built dataset [default: test].")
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
@click.option(
    "--ssim-range",
    type=click.Choice([1, 2]),
    default=1,
    show_default=True,
    help="2 is the scale of many published tables.",
)
@click.option("--lpips", type=click.Choice(["alex", "vgg", "none"]), help="[default: alex, with the lpips extra]")
@restore_option
@device_option
@click.option("-o", "--out", type=PATH, metavar="DIR", help="Write scores.csv, table.tex and report.html.")
@click.option(
    "--figures", type=click.IntRange(0), metavar="N", default=3, show_default=True, help="Scenes of each DATA to draw."
)
@arrangement_options
@force_option
@json_option
def evaluate(
    data: tuple[Path, ...],
    names: tuple[str, ...],
    results: dict[str, Path],
    inputs: Path | None,
    device: str | None,
    out: Path | None,
    figures: int,
    restore: bool,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Score and compare methods on folders of scenes, or without labels on a built dataset."""
    if not (names or results or inputs):
        raise click.UsageError("Give --model, --results or --inputs.")
    from lfrig.rig.evidence import evidence_folder, write_evidence
    from lfrig.rig.evidence.tables import terminal_lines
    from lfrig.sr.evaluation import compare, write_inputs
    from lfrig.sr.evaluation.protocol import PAPERS_VIEWS, Protocol
    from lfrig.sr.models import load_model

    views = options["views"] or PAPERS_VIEWS.get(options["protocol"])
    models = [load_model(name, options["scale"], device, views, tuned_weights(), restore) for name in names]
    with progress_bars() as progress:
        if inputs:
            protocol = Protocol.of(models, options["protocol"], options["views"], options["scale"])
            write_inputs(
                data,
                inputs,
                protocol,
                options["stride"],
                options["split"],
                progress,
                force,
                restore,
                options["arrangement"],
            )
        if not (models or results):
            return report(as_json, {"inputs": inputs}, inputs)
        with evidence_folder(out, force) if out else nullcontext() as folder:
            comparison = compare(
                data, models, results, **options, restore=restore, exhibits=figures if out else 0, progress=progress
            )
            if folder:
                write_evidence(comparison, folder, progress)

    for warning in comparison.warnings:
        say(f"warning: {warning}")
    summaries = {name: comparison.summary(name) for name in comparison.methods}
    found = next(iter(summaries.values())) if len(summaries) == 1 else {"method": comparison.how()}
    page = out / "report.html" if out else None
    report(as_json, found | {"methods": summaries, "report": page}, *terminal_lines(comparison), page)
