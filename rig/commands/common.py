"""What the commands share: the workspace, JSON output, messages and progress."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lfrig.decode.limits import ORDER_STEPS
from lfrig.decode.support.progress import Progress

if TYPE_CHECKING:
    from lfrig.rig.workspace import Workspace

PATH = click.Path(path_type=Path)
POSITIVE = click.IntRange(1)

MODEL_HELP = "hlfssr, warp, mpvr, label-free, bicubic, a weights file, or FILE.py:Class[=WEIGHTS]"
SPLITS = click.Choice(["test", "validation", "train", "all"])

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
KINDS = click.Choice(["scene", "white", "dark", "board", "chart"])
force_option = click.option("--force", is_flag=True, help="Replace an output that this command did not write.")
restore_option = click.option(
    "--no-restore", "restore", flag_value=False, default=True, help="Use a pair's HR image as it was shot."
)
device_option = click.option("--device", metavar="D", help="cpu, cuda or cuda:N [default: CUDA when present].")


def _grid(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*([1-9]\d*)\s*[xX\u00d7]\s*([1-9]\d*)\s*", text)):
        raise click.BadParameter("write the rows and the columns, as in 3x5")
    return int(match[1]), int(match[2])


def _order(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    if text is None:
        return None
    steps = () if text.strip() == "as-is" else tuple(step.strip() for step in text.split(","))
    if not set(steps) <= set(ORDER_STEPS):
        raise click.BadParameter(f"write as-is, or any of {','.join(ORDER_STEPS)}")
    return steps


def arrangement_options(command: Callable[..., None]) -> Callable[..., None]:
    """--grid and --order, which reach the command as one `arrangement`."""

    @click.option("--grid", metavar="RxC", callback=_grid, help="The views' rows and columns [default: measured].")
    @click.option(
        "--order",
        metavar="STEPS",
        callback=_order,
        help=f"as-is, or any of {','.join(ORDER_STEPS)} [default: measured].",
    )
    @wraps(command)
    def with_arrangement(grid: tuple[int, int] | None, order: tuple[str, ...] | None, **options: Any) -> None:
        from lfrig.decode.layouts.arrangement import Arrangement

        command(arrangement=Arrangement(grid, order), **options)

    return with_arrangement


def named_folder() -> Path | None:
    """The folder given with -C."""
    folder: Path | None = click.get_current_context().obj
    return folder


def open_workspace() -> Workspace:
    from lfrig.rig.workspace import Workspace

    return Workspace(folder) if (folder := named_folder()) else Workspace.find()


def tuned_weights() -> Path | None:
    """The workspace's folder of weights, if a command is run in one. Training machines may lack pydantic."""
    from lfrig.decode.outputs import WEIGHTS_FOLDER, workspace_holding

    root = named_folder() or workspace_holding(Path.cwd())
    return root / WEIGHTS_FOLDER if root else None


def say(message: object) -> None:
    """Messages go to stderr, results to stdout."""
    print(message, file=sys.stderr)


def report(as_json: bool, data: dict[str, Any], *lines: object, failed: bool = False) -> None:
    click.echo(json.dumps(data, default=str) if as_json else "\n".join(str(line) for line in lines if line is not None))
    if failed:
        raise SystemExit(1)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal. Elsewhere, a line at each tenth, so that logs show progress too."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn
    from rich.progress import Progress as Bars

    console = Console(stderr=True)
    tasks: dict[str, Any] = {}
    columns = [*Bars.get_default_columns(), MofNCompleteColumn()]
    with Bars(*columns, console=console, disable=not console.is_terminal, redirect_stdout=False) as bars:

        def update(label: str, done: int, total: int) -> None:
            task = label.partition(" (")[0]
            if console.is_terminal:
                if task not in tasks:
                    tasks[task] = bars.add_task(task)
                bars.update(tasks[task], description=escape(label), completed=done, total=total)
            elif tasks.get(task) != (tenth := 10 * done // total) and total > 1:
                tasks[task] = tenth
                say(f"{label}: {done} of {total}")

        yield update
