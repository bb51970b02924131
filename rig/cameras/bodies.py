"""The rig's two bodies: found by serial number, kept open, and fired together."""

import hashlib
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from lfrig.decode.errors import RigError, about
from lfrig.decode.sensor.exif import read_exif
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.sensor.raw import RAW_SUFFIXES, read_frame
from lfrig.decode.support.files import write_bytes
from lfrig.decode.support.records import Exif
from lfrig.rig.cameras.interface import Body, CameraLost, CameraRefused, Driver, NewFile
from lfrig.rig.cameras.worker import BUSY_PAUSES_S, Worker, patiently
from lfrig.rig.workspace.config import Config

DOWNLOAD_TRIES = 3
OPEN_S = 10.0
REFUSED_WAIT_S = 2.0


@dataclass(frozen=True)
class Download:
    path: Path
    original_name: str
    sha256: str
    exif: Exif
    frame: Frame | None
    """None if the file does not unpack."""
    on_card: bool

    @property
    def remedy(self) -> str:
        return _remedy(self.on_card)


@dataclass
class Exposure:
    """What one arm has done so far. Its worker fills it in, so it is right even if the worker then hangs."""

    pressed_at: datetime | None = None
    pressed_clock: float = 0.0
    answered_clock: float | None = None
    """The press reached the body at some time between these two."""
    download: Download | None = None
    fault: str | None = None


@dataclass(frozen=True)
class OverdueFile:
    """A body was pressed and gave no file, so one may yet come and pass for the next shot's."""

    pressed_at: datetime
    clock_offset_s: float | None
    """The body's clock less the host's."""


def open_bodies(driver: Driver, skip: set[str], timeout_s: float) -> list[Worker]:
    """One after the other: loading the driver is not safe from two threads."""
    workers: list[Worker] = []
    for port in (port for port in driver.ports() if port not in skip):
        worker = Worker(port)

        def attach(worker: Worker = worker) -> bool:
            if (body := patiently(partial(driver.open, worker.port))) is not None:
                worker.body = body
            return body is not None

        try:
            with about(f"the camera at {port}"):
                found = worker.result(worker.submit(attach), max(timeout_s, OPEN_S))
        except RigError:
            for other in [*workers, worker]:
                other.close(1)
            raise
        if found:
            workers.append(worker)
        else:
            worker.close(0)
    return workers


@dataclass
class Bodies:
    driver: Driver
    serials: dict[str, str]
    landing: Path
    """Every download is stored here first. Whatever no shot claims stays."""
    timeout_s: float
    workers: dict[str, Worker] = field(default_factory=dict)

    def label(self, arm: str) -> str:
        return f"the {arm} camera ({self.serials[arm]})"

    def connect(self) -> None:
        """Open whichever bodies are not open, wherever they are plugged in now."""
        if not all(self.serials.values()) or len(set(self.serials.values())) < 2:
            raise RigError("each arm needs a body of its own. Run `rig cameras` to assign them.")
        for arm in [arm for arm, worker in self.workers.items() if worker.lost]:
            self.workers.pop(arm).close(0.5)
        if len(self.workers) == len(self.serials):
            return
        arms = {serial: arm for arm, serial in self.serials.items()}
        problems = []
        for worker in open_bodies(self.driver, {worker.port for worker in self.workers.values()}, self.timeout_s):
            serial = worker.body.serial
            if serial in arms and arms[serial] not in self.workers:
                self.workers[arms[serial]] = worker
                worker.when_idle = partial(self._drain, worker.body)
                continue
            problems.append(
                f"two bodies report the serial {serial}"
                if serial in arms
                else f"the body {serial} at {worker.port} belongs to neither arm"
            )
            worker.close(self.timeout_s)
        problems += [f"{self.label(arm)} is not connected" for arm in self.serials if arm not in self.workers]
        if problems:
            self.close()
            raise CameraLost(
                f"{'; '.join(problems)}. Check the cables and power, or assign the arms with `rig cameras`."
            )

    def close(self) -> None:
        while self.workers:
            worker = self.workers.popitem()[1]
            worker.close(0.5 if worker.lost else self.timeout_s)

    def on_both[T](self, job: Callable[[str, Body], T]) -> dict[str, T]:
        futures = {arm: worker.submit(partial(job, arm, worker.body)) for arm, worker in self.workers.items()}
        deadline = time.monotonic() + self.timeout_s + 2
        results = {}
        for arm in self.serials:
            with about(self.label(arm)):
                results[arm] = self.workers[arm].result(futures[arm], deadline - time.monotonic())
        return results

    def make_ready(self, config: Config) -> None:
        """Nothing has fired yet, so a body that has dropped out is simply found again."""

        def ready(arm: str, body: Body) -> None:
            _let_go(body)  # a killed command may have left the button down
            patiently(partial(self._drain, body))
            patiently(partial(body.prepare, config.arm(arm), config.capture))

        self.connect()
        try:
            self.on_both(ready)
        except CameraLost:
            self.connect()
            self.on_both(ready)

    def fire(self, config: Config, overdue: dict[str, OverdueFile]) -> dict[str, Exposure]:
        """One shot. Neither body fires unless both are ready, and neither is ever fired again alone."""
        barrier = threading.Barrier(len(self.workers), timeout=self.timeout_s + 2)
        exposures = {arm: Exposure() for arm in self.serials}
        exposure_s = 2 * max(config.lf.shutter, config.hr.shutter)  # noise reduction can double it
        wait_s = self.timeout_s + exposure_s

        def expose(arm: str, body: Body) -> None:
            exposure = exposures[arm]
            refusal = None
            try:
                patiently(body.half_press)
                patiently(partial(self._drain, body))  # or the driver would work through those events as it presses
                barrier.wait()
                refusal = _press(body, exposure)
            except threading.BrokenBarrierError:
                return
            except RigError:
                barrier.abort()
                raise
            finally:
                released = _let_go(body)
            # A body may fire and still answer with a refusal, so the exposure is always waited out.
            self._collect(
                body, exposure, overdue.get(arm), min(exposure_s + REFUSED_WAIT_S, wait_s) if refusal else wait_s
            )
            if not released:
                _let_go(body)
            if exposure.download is None:
                raise refusal or RigError(f"delivered no file in {wait_s:.0f} s. Check that it fired, and its card.")

        futures = {arm: worker.submit(partial(expose, arm, worker.body)) for arm, worker in self.workers.items()}
        deadline = time.monotonic() + wait_s + 2 * self.timeout_s + 2 + 2 * sum(BUSY_PAUSES_S)
        for arm, future in futures.items():
            try:
                self.workers[arm].result(future, deadline - time.monotonic())
            except RigError as error:
                exposures[arm].fault = f"{self.label(arm)} {error}"
        barrier.abort()
        return exposures

    def arrivals(self, wait_s: float) -> dict[str, Download | None]:
        """The raws that the bodies announce by themselves, as after a wired release."""
        for worker in self.workers.values():
            worker.when_idle = None
        return self.on_both(lambda arm, body: self._next_raw(body, time.monotonic() + wait_s))

    def _collect(self, body: Body, exposure: Exposure, overdue: OverdueFile | None, wait_s: float) -> None:
        """Files come in the order shot, so this shot's is the last; an overdue one is told by its time."""
        assert exposure.pressed_at is not None
        deadline = time.monotonic() + wait_s
        newest = None
        count = 0
        while download := self._next_raw(body, deadline):
            newest = download
            count = count + 1
            if overdue and overdue.clock_offset_s is not None and download.exif.taken:
                halfway = (overdue.pressed_at.timestamp() + exposure.pressed_at.timestamp()) / 2
                if download.exif.taken.timestamp() - overdue.clock_offset_s < halfway:
                    newest = None
                    continue
            elif overdue and count == 1:
                continue
            exposure.download = download
            deadline = 0
        if newest and exposure.download is None:
            exposure.download = newest
            raise RigError("sent a file that may be the last, failed shot's. Shoot again.")

    def _next_raw(self, body: Body, deadline: float) -> Download | None:
        while file := patiently(lambda: body.next_file(max(deadline - time.monotonic(), 0))):
            download = self._download(body, file)
            if download.path.suffix in RAW_SUFFIXES:
                return download
        return None

    def _drain(self, body: Body) -> None:
        while self._next_raw(body, 0):
            pass

    def _download(self, body: Body, file: NewFile) -> Download:
        suffix = Path(file.name).suffix.lower()
        for _ in range(DOWNLOAD_TRIES):
            data = patiently(file.fetch)
            digest = hashlib.sha256(data).hexdigest()
            path = self.landing / f"{datetime.now():%Y%m%d-%H%M%S}-{body.serial}-{digest[:8]}{suffix}"
            try:
                write_bytes(path, data)
            except OSError as error:
                raise RigError(
                    f"sent {file.name}, which could not be stored ({error.strerror}). "
                    f"Free some space, and {_remedy(file.on_card)}."
                ) from error
            frame = None
            with suppress(RigError):
                frame = read_frame(path) if suffix in RAW_SUFFIXES else None
            if frame or suffix not in RAW_SUFFIXES:
                break
        return Download(path, file.name, digest, read_exif(path), frame, file.on_card)


def _remedy(on_card: bool) -> str:
    return "import it from the card" if on_card else "shoot it again: no card has a copy"


def _press(body: Body, exposure: Exposure) -> CameraRefused | None:
    exposure.pressed_at = datetime.now().astimezone()
    exposure.pressed_clock = time.perf_counter()
    try:
        body.full_press()
    except CameraRefused as refusal:
        return refusal
    finally:
        exposure.answered_clock = time.perf_counter()
    return None


def _let_go(body: Body) -> bool:
    """Whether the body took it. One that is exposing, or whose button is up already, may not."""
    with suppress(CameraRefused):
        patiently(body.release)
        return True
    return False
