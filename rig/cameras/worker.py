"""One thread for each body: libgphoto2 allows only one, and a call into it can hang."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from lfrig.rig.cameras.interface import Body, CameraBusy, CameraLost

T = TypeVar("T")

IDLE_S = 2.0
BUSY_PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8)


def patiently(action: Callable[[], T]) -> T:
    """Try again a few times while the body says that it is busy."""
    for pause in BUSY_PAUSES_S:
        with suppress(CameraBusy):
            return action()
        time.sleep(pause)
    return action()


class Worker:
    """Runs a body's calls in turn. A worker that hangs is abandoned; being a daemon, it holds nothing up."""

    body: Body

    def __init__(self, port: str) -> None:
        self.port, self.lost = port, False
        self.when_idle: Callable[[], object] | None = None
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=f"camera {port}", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return future

    def result(self, future: Future[T], timeout_s: float) -> T:
        try:
            return future.result(max(timeout_s, 0))
        except TimeoutError:
            self.lost = True
            raise CameraLost("does not answer. Switch it off and on.") from None

    def close(self, timeout_s: float) -> None:
        """After a hung call returns, if it ever does, the body is closed all the same."""
        self.when_idle = None
        self.submit(lambda: self.body.close())
        self._jobs.put(None)
        self._thread.join(timeout_s)

    def _serve(self) -> None:
        while True:
            try:
                item = self._jobs.get(timeout=IDLE_S)
            except queue.Empty:
                if self.when_idle is None or self.lost:
                    continue
                item = (self.when_idle, Future())
            if item is None:
                return
            job, future = item
            try:
                future.set_result(job())
            except Exception as error:
                self.lost |= isinstance(error, CameraLost)
                future.set_exception(error)
