"""What the console does, apart from HTTP: it runs the operator's jobs without blocking the page."""

import secrets
import threading
from collections.abc import Callable
from typing import Any

from lfrig.decode.errors import RigError, counted, explained
from lfrig.rig.calibrate import calibrate
from lfrig.rig.calibrate.check import bind, check_scenes
from lfrig.rig.calibrate.judging import judge_pending
from lfrig.rig.capture import Captured, Session
from lfrig.rig.capture.arm_assignment import assign_arms, propose_arms
from lfrig.rig.capture.metering import meter_with
from lfrig.rig.console.bench import Bench
from lfrig.rig.console.lanes import Lane, Notices
from lfrig.rig.console.standing import Faults, fault_key
from lfrig.rig.console.undo import History
from lfrig.rig.console.wording import sentence
from lfrig.rig.dataset import build_dataset
from lfrig.rig.jobs import IDLE_S
from lfrig.rig.preview import current_pages, preview, warm_up
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.edit import Edit, edit_shots, reject_shots
from lfrig.rig.workspace.loading import Frames
from lfrig.rig.workspace.records import Kind, Shot
from lfrig.rig.workspace.timeline import Timeline

ALIGNING_PAUSE_S = 0.01
MOST_NAMED = 3  # of the scenes that a build left out; the gallery has them all
BUSY = "wait until the cameras have finished. Nothing was changed."


class Desk:
    """The cameras have one lane and the heavy work another, so a preview never holds up a shot."""

    def __init__(self, workspace: Workspace, session: Session) -> None:
        self.workspace, self.session = workspace, session
        self.notices = Notices()
        self.bench = Bench(session, self.notices)
        self.history = History(workspace)
        self.faults: Faults = {}
        self.preview_faults: dict[str, str] = {}
        self.scenes_landed = 0
        self._started = secrets.token_hex(4)
        self._starting = threading.Lock()
        self._wanted: tuple[str, Frames | None] | None = None
        self.cameras = Lane("cameras", self.notices)
        self.cameras.when_idle = self._tend_cameras
        self.work = Lane("work", self.notices)
        self.cameras.add("Opening the cameras", self._tend_cameras)
        self.work.add("Loading the networks", lambda: warm_up(workspace))

    def close(self) -> None:
        self.bench.align(False)
        self.cameras.stop(None)  # a shot that has begun is finished
        self.work.stop(0)

    def live(self) -> dict[str, Any]:
        """What changes from moment to moment. The page fetches the rest when `revision` moves."""
        busy = self.cameras.busy  # before the revision, so that a page that is free to act has seen the last shot
        return self.bench.live() | {
            "busy": busy,
            "revision": f"{self._started}-{self.notices.revision}",
            "jobs": list(filter(None, (self.cameras.doing, self.work.doing))),
            "message": self.notices.message,
            "undo": self.history.last,
            "scenes_landed": self.scenes_landed,
            "preview_faults": dict(self.preview_faults),
        }

    def shoot(self, kind: Kind, name: str | None, tags: list[str]) -> None:
        self._start("Shooting", lambda: self._landed(self.session.shoot(kind, name, tags=tags)))

    def retake(self, shot: Shot) -> None:
        self._undoably("Shooting", f"retake of {shot.name}", lambda: self._landed(self.session.retake(shot)))

    def reject(self, name: str, rejected: bool) -> None:
        deed = f"{'rejecting' if rejected else 'restoring'} {name}"
        self._undoably("Saving", deed, lambda: reject_shots(self.workspace, [name], rejected))

    def edit(self, name: str, edit: Edit) -> None:
        self._undoably("Saving", f"editing {name}", lambda: edit_shots(self.workspace, [name], edit))

    def bind(self, name: str) -> None:
        def job() -> None:
            if against := bind(self.workspace, [name], progress=self.cameras.progress)[name]:
                raise RigError(f"{name} does not fit the latest calibration: {'; '.join(against.values())}")

        self._undoably("Checking", f"choosing the calibration of {name}", job)

    def undo(self) -> None:
        def job() -> None:
            self.notices.tell(f"Undone: {self.history.undo()}")
            judge_pending(self.workspace, self.cameras.progress)

        self._start("Undoing", job)

    def calibrate(self) -> None:
        def job() -> None:
            calibrate(self.workspace, self.cameras.progress)
            check_scenes(self.workspace, self.cameras.progress)  # those that a bump had put out may fit again
            self.preview_faults.clear()
            self.work.add("Loading the calibration", lambda: warm_up(self.workspace))

        self._start("Calibrating", job)

    def configure(self, sections: dict[str, dict[str, Any]]) -> None:
        """The gauges go on meanwhile, since exposure and the simulated mounts are set by them."""

        def job() -> None:
            self.workspace.configure(**sections)
            self.bench.follow_settings()

        self.cameras.add("Saving the settings", job)

    def meter(self, kind: Kind) -> None:
        def job() -> None:
            found = meter_with(self.session, kind)
            self.workspace.configure(**{arm: {"shutter": each["shutter"]} for arm, each in found.items()})
            self.notices.tell("Metered: " + ", ".join(f"{arm} {each['shutter']} s" for arm, each in found.items()))

        self._start("Metering", job)

    def find_arms(self) -> None:
        def job() -> None:
            self.session.bodies.close()
            serials = assign_arms(self.workspace, **propose_arms(self.workspace))
            self.notices.tell("The body {lf} is behind the microlens array, and {hr} is the hr arm".format(**serials))
            self._tend_cameras()

        self._start("Finding the arms", job)

    def build(self) -> None:
        def job() -> None:
            result = build_dataset(self.workspace, progress=self.work.progress)
            self.faults.clear()  # the manifest now has those that still hold
            named = [f"{shot.name}: {shot.reason}" for shot in result.failed[:MOST_NAMED]]
            text = f"Built {counted(len(result.built), 'pair')}."
            if named:
                text += f" Left out {counted(len(result.failed), 'scene')}. " + " ".join(named)
            self.notices.tell(text, bad=bool(named))

        self.notices.message = None
        self.work.add("Building the dataset", job)

    def preview(self, name: str, frames: Frames | None = None) -> None:
        """Only the newest wish counts, so fast shooting piles up neither work nor frames."""
        if frames is None and self._wanted and self._wanted[0] == name:
            return
        self.preview_faults.pop(name, None)
        self._wanted = (name, frames)
        self.work.add("Super-resolving", self._preview_wanted)

    def _preview_wanted(self) -> None:
        wanted, self._wanted = self._wanted, None
        if wanted is None or wanted[0] in current_pages(self.workspace):
            return
        name, frames = wanted
        scene = self.workspace.shot(name)
        try:
            preview(self.workspace, name, progress=self.work.progress, frames=frames)
        except (RigError, OSError) as error:  # it is shown in that scene's place, not over all else
            self.preview_faults[name] = sentence(explained(error))
            if isinstance(error, RigError):  # a build would meet the same
                self.faults[fault_key(scene, Timeline(self.workspace).as_stored(scene))] = str(error)

    def _start(self, label: str, job: Callable[[], Any]) -> None:
        """A key pressed during a shot was meant for what the page showed before it, so nothing is queued."""

        def with_present_settings() -> None:
            self.bench.follow_settings()
            job()

        with self._starting:
            if self.cameras.busy:
                raise RigError(BUSY)
            self.bench.align(False)
            self.notices.message = None
            self.cameras.add(label, with_present_settings)

    def _undoably(self, label: str, deed: str, job: Callable[[], Any]) -> None:
        def recorded() -> None:
            with self.history.recording(deed):
                job()
            judge_pending(self.workspace, self.cameras.progress)

        self._start(label, recorded)

    def _landed(self, done: Captured) -> None:
        if done.shot.kind == "scene" and done.shot.usable:
            self.scenes_landed += 1
            record = Timeline(self.workspace).as_stored(done.shot).record
            if record and not record.missing:
                self.preview(done.shot.name, done.frames)

    def _tend_cameras(self) -> None:
        try:
            self.bench.tend()
        finally:
            self.cameras.idle_s = ALIGNING_PAUSE_S if self.bench.aligning else IDLE_S
