"""Load a workspace's frames and calibrations."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from lfrig.decode.optics.calibration import Calibration, read_calibration
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.sensor.raw import read_frame
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.records import CalibrationRecord, Shot

Frames = dict[str, Frame]

_loading = threading.Lock()


def read_both(paths: dict[str, Path]) -> Frames:
    with ThreadPoolExecutor() as pool:
        return dict(zip(paths, pool.map(read_frame, paths.values()), strict=True))


def load_frames(workspace: Workspace, shot: Shot) -> Frames:
    return read_both({arm: workspace.raw_path(shot, arm) for arm in ARMS})


def load_calibration(workspace: Workspace, record: CalibrationRecord) -> Calibration:
    path = workspace.calibration_folder(record.id) / "calibration.h5"
    with _loading:
        return _cached(path, path.stat().st_mtime_ns)


@lru_cache(1)
def _cached(path: Path, modified_ns: int) -> Calibration:
    return read_calibration(path)
