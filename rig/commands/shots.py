"""capture, import and reject."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lfrig.decode.errors import RigError
from lfrig.rig.commands.common import KINDS, POSITIVE, json_option, open_workspace, progress_bars, report, say

if TYPE_CHECKING:
    from lfrig.rig.capture import Captured, Session
    from lfrig.rig.workspace import Workspace
    from lfrig.rig.workspace.records import Review, Shot

KEYS = "space: shoot   n: name the next   r: retake the last   x: reject the last   q: quit"


def _told(workspace: Workspace, shot: Shot, review: Review) -> dict[str, Any]:
    """Say how a shot came out, and return that for --json."""
    scenes = sum(other.kind == "scene" and other.usable for other in workspace.shots())
    count = f"  ({scenes} of {workspace.config.rig.target_pairs})" if shot.kind == "scene" and shot.usable else ""
    say(f"{shot.name}{count}" if shot.usable else f"{shot.name}: kept, but not usable: {shot.fault}")
    for warning in review.remarks:
        say(f"  warning: {warning}")
    if review.moved:
        say("  The calibration no longer holds. `rig status` says what to shoot.")
    if review.hint:
        say(f"  {review.hint}")
    folder = workspace.shot_folder(shot.name)
    return (
        shot.model_dump(mode="json")
        | review.model_dump(exclude={"measured"})
        | {"folder": folder, "usable": shot.usable}
    )


def _series(session: Session, kind: Any, name: str | None, count: int, interval: float) -> Iterator[Captured]:
    began = time.monotonic()
    for n in range(count):
        time.sleep(max(began + n * interval - time.monotonic(), 0))
        yield session.shoot(kind, stem=name) if count > 1 else session.shoot(kind, name)


def _by_key(session: Session, kind: Any, name: str | None) -> Iterator[Captured]:
    from lfrig.rig.status import needs_closing_shots
    from lfrig.rig.workspace.timeline import Timeline

    workspace = session.workspace
    last = None
    session.bodies.connect()
    say(KEYS)
    while (key := click.getchar().lower()) not in ("q", "", "\x1b"):
        try:
            if key in " \r\n":
                last = session.shoot(kind, name)
                name = None
                yield last
            elif key == "n":
                name = click.prompt("Name of the next shot", err=True)
            elif key == "r" and last:
                last = session.retake(last.shot)
                yield last
            elif key == "x" and last:
                workspace.save(last.shot.changed(rejected=True))
                say(f"{last.shot.name}: rejected; its files are kept")
            else:
                say(KEYS)
        except RigError as error:
            say(f"Error: {error}")
    if needs_closing_shots(Timeline(workspace)):
        say("If that ends the day, take a closing white and board shot: they show whether anything moved.")


@click.command()
@click.option("--as", "kind", type=KINDS, default="scene", show_default=True)
@click.option("--name", help="[default: KIND-001 and so on]")
@click.option("--tag", "tags", multiple=True, help="A label for the manifest; may repeat.")
@click.option("--retake", metavar="NAME", help="Another take of that scene. Both are kept, in the same split.")
@click.option("--count", type=POSITIVE, help="Take this many shots.")
@click.option(
    "--interval", type=click.FloatRange(0), default=0, metavar="SECONDS", help="From one shot's start to the next."
)
@click.option("-i", "--interactive", is_flag=True, help="A key for each shot, with both bodies kept open.")
@click.option("--listen", is_flag=True, help="Store the shots that a wired release fires, until --count or Ctrl-C.")
@json_option
def capture(
    kind: Any,
    name: str | None,
    tags: tuple[str, ...],
    retake: str | None,
    count: int | None,
    interval: float,
    interactive: bool,
    listen: bool,
    as_json: bool,
) -> None:
    """Take one synchronized shot, or many."""
    from lfrig.rig.capture import Session

    if interactive + listen + bool(retake) > 1:
        raise click.UsageError("Choose one of --interactive, --listen and --retake.")
    workspace = open_workspace()
    shots = []
    with Session(workspace) as session:
        if listen:
            say("Waiting for the wired release. Ctrl-C stops.")
            taken = session.listen(kind, name)
        elif interactive:
            taken = _by_key(session, kind, name)
        elif retake:
            taken = (session.retake(workspace.shot(retake), keep=True) for _ in range(count or 1))
        else:
            taken = _series(session, kind, name, count or 1, interval)
        try:
            for done in islice(taken, count):
                shot = workspace.save(done.shot.changed(tags=list(tags))) if tags else done.shot
                shots.append(_told(workspace, shot, done.review))
        except KeyboardInterrupt:
            if not (listen or interactive):
                raise
    report(
        as_json, {"shots": shots}, *(shot["folder"] for shot in shots), failed=not all(shot["usable"] for shot in shots)
    )


@click.command("import")
@click.option("--as", "kind", type=KINDS, help="[default: each shot's kind is recognised]")
@click.option("--lf", required=True, type=click.Path(path_type=Path), help="The lf arm's file, or a folder of them.")
@click.option("--hr", required=True, type=click.Path(path_type=Path), help="The same for the hr arm.")
@click.option("--name", help="The shot's name, or the stem of the names for folders.")
@json_option
def import_(kind: Any, lf: Path, hr: Path, name: str | None, as_json: bool) -> None:
    """Add shots from files. Two card dumps are paired by time and content."""
    from lfrig.rig.importing import import_shots

    workspace = open_workspace()
    with progress_bars() as progress:
        result = import_shots(workspace, kind, lf, hr, name, progress)
    shots = [_told(workspace, shot, review) for shot, review in result.added]
    for path in result.unpaired:
        say(f"warning: {path} has no partner, so it was not imported")
    for name in result.restored:
        say(f"{name}: its raws were damaged or missing, and have been restored")
    for failure in result.failed:
        say(f"Error: {failure}")
    report(
        as_json,
        {
            "shots": shots,
            "already_there": result.already_there,
            "restored": result.restored,
            "unpaired": result.unpaired,
            "failed": result.failed,
        },
        f"Imported {len(shots)}" + (f"; {len(result.already_there)} already there" if result.already_there else ""),
        failed=bool(result.failed),
    )


@click.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--undo", is_flag=True, help="Take them back.")
@json_option
def reject(names: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """Keep shots out of calibrations and datasets. Nothing is deleted."""
    from lfrig.rig.workspace.edit import reject_shots

    shots = [shot.name for shot in reject_shots(open_workspace(), names, not undo)]
    report(
        as_json, {"restored" if undo else "rejected": shots}, f"{'Restored' if undo else 'Rejected'} {', '.join(shots)}"
    )


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--name", metavar="NEW", help="Rename it. It keeps its split.")
@click.option("--as", "kind", type=KINDS, help="Use it as this kind, whatever it looks like.")
@click.option("--tag", multiple=True, help="Add a tag; may repeat.")
@click.option("--untag", multiple=True, help="Remove one; may repeat.")
@click.option("--note", metavar="TEXT")
@click.option("--group", metavar="G", help="Scenes of one group share a split.")
@click.option("--split", type=click.Choice(["train", "validation", "test"]), help="For its whole group.")
@json_option
def edit(names: tuple[str, ...], as_json: bool, **changes: Any) -> None:
    """Correct shots' names, kinds, tags, notes, groups and splits."""
    from lfrig.rig.workspace.edit import Edit, edit_shots, splits_of

    if Edit(**changes) == Edit():
        raise click.UsageError("Say what to change.")
    workspace = open_workspace()
    with workspace.writing():
        edited = edit_shots(workspace, names, Edit(**changes))
        if changes["kind"]:
            from lfrig.rig.calibrate.judging import judge_pending

            with progress_bars() as progress:
                judge_pending(workspace, progress)
    shots = [workspace.shot(shot.name) for shot in edited]
    splits = splits_of(workspace.shots())
    report(
        as_json,
        {"shots": [shot.model_dump(mode="json") | {"split": splits[shot.name]} for shot in shots]},
        *(
            f"{shot.name}: {shot.kind}, {shot.problem or (splits[shot.name] if shot.kind == 'scene' else 'usable')}"
            for shot in shots
        ),
    )
