"""doctor, cameras, align and meter."""

import json
from contextlib import suppress
from dataclasses import asdict
from itertools import repeat
from pathlib import Path
from typing import Any

import click

from lfrig.rig.commands.common import (
    KINDS,
    POSITIVE,
    json_option,
    named_folder,
    open_workspace,
    progress_bars,
    report,
)


@click.command()
@click.option("--cameras", is_flag=True, help="Also fire 20 test shots, and print a record for a bug report.")
@click.option("--gpu", is_flag=True, help="Also run each bundled model on the GPU, against the CPU.")
@json_option
def doctor(cameras: bool, gpu: bool, as_json: bool) -> None:
    """Check that this machine is ready."""
    from lfrig.rig.doctor import examine, gpu_findings

    findings = examine(named_folder() or Path())
    if gpu:
        with progress_bars() as progress:
            findings += gpu_findings(progress)
    tested: dict[str, Any] = {}
    if cameras:
        from lfrig.rig.capture.self_test import self_test

        with progress_bars() as progress:
            tested = self_test(open_workspace(), progress=progress)
    failed = any(finding.state == "fault" for finding in findings) or any("failed" in part for part in tested.values())
    report(
        as_json,
        {"ready": not failed, "findings": list(map(asdict, findings)), "self_test": tested or None},
        *(f"{finding.state:6}{finding.name:10}{finding.detail}" for finding in findings),
        json.dumps(tested, indent=2) if tested else None,
        failed=failed,
    )


@click.command()
@click.option("--lf", metavar="SERIAL", help="Assign the body behind the microlens array.")
@click.option("--hr", metavar="SERIAL", help="Assign the other body.")
@click.option("--propose", is_flag=True, help="Tell the arms apart by a test shot.")
@json_option
def cameras(lf: str | None, hr: str | None, propose: bool, as_json: bool) -> None:
    """List the connected bodies, and assign arms by serial number."""
    from lfrig.rig.capture.arm_assignment import assign_arms, list_bodies, propose_arms

    workspace = open_workspace()
    if propose:
        arms = propose_arms(workspace)
        report(
            as_json,
            {"proposed": arms},
            "{lf} shows micro-images. To accept: rig cameras --lf {lf} --hr {hr}".format(**arms),
        )
        return
    if lf or hr:
        assign_arms(workspace, lf, hr)
    bodies = list_bodies(workspace.config)
    lines = [
        f"{body['arm'] or '--'}  {body['serial']}  {body['model']}  battery {body['battery']}  {body['port']}"
        for body in bodies
    ]
    if not bodies:
        lines = ["No body is connected. Switch both on, then see `rig doctor`."]
    elif not all(body["arm"] for body in bodies):
        lines.append("Assign the arms with --lf SERIAL, or let --propose find out.")
    report(as_json, {"bodies": bodies}, *lines)


@click.command()
@click.option("--as", "kind", type=KINDS, default="scene", show_default=True)
@click.option("--apply", is_flag=True, help="Write the shutters to rig.toml.")
@json_option
def meter(kind: Any, apply: bool, as_json: bool) -> None:
    """Suggest each arm's shutter, from the raw values of test shots."""
    from lfrig.rig.capture.metering import meter

    workspace = open_workspace()
    arms = meter(workspace, kind)
    if apply:
        workspace.configure(**{arm: {"shutter": found["shutter"]} for arm, found in arms.items()})
    lines = [
        "{}: shutter {shutter} s at ISO {iso} ({stops:+.1f} stops)".format(arm, **found) for arm, found in arms.items()
    ]
    report(as_json, arms, *lines, "Written to rig.toml." if apply else "`rig meter --apply` writes these to rig.toml.")


@click.command()
@click.option("--count", type=POSITIVE, help="Stop after this many readings [default: at Ctrl-C].")
@json_option
def align(count: int | None, as_json: bool) -> None:
    """Shoot in a loop, and say which way to turn each mount. Aim at a tilted page of print."""
    from lfrig.rig.align.gauges import Aligner
    from lfrig.rig.capture import Session

    aligner = Aligner()
    count = count or (1 if as_json else None)
    with Session(open_workspace()) as session, suppress(KeyboardInterrupt):
        for _ in range(count) if count else repeat(0):
            aligner.read(session)
            if not as_json:
                click.clear()
                for g in aligner.gauges:
                    value, best = ("-" if x is None else f"{x:.2f}" for x in (g.value, g.best))
                    click.echo(
                        f"{'ok' if g.good else '':3}{g.name:28}{value:>8} {g.unit:8} best {best:>7}   {g.advice}"
                    )
    if as_json:
        report(True, {"gauges": list(map(asdict, aligner.gauges))})
