"""A comparison's scores as CSV, and as one table for LaTeX, the report and the terminal."""

import csv
import io
from dataclasses import dataclass
from typing import NamedTuple

from lfrig.sr.evaluation.comparison import SCORES, Comparison

UNKNOWN = "-"
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


class Column(NamedTuple):
    score: str
    title: str
    decimals: int
    higher_is_better: bool = True


class Cell(NamedTuple):
    text: str
    best: bool = False


def columns_of(comparison: Comparison) -> list[Column]:
    columns = [Column("psnr_db", "PSNR dB", 2), Column("ssim", "SSIM", 4), Column("epi_ssim", "EPI SSIM", 4)]
    if comparison.lpips:
        columns.append(Column("lpips", f"LPIPS ({comparison.lpips})", 4, higher_is_better=False))
    return columns


def scores_csv(comparison: Comparison) -> str:
    """A row for each method and scene."""
    about = ["scale", "parameters", "seconds", "device", "weights", "weights_sha256"]
    shared = {"lpips_network": comparison.lpips, "scoring": comparison.how()}
    text = io.StringIO()
    writer = csv.DictWriter(text, ["method", "dataset", "scene", *SCORES, *about, *shared], lineterminator="\n")
    writer.writeheader()
    for method, dataset, scene in comparison.scores:
        row = {"method": method, "dataset": dataset, "scene": scene} | comparison.of_scene(method, dataset, scene)
        writer.writerow(row | {key: comparison.methods[method][key] for key in about} | shared)
    return text.getvalue()


@dataclass(frozen=True)
class Table:
    """A row for each method: its name, parameters and time, then each dataset's mean scores."""

    datasets: list[str]
    columns: list[Column]
    rows: list[list[Cell]]
    caption: str

    @classmethod
    def of(cls, comparison: Comparison) -> Table:
        columns = columns_of(comparison)
        methods = comparison.methods
        rows = [
            [Cell(name), Cell(_count(about["parameters"])), Cell(_seconds(about["seconds"]))]
            for name, about in methods.items()
        ]
        for dataset in comparison.datasets:
            means = [comparison.mean(name, [dataset]) for name in methods]
            for column in columns:
                printed = [f"{mean[column.score]:.{column.decimals}f}" for mean in means]
                best = (max if column.higher_is_better else min)(printed, key=float)  # ties as printed share it
                for row, text in zip(rows, printed, strict=True):
                    row.append(Cell(text, best=len(rows) > 1 and text == best))

        caption = f"{comparison.how()}."
        for name, about in methods.items():
            if (given := about["views_given"] or 0) > comparison.protocol.views:
                caption += f" {name} is given {given}x{given} views."
        if devices := sorted({about["device"] for about in methods.values() if about["device"]}):
            caption += f" Time is for one scene, on {' and '.join(devices)}."
        return cls([dataset.name for dataset in comparison.datasets], columns, rows, caption)

    @property
    def headings(self) -> list[str]:
        return ["Method", "Params", "Time, s", *[column.title for column in self.columns] * len(self.datasets)]

    def latex(self) -> str:
        """It needs no package, so any paper can \\input it."""
        width = len(self.columns)
        groups = [rf"\multicolumn{{{width}}}{{|c}}{{{_escaped(name)}}}" for name in self.datasets]
        body = [[rf"\textbf{{{cell.text}}}" if cell.best else _escaped(cell.text) for cell in row] for row in self.rows]
        lines = [
            r"\begin{table*}",
            r"\centering\footnotesize",
            rf"\caption{{{_escaped(self.caption)}}}",
            rf"\begin{{tabular}}{{lrr{('|' + 'c' * width) * len(self.datasets)}}}",
            r"\hline",
            _latex_row(["", "", "", *groups]),
            _latex_row(self.headings),
            r"\hline",
            *map(_latex_row, body),
            r"\hline",
            r"\end{tabular}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def terminal_lines(comparison: Comparison) -> list[str]:
    """Each method's scenes and their mean."""
    columns = columns_of(comparison)
    lines = []
    for method, about in comparison.methods.items():
        summary = comparison.summary(method)
        rows = [*summary["scenes"].items()]
        if len(comparison.datasets) > 1:
            rows += [(f"mean of {name}", means) for name, means in summary["datasets"].items()]
        rows.append(("mean", summary["mean"]))
        width = max(len(name) for name, _ in rows)
        lines.append(summary["method"])
        if about["weights_sha256"]:
            lines.append(f"Weights: {about['weights']}, {about['weights_sha256'][:8]}")
        lines.append(" " * width + "".join(f"  {column.title:>7}" for column in columns))
        for name, means in rows:
            cells = [f"  {means[c.score]:{max(len(c.title), 7)}.{c.decimals}f}" for c in columns]
            lines.append(f"{name:{width}}" + "".join(cells))
        lines.append("")
    return lines[:-1]


def _count(parameters: int | None) -> str:
    if parameters is None:
        return UNKNOWN
    return f"{parameters / 1e6:.2f}M" if parameters >= 1e5 else f"{parameters:,}"


def _seconds(seconds: float | None) -> str:
    return UNKNOWN if seconds is None else f"{seconds:.{1 if seconds >= 10 else 3}f}"


def _escaped(text: str) -> str:
    return text.translate(LATEX_ESCAPES)


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
