"""What the console does, apart from HTTP: it keeps the cameras open, and runs jobs without blocking the page."""

import traceback
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from lfrig.calibration.green_images import to_bytes
from lfrig.decode.errors import RigError
from lfrig.decode.sensor.images import encode_jpeg
from lfrig.rig.align.gauges import Aligner
from lfrig.rig.calibrate import calibrate
from lfrig.rig.cameras.connect import driver_for
from lfrig.rig.capture import Captured, Session
from lfrig.rig.dataset import build_dataset
from lfrig.rig.jobs import IDLE_S, JobThread
from lfrig.rig.preview import has_current_page, preview, warm_up
from lfrig.rig.status import since_last_change, status
from lfrig.rig.workspace import Workspace
from lfrig.rig.workspace.edit import reject_shots
from lfrig.rig.workspace.loading import Frames
from lfrig.rig.workspace.records import Kind, Shot
from lfrig.rig.workspace.timeline import Timeline

ALIGNING_PAUSE_S = 0.01


class Lane(JobThread):
    """Its jobs show on the page while they run, and so do their faults."""

    def __init__(self, name: str, desk: "Desk") -> None:
        super().__init__(name)
        self.desk = desk
        self.doing: dict[str, Any] | None = None

    def add(self, label: str, job: Callable[[], object]) -> None:
        def shown() -> None:
            self.progress(label, 0, 0)
            try:
                job()
            finally:
                self.doing = None
                self.desk.revision += 1

        self.submit(shown)

    def progress(self, label: str, done: int, total: int) -> None:
        self.doing = {"label": label, "done": done, "total": total}

    def failed(self, error: Exception) -> None:
        if isinstance(error, RigError | OSError):
            self.desk.tell(str(error), bad=True)
        else:  # the page must outlive a fault of lfrig's own
            traceback.print_exception(error)
            self.desk.tell(f"{error!r}. Please report this.", bad=True)


class Desk:
    """The cameras have one lane and the heavy work another, so a preview never holds up a shot."""

    def __init__(self, workspace: Workspace, session: Session) -> None:
        self.workspace, self.session = workspace, session
        self.revision = self.readings = 0
        self.aligning = False
        self.aligner = Aligner()
        self.blink = list[bytes]()
        self.bodies: dict[str, dict[str, str]] = {}
        self.camera_fault: str | None = None
        self.messages: deque[dict[str, Any]] = deque(maxlen=1)
        self.previewed: str | None = None
        self._wanted: tuple[str, Frames | None] | None = None
        self.cameras = Lane("cameras", self)
        self.cameras.when_idle = self._tend_cameras
        self.work = Lane("work", self)
        self.cameras.add("Opening the cameras", self._tend_cameras)
        self.work.add("Loading the networks", lambda: warm_up(workspace))

    def close(self) -> None:
        self.aligning = False
        self.cameras.stop(None)  # a shot that has begun is finished
        self.work.stop(0)

    def tell(self, text: str, bad: bool = False) -> None:
        self.messages.append({"text": text, "bad": bad})

    def live(self) -> dict[str, Any]:
        """What changes from moment to moment. The page fetches the rest when `revision` moves."""
        return {
            "revision": self.revision,
            "jobs": [lane.doing for lane in (self.cameras, self.work) if lane.doing],
            "shooting": self.cameras.doing is not None,
            "bodies": self.bodies,
            "camera_fault": self.camera_fault,
            "message": self.messages[-1] if self.messages else None,
            "aligning": self.aligning,
            "readings": self.readings,
            "gauges": list(map(asdict, self.aligner.gauges)),
            "blink": bool(self.blink),
            "previewed": self.previewed,
        }

    def stored(self) -> dict[str, Any]:
        state = status(self.workspace)
        config = self.workspace.config
        timeline = Timeline(self.workspace)
        record = self.workspace.calibration(state.calibration) if state.calibration else None
        return asdict(state) | {
            "shots": list(map(self._described, timeline.shots)),
            "taken": Counter(shot.kind for shot in since_last_change(timeline))
            | Counter(dark=state.counts.get("dark", 0)),
            "verdicts": [verdict.model_dump() | {"passed": verdict.passed} for verdict in record.verdicts]
            if record
            else [],
            "knobs": config.simulator.knobs.model_dump() if config.rig.cameras == "simulated" else None,
        }

    def _described(self, shot: Shot) -> dict[str, Any]:
        review = self.workspace.review_of(shot)
        flags = [shot.problem, *(review.remarks if review else [])]
        return shot.model_dump(include={"name", "kind", "tags", "rejected"}) | {
            "usable": shot.usable,
            "flags": list(filter(None, flags)),
            "review": review and review.model_dump(include={"hint", "clipped", "histograms"}),
        }

    def shoot(self, kind: Kind, name: str | None, tags: list[str]) -> None:
        self._start("Shooting", lambda: self._landed(self.session.shoot(kind, name, tags=tags)))

    def retake(self, shot: Shot) -> None:
        self._start("Shooting", lambda: self._landed(self.session.retake(shot)))

    def reject(self, name: str, rejected: bool) -> None:
        self._start("Saving", lambda: reject_shots(self.workspace, [name], rejected))

    def calibrate(self) -> None:
        def job() -> None:
            self.tell(f"Calibration {calibrate(self.workspace, self.cameras.progress).id} is ready.")
            self.work.add("Loading the calibration", lambda: warm_up(self.workspace))

        self._start("Calibrating", job)

    def turn(self, knobs: dict[str, float]) -> None:
        def job() -> None:
            self.workspace.configure(simulator={"knobs": knobs})
            self.session.bodies.close()
            self.session.bodies.driver = driver_for(self.workspace.config)

        self.cameras.add("Turning", job)

    def align(self, on: bool) -> None:
        self.aligning = on
        self.aligner = Aligner() if on else self.aligner

    def build(self) -> None:
        def job() -> None:
            manifest = build_dataset(self.workspace, progress=self.work.progress).manifest
            self.tell(f"The dataset has {len(manifest.pairs)} pairs; {len(manifest.excluded)} shots were left out.")

        self.work.add("Building the dataset", job)

    def preview(self, name: str, frames: Frames | None = None) -> None:
        """Only the newest wish counts, so fast shooting piles up neither work nor frames."""

        def job() -> None:
            wanted = self._wanted
            self._wanted = None
            if wanted:
                self.previewed = preview(self.workspace, wanted[0], progress=self.work.progress, frames=wanted[1]).shot

        if has_current_page(self.workspace, name):
            self.previewed = name
            self._wanted = None
            return
        self._wanted = (name, frames)
        self.work.add("Super-resolving", job)

    def _start(self, label: str, job: Callable[[], Any]) -> None:
        self.aligning = False
        self.messages.clear()
        self.cameras.add(label, job)

    def _landed(self, done: Captured) -> None:
        record = Timeline(self.workspace).as_stored(done.shot).record
        if done.shot.kind == "scene" and done.shot.usable and record and not record.missing:
            self.preview(done.shot.name, done.frames)

    def _tend_cameras(self) -> None:
        try:
            self.session.bodies.connect()
            self.bodies = self.session.bodies.on_both(lambda arm, body: body.describe())
            self.camera_fault = None
            if self.aligning:
                self.aligner.read(self.session)
                self.blink = list(map(partial(encode_jpeg, quality=90), map(to_bytes, self.aligner.aim.blink or ())))
                self.readings += 1
        except RigError as error:
            self.bodies = {}
            self.camera_fault = str(error)
            self.aligning = False
        self.cameras.idle_s = ALIGNING_PAUSE_S if self.aligning else IDLE_S
