"""demo, init and status."""

from dataclasses import asdict
from pathlib import Path

import click

from lfrig.rig.commands.common import PATH, json_option, named_folder, open_workspace, progress_bars, report


@click.command()
@click.argument("folder", metavar="[DIR]", type=PATH, required=False)
@click.option("--full", is_flag=True, help="Simulate the 90D's whole sensor, not a quarter of its pixels.")
@click.option("--model", metavar="M", help="As for `rig preview`.")
@json_option
def demo(folder: Path | None, full: bool, model: str | None, as_json: bool) -> None:
    """Capture, calibrate, build and preview on the simulated rig, in DIR (default: demo)."""
    from lfrig.rig.demo import run_demo

    with progress_bars() as progress:
        done = run_demo(folder or named_folder() or "demo", full, model, progress)
    lines = [
        f"Calibration report: {done.report}",
        f"Dataset:            {done.dataset}",
        f"Preview:            {done.preview}",
    ]
    report(as_json, asdict(done), *lines)


@click.command()
@click.argument("folder", metavar="[DIR]", type=PATH, required=False)
@click.option("--simulated", is_flag=True, help="Use the simulated rig in place of real cameras.")
@json_option
def init(folder: Path | None, simulated: bool, as_json: bool) -> None:
    """Make a workspace with a commented rig.toml."""
    from lfrig.rig.status import status
    from lfrig.rig.workspace import Workspace

    state = status(Workspace.create(folder or named_folder() or Path(), simulated))
    report(
        as_json,
        {"workspace": state.workspace, "next": state.next},
        f"Made a workspace in {state.workspace}",
        f"Next: {state.next}",
    )


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show what is there, and what to do next."""
    from lfrig.rig.status import status

    state = status(open_workspace())
    lacks = f", lacks {' and '.join(state.missing)}" if state.missing else ""
    report(
        as_json,
        asdict(state),
        f"Workspace    {state.workspace} ({state.cameras} cameras)",
        f"Shots        {', '.join(f'{count} {kind}' for kind, count in state.counts.items()) or 'none'}",
        *(f"             {shot.name}: {shot.problem}" for shot in state.shots if shot.problem),
        *(f"             {name} is ignored: {reason}" for name, reason in state.ignored.items()),
        f"Calibration  {state.calibration + lacks if state.calibration else 'none'}",
        *(f"Moved        {bump}" for bump in state.bumps),
        f"Dataset      {state.dataset_pairs} of {state.target_pairs} pairs"
        + ", out of date" * state.dataset_out_of_date,
        f"Next: {state.next}",
    )
