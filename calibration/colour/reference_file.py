"""Read a user's own chart values."""

import csv
import re
from pathlib import Path

import numpy as np

from lfrig.calibration.colour.reference import PATCH_NAMES
from lfrig.decode.errors import RigError
from lfrig.decode.support.arrays import Array


def read_reference(path: Path) -> Array:
    """(24, 3) CIELAB from a table with the columns id, L, a and b. Title rows and other columns are ignored."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for delimiter in ",;\t":
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
        for number, row in enumerate(rows):
            heads = [re.sub(r"^lab_|\*", "", cell.lower()) for cell in row]
            if {"l", "a", "b"} <= set(heads):
                # An RGB table beside it has a B of its own; the right one is the first after L.
                start = heads.index("l") if "b" in heads[heads.index("l") :] else 0
                return _values(path, rows, number + 1, [heads.index("l"), heads.index("a"), heads.index("b", start)])
    raise RigError(f"{path}: has no header row with the columns L, a and b. Add one, and save it as UTF-8 CSV.")


def _values(path: Path, rows: list[list[str]], first: int, columns: list[int]) -> Array:
    found: dict[str, list[float]] = {}
    for line, row in enumerate(rows[first:], first + 1):
        if name := next((cell.upper() for cell in row if cell.upper() in PATCH_NAMES), None):
            try:
                lab = [float(row[k].replace(",", ".").replace("\N{MINUS SIGN}", "-")) for k in columns]
            except ValueError, IndexError:
                lab = [np.nan] * 3
            if not (0 <= lab[0] <= 100 and abs(lab[1]) < 150 and abs(lab[2]) < 150):
                raise RigError(f"{path}, line {line}: patch {name} has no valid L, a and b. Mend that row.")
            if found.setdefault(name, lab) != lab:
                raise RigError(f"{path}, line {line}: patch {name} is given twice. Remove one.")
    if missing := [name for name in PATCH_NAMES if name not in found]:
        raise RigError(f"{path}: lacks patches {', '.join(missing)}. It needs A1 (white) to D6.")
    return np.array([found[name] for name in PATCH_NAMES])
