"""Load a workspace's frames and calibrations."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lfrig.decode.errors import DamagedFile, RigError
from lfrig.decode.optics.calibration import Calibration, read_calibration
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.sensor.raw import read_frame
from lfrig.decode.support.files import sha256
from lfrig.decode.support.threads import shared_cache
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.config import ARMS
from lfrig.rig.workspace.records import CalibrationRecord, Shot

Frames = dict[str, Frame]


def read_both(paths: dict[str, Path]) -> Frames:
    with ThreadPoolExecutor() as pool:
        return dict(zip(paths, pool.map(read_frame, paths.values()), strict=True))


def read_checked(path: Path, expected_sha256: str) -> Frame:
    """A stored raw, if it is still the file that was stored."""
    if not path.is_file():
        raise RigError(f"{path}: is missing. Import the shot's files again.")
    if sha256(path) != expected_sha256:
        raise RigError(f"{path}: has changed since it was stored. Import the shot's files again.")
    return read_frame(path)


def load_frame(workspace: Workspace, shot: Shot, arm: str) -> Frame:
    return read_checked(workspace.raw_path(shot, arm), shot.files[arm].sha256)


def load_frames(workspace: Workspace, shot: Shot) -> Frames:
    with ThreadPoolExecutor() as pool:
        return dict(zip(ARMS, pool.map(partial(load_frame, workspace, shot), ARMS), strict=True))


def calibration_is_whole(workspace: Workspace, record: CalibrationRecord) -> bool:
    try:
        load_calibration(workspace, record)
    except DamagedFile:
        return False
    return True


def load_calibration(workspace: Workspace, record: CalibrationRecord) -> Calibration:
    path = workspace.calibration_folder(record.id) / "calibration.h5"
    try:
        return _cached(path, path.stat().st_mtime_ns)
    except (DamagedFile, FileNotFoundError, ValueError) as error:
        raise DamagedFile(f"{path}: is missing or damaged. Run `rig calibrate`.") from error


@shared_cache(2)
def _cached(path: Path, modified_ns: int) -> Calibration:
    return read_calibration(path)
