"""Decode a workspace's scene into a pair."""

from collections.abc import Sequence
from dataclasses import replace

from lfrig.decode.lightfield import CLIPPED, OUT_OF_GAMUT, Pair
from lfrig.decode.optics.calibration import Calibration
from lfrig.decode.provenance import Registration
from lfrig.decode.resample.views import require_views
from lfrig.rig.calibrate.measuring import Measurer
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.loading import load_calibration
from lfrig.rig.workspace.records import CalibrationRecord
from lfrig.rig.workspace.timeline import Applied

PAPERS_VIEWS = 19
BYTES_PER_SAMPLE = 6.1  # three 16-bit channels, and the compressed flags


def view_count(calibration: Calibration, asked: int | None) -> int:
    views = asked or min(PAPERS_VIEWS, calibration.lf.lattice.max_views)
    require_views(calibration.lf.lattice, views)
    return views


def make_pair(measurer: Measurer, applied: Applied, views: int | None, scales: Sequence[int]) -> Pair:
    """Decode the measurer's subject under what applies to it. Raises RigError if the arms do not match."""
    record, drift = applied.complete(), applied.drift
    assert measurer.subject is not None and drift is not None
    loaded = measurer.calibrated(measurer.subject, record)
    pair = loaded.pair(drift, view_count(loaded.calibration, views), scales)
    registration = {
        part: move.describe() | {"taken_from": drift.borrowed.get(part, [])} if move else None
        for part, move in {"lattice": drift.lattice, "arms": drift.arms}.items()
    }
    provenance = replace(pair.lf.provenance, registered=Registration(drift.moved, registration, record.id))
    return replace(pair, lf=replace(pair.lf, provenance=provenance))


def pair_bytes(workspace: Workspace, record: CalibrationRecord, views: int | None, scales: Sequence[int]) -> float:
    calibration = load_calibration(workspace, record)
    samples = view_count(calibration, views) ** 2 + sum(scale**2 for scale in scales)
    return BYTES_PER_SAMPLE * samples * calibration.lf.grid.width * calibration.lf.grid.height


def quality_of(pair: Pair) -> dict[str, float]:
    """The shares of the picture that are clipped, out of gamut and defocused."""
    assert pair.lf.flags is not None
    flags = pair.hr[min(pair.hr)].flags
    centre = pair.lf.flags[len(pair.lf.flags) // 2, len(pair.lf.flags) // 2]
    return {
        "clipped": round(float(max((part & CLIPPED > 0).mean() for part in (centre, flags))), 4),
        "out_of_gamut": round(float((flags & OUT_OF_GAMUT > 0).mean()), 4),
        "defocused": round(float((pair.hr_defocus_px > 1).mean()), 4),
    }
