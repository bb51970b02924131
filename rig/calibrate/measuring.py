"""Measure shots against calibrations and white shots. Each measurement is made once, and kept in the shot's review."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from lfrig.calibration.geometry.board import Board, find_board_in_views
from lfrig.calibration.lenslets.flat import lenslet_camera
from lfrig.calibration.registration.drift import Drift
from lfrig.calibration.registration.micro_images import micro_image_drift
from lfrig.calibration.registration.shot import CalibratedShot, focus_drift
from lfrig.decode.errors import RigError, about
from lfrig.decode.optics.lenslet_camera import LensletCamera
from lfrig.decode.sensor.frame import Frame, Response
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.loading import Frames, load_calibration, load_frame, load_frames, read_checked
from lfrig.rig.workspace.records import CalibrationRecord, Review, Shot
from lfrig.rig.workspace.timeline import Applied, Timeline

OTHER_FORMAT = Drift(lost="its files differ in size or format from the white shot's")


class Measurer:
    """A `DriftOf`. It keeps the frames and the views of one shot, its subject, for whoever goes on to use them."""

    def __init__(self, workspace: Workspace, subject: Shot | None = None, frames: Frames | None = None) -> None:
        self.workspace = workspace
        self.subject = subject
        self._frames = frames
        self._calibrated: dict[str, CalibratedShot] = {}

    def __call__(self, shot: Shot, record: CalibrationRecord) -> Drift:
        stored = _stored(self.workspace, shot, record.key)
        return stored or _store(self.workspace, shot, record.key, self._measure(shot, record))

    def calibrated(self, shot: Shot, record: CalibrationRecord) -> CalibratedShot:
        calibration = load_calibration(self.workspace, record)
        if shot != self.subject:
            frames = load_frames(self.workspace, shot)
            return CalibratedShot(frames["lf"], frames["hr"], calibration)
        if record.key not in self._calibrated:
            self._frames = self._frames or load_frames(self.workspace, shot)
            self._calibrated = {record.key: CalibratedShot(self._frames["lf"], self._frames["hr"], calibration)}
        return self._calibrated[record.key]

    def _measure(self, shot: Shot, record: CalibrationRecord) -> Drift:
        loaded = self.calibrated(shot, record)
        calibration = loaded.calibration
        if not (_is_like(loaded.lf, calibration.lf.response) and _is_like(loaded.hr_frame, calibration.hr.response)):
            return OTHER_FORMAT
        if shot.kind in ("white", "chart"):
            return loaded.lattice_drift()
        drift = loaded.drift()
        if shot.kind != "board" or calibration.intrinsics is None or drift.lenslets_changed:
            return drift
        try:
            board = find_board_in_views(loaded.images(shot.name, drift.lattice), Board(**record.settings["board"]))
        except RigError:
            return drift
        return replace(drift, focus=focus_drift(board, calibration.intrinsics))


def checked(timeline: Timeline, measurer: Measurer) -> Applied:
    """What applies to the measurer's subject. Its review takes note of that."""
    assert measurer.subject is not None
    applied = timeline.applied(measurer.subject, measurer)
    noted = {"calibration": applied.record.id if applied.record else None, "registration": applied.drift or Drift()}
    timeline.workspace.update_review(measurer.subject, lambda review: review.model_copy(update=noted))
    return applied


def fits_white(workspace: Workspace, shot: Shot, white: Shot) -> bool:
    """Whether the lf arm was, but for what can be corrected, as in that white shot. Of a dark, its format alone."""
    key = f"white {white.fingerprint}"
    drift = _stored(workspace, shot, key)
    if drift is None:
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(load_frame, workspace, shot, "lf")
            with about(f"white shot {white.name}"):
                camera = _camera_of(workspace.raw_path(white, "lf"), white.files["lf"].sha256)
        frame = loading.result()
        drift = OTHER_FORMAT
        if _is_like(frame, camera.response):
            drift = Drift() if shot.kind == "dark" else micro_image_drift(frame, camera)
        _store(workspace, shot, key, drift)
    # The middle views hardly feel the aperture, and a chart needs no others.
    return not (drift.lost if shot.kind == "chart" else drift.moved)


@lru_cache(1)
def _camera_of(path: Path, sha256: str) -> LensletCamera:
    return lenslet_camera(read_checked(path, sha256))


def _is_like(frame: Frame, response: Response) -> bool:
    return (frame.pattern, frame.size) == (response.pattern, response.size)


def _stored(workspace: Workspace, shot: Shot, key: str) -> Drift | None:
    return (workspace.review_of(shot) or Review()).measured.get(key)


def _store(workspace: Workspace, shot: Shot, key: str, drift: Drift) -> Drift:
    workspace.update_review(shot, lambda review: review.model_copy(update={"measured": review.measured | {key: drift}}))
    return drift
