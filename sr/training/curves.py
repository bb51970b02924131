"""A run's log as a table and a picture."""

import csv
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

COLUMNS = ["step", "seconds", "stage", "loss", "label_free_db", "true_db", "rendered_db"]


def write_log(folder: Path, log: list[dict[str, Any]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(log)


def write_curves(folder: Path, log: list[dict[str, Any]]) -> None:
    figure = Figure(figsize=(14, 3.2))
    figure.subplots_adjust(left=0.05, right=0.99, bottom=0.15, wspace=0.25)
    for axes, column in zip(figure.subplots(1, 4), COLUMNS[3:], strict=True):
        rows = [row for row in log if row.get(column) is not None]
        axes.plot([row["step"] for row in rows], [row[column] for row in rows], ".-")
        axes.set(xlabel="step", title=column.replace("_db", " PSNR, dB").replace("_", "-"))
    figure.savefig(folder / "curves.png")
