"""The `rig` command."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from lfrig.decode.errors import Note, RigError, explained
from lfrig.decode.support.process import tune_process

# In the order of a day's work: each command, and the module of lfrig.rig.commands that holds it.
COMMANDS = {
    "demo": "setup",
    "init": "setup",
    "status": "setup",
    "doctor": "cameras",
    "cameras": "cameras",
    "align": "cameras",
    "meter": "cameras",
    "capture": "shots",
    "import": "shots",
    "edit": "shots",
    "reject": "shots",
    "targets": "calibration",
    "calibrate": "calibration",
    "check": "calibration",
    "bind": "calibration",
    "build-dataset": "dataset",
    "verify": "dataset",
    "export": "dataset",
    "preview": "dataset",
    "console": "dataset",
    "lattice": "light_fields",
    "decode": "light_fields",
    "refocus": "light_fields",
    "depth": "light_fields",
    "sr": "networks",
    "train": "networks",
    "evaluate": "networks",
}


@contextmanager
def _notes_on_stderr() -> Iterator[None]:
    """Each once, as a plain line."""
    usual, told = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if category is not Note:
            usual(message, category, *where)
        elif str(message) not in told:
            told.add(str(message))
            click.echo(f"note: {message}", err=True)

    with warnings.catch_warnings(action="always", category=Note):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(import_module(f"lfrig.rig.commands.{COMMANDS[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _notes_on_stderr():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (RigError, OSError) as error:
            raise click.ClickException(explained(error)) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The workspace [default: found from the current folder].",
)
@click.version_option(package_name="lfrig")
@click.pass_context
def main(ctx: click.Context, folder: Path | None) -> None:
    """Capture, calibrate, decode and super-resolve with a hybrid light-field rig."""
    tune_process()
    ctx.obj = folder


if __name__ == "__main__":
    main()
