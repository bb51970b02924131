"""Which calibration applies to a shot."""

from datetime import datetime

from lfrig.decode.errors import RigError
from lfrig.rig.workspace.records import CalibrationRecord, Kind, Shot


def calibration_for(shot: Shot, records: list[CalibrationRecord]) -> CalibrationRecord | None:
    """The one that the shot was bound to, or else the newest of its setup that reaches back to it."""
    if shot.bound_to:
        return next((record for record in records if record.id == shot.bound_to), None)
    own = [record for record in records if record.setup == shot.setup]
    return max(own, key=lambda r: (not r.missing, r.first_shot <= shot.number, r.id), default=None)


def complete_calibration(shot: Shot, records: list[CalibrationRecord]) -> CalibrationRecord:
    record = calibration_for(shot, records)
    if record is None:
        raise RigError("has no calibration yet. `rig status` says what is needed.")
    if record.missing:
        raise RigError(
            f"its calibration {record.id} lacks {' and '.join(record.missing)}. `rig status` says what is needed."
        )
    return record


def next_shot(shots: list[Shot], name: str, kind: Kind) -> Shot:
    """A record with no files yet, to follow `shots`."""
    number, setup = (shots[-1].number + 1, shots[-1].setup) if shots else (1, 1)
    return Shot(name=name, number=number, kind=kind, taken=datetime.now().astimezone(), setup=setup)
