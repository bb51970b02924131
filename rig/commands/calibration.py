"""targets, calibrate, check and bind."""

from pathlib import Path

import click

from lfrig.decode.errors import counted
from lfrig.rig.commands.common import PATH, json_option, open_workspace, progress_bars, report, say


@click.command()
@click.option("-o", "--out", type=PATH, help="A .pdf, .svg or .png file [default: board.pdf in the workspace].")
@json_option
def targets(out: Path | None, as_json: bool) -> None:
    """Write a printable checkerboard at true scale."""
    from lfrig.decode.outputs import require_unprotected
    from lfrig.rig.calibrate.printable_board import write_board

    workspace = open_workspace()
    out = out or workspace.root / "board.pdf"
    require_unprotected(out)
    write_board(out, workspace.config.board)
    report(as_json, {"board": out}, f"{out}: print it at 100%, and glue it to something flat")


@click.command()
@click.argument("ids", metavar="[OLD [NEW]]", nargs=-1)
@click.option("--compare", is_flag=True, help="Set two calibrations side by side [default: the last two].")
@json_option
def calibrate(ids: tuple[str, ...], compare: bool, as_json: bool) -> None:
    """Calibrate as far as the shots allow, and write a report."""
    if len(ids) > 2 or (ids and not compare):
        raise click.UsageError("Name at most two calibrations, and only with --compare.")
    workspace = open_workspace()
    if compare:
        from lfrig.rig.calibrate.comparison import compare_calibrations

        result = compare_calibrations(workspace, *ids)
        lines = [f"{row['figure']:44}{row['old']:>22}{row['new']:>22}" for row in result["rows"]]
        moves = [f"{name}: {value:.3f}" for name, value in result["moved"].items()]
        report(
            as_json, result, f"{'':44}{result['old']:>22}{result['new']:>22}", *lines, *moves, f"Page: {result['page']}"
        )
        return

    from lfrig.rig.calibrate import calibrate
    from lfrig.rig.status import status

    with progress_bars() as progress:
        record = calibrate(workspace, progress)
    for warning in [
        *(f"shot {name} was left out: {reason}" for name, reason in record.rejected.items()),
        *record.warnings,
    ]:
        say(f"warning: {warning}")
    page = workspace.calibration_folder(record.id) / "report.html"
    step = status(workspace).next
    report(
        as_json,
        record.model_dump(mode="json") | {"overall": record.overall.grade, "report": page, "next": step},
        f"Calibration {record.id}. {record.overall.sentence}",
        *(
            f"  {'ok  ' if v.passed else 'POOR'}  {v.name:30}{v.value:8.3f} {v.unit:8} limit {v.limit:g}"
            + ("" if v.passed else f". {v.remedy}")
            for v in record.verdicts
        ),
        f"Report: {page}",
        f"Next: {step}",
    )


@click.command()
@json_option
def check(as_json: bool) -> None:
    """Plot every scene's drift, and say what changed beyond correction, and from which shot on."""
    from lfrig.rig.calibrate.check import check_scenes
    from lfrig.rig.calibrate.drift_plot import write_drift_page
    from lfrig.rig.status import bumps, needs_closing_shots
    from lfrig.rig.workspace.timeline import Timeline

    workspace = open_workspace()
    with progress_bars() as progress:
        result = check_scenes(workspace, progress)
    if needs_closing_shots(Timeline(workspace)):
        say("Only a board shows a turned focus ring: end the day with a white and a board shot.")
    drifts = {name: review.registration for name, review in result.reviews.items()}
    page = write_drift_page(workspace.root, drifts)
    shots = {
        name: review.model_dump(include={"calibration", "drift", "moved", "registration"})
        | {"corrected": review.registration.corrected}
        for name, review in result.reviews.items()
    }
    corrected = {name: drift.corrected for name, drift in drifts.items() if drift.corrected and not drift.moved}
    faults = [*bumps(drifts), *(f"{name} could not be checked: {why}" for name, why in result.unchecked.items())]
    report(
        as_json,
        {"shots": shots, "bumps": bumps(drifts), "unchecked": result.unchecked, "page": page},
        *(f"{name}: {'; '.join(parts.values())} (corrected)" for name, parts in corrected.items()),
        *(f"{name}: {note}" for name, drift in drifts.items() for note in drift.notes),
        *(faults or [f"{counted(len(drifts), 'scene')} checked: all fit their calibration."]),
        f"Plot: {page}",
        failed=bool(faults),
    )


@click.command()
@click.argument("names", nargs=-1)
@click.option("--calibration", metavar="ID", help="[default: the latest]")
@json_option
def bind(names: tuple[str, ...], calibration: str | None, as_json: bool) -> None:
    """Overrule which calibration applies to scenes (default: all that fit none as things stand)."""
    from lfrig.rig.calibrate.check import bind

    with progress_bars() as progress:
        against = bind(open_workspace(), list(names), calibration, progress)
    bound = [name for name, reasons in against.items() if not reasons]
    refused = {name: "; ".join(reasons.values()) for name, reasons in against.items() if reasons}
    lines = [f"{name} does not fit it: {reason}" for name, reason in refused.items()]
    report(
        as_json,
        {"bound": bound, "refused": refused},
        f"Bound {counted(len(bound), 'scene')}",
        *lines,
        failed=bool(refused),
    )
