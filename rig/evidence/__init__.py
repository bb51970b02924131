"""`rig evaluate -o`: a comparison as a paper needs it."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lfrig.decode.outputs import Output
from lfrig.decode.support.files import write_bytes, write_text
from lfrig.decode.support.progress import Progress, quiet, track
from lfrig.rig.evidence.tables import Table, scores_csv
from lfrig.sr.evaluation.comparison import Comparison

FILES = ("scores.csv", "table.tex", "report.html", "figures")
FIGURE_DPI = 150


@contextmanager
def evidence_folder(out: Path | str, force: bool = False) -> Iterator[Path]:
    """Yield a folder for `write_evidence`, which then takes the place of `out`. A refusal comes before any work."""
    with Output(Path(out), "evaluate", force=force).folder(lambda path: path.name in FILES) as folder:
        yield folder


def write_evidence(comparison: Comparison, folder: Path | str, progress: Progress = quiet) -> None:
    """scores.csv, table.tex and report.html, with the report's figures as PNG and PDF under figures/."""
    # These are slow to load, and scoring alone does without them.
    from lfrig.rig.evidence.figures import DRAWINGS
    from lfrig.rig.pages.html import data_url, render

    folder = Path(folder)
    table = Table.of(comparison)
    write_text(folder / "scores.csv", scores_csv(comparison))
    write_text(folder / "table.tex", table.latex())

    sections = []
    for number, (dataset, scene) in enumerate(track(list(comparison.exhibits), "Drawing", progress), 1):
        stem = "-".join([str(number), *re.findall(r"\w+", scene)])
        shown = []
        for kind, (draw, caption) in DRAWINGS.items():
            figure = draw(comparison, dataset, scene)
            files = {}
            for ending in ("png", "pdf"):
                files[ending] = io.BytesIO()
                figure.savefig(files[ending], format=ending, dpi=FIGURE_DPI, bbox_inches="tight")
                write_bytes(folder / "figures" / f"{stem}-{kind}.{ending}", files[ending].getvalue())
            picture = data_url(files["png"].getvalue(), "png")
            shown.append({"file": f"figures/{stem}-{kind}", "picture": picture, "caption": caption})
        sections.append({"title": f"{dataset}: {scene}", "figures": shown})

    scenes = sum(len(dataset.scenes) for dataset in comparison.datasets)
    page = render("scores.html", table=table, comparison=comparison, sections=sections, scenes=scenes)
    write_text(folder / "report.html", page)
