"""`rig calibrate --compare`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from lfrig.decode.errors import RigError
from lfrig.decode.optics.geometry import apply_affine
from lfrig.decode.support.files import write_text
from lfrig.rig.pages.html import figures, render
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.loading import load_calibration
from lfrig.rig.workspace.records import CalibrationRecord


def compare_calibrations(workspace: Workspace, old_id: str | None = None, new_id: str | None = None) -> dict[str, Any]:
    """Every figure of both, how far the array and the arms moved between them, and a page that shows it.

    By default they are the last two.
    """
    records = workspace.calibrations()
    if len(records) < 2:
        raise RigError("there are fewer than two calibrations to compare.")
    old = workspace.calibration(old_id) if old_id else records[-2]
    new = workspace.calibration(new_id) if new_id else records[-1]
    before, after = figures(old.summary), figures(new.summary)
    rows = [{"figure": name, "old": before.get(name, "-"), "new": after.get(name, "-")} for name in before | after]
    moved = dict(_moves(workspace, old, new))
    page = workspace.root / "calibrations" / f"{old.id}-and-{new.id}.html"
    write_text(page, render("comparison.html", old=old, new=new, rows=rows, moved=moved))
    return {"old": old.id, "new": new.id, "rows": rows, "moved": moved, "page": page}


def _moves(workspace: Workspace, old: CalibrationRecord, new: CalibrationRecord) -> Iterator[tuple[str, float]]:
    first, second = load_calibration(workspace, old), load_calibration(workspace, new)
    pixels = first.lf.grid.pixels()[2:-2, 2:-2].reshape(-1, 2)
    distances, _ = KDTree(second.lf.lattice.centres).query(first.lf.lattice.centres)
    yield "Array on the lf sensor, median px", float(np.median(distances))
    if first.alignment and second.alignment:
        # The same microlens in the second view: the affine gets near, and the lattice's own map finishes.
        view_from_sensor = np.linalg.inv(second.lf.sensor_from_view)
        same = apply_affine(view_from_sensor, first.lf.sensor_points(pixels))
        same += (first.lf.sensor_points(pixels) - second.lf.sensor_points(same)) @ view_from_sensor[:2, :2].T
        apart = second.alignment.hr_from_view(same) - first.alignment.hr_from_view(pixels)
        yield (
            "The arms against each other, RMS view px",
            float(np.sqrt((apart**2).sum(1).mean()) / old.summary["alignment"]["hr_px_per_view_px"]),
        )
