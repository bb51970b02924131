"""A thread that does one job at a time."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

IDLE_S = 2.0


class JobThread:
    """It is a daemon, so one that hangs holds nothing up. After `idle_s` with no job, it runs `when_idle`."""

    def __init__(self, name: str) -> None:
        self.when_idle: Callable[[], object] | None = None
        self.idle_s = IDLE_S
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def submit[Result](self, job: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._jobs.put((job, future))
        return future

    def stop(self, wait_s: float | None) -> None:
        """The jobs that are waiting are still done."""
        self.when_idle = None
        self._jobs.put(None)
        self._thread.join(wait_s)

    def failed(self, error: Exception) -> None:
        """Called in the thread, before the job's future learns of it."""

    def _serve(self) -> None:
        while True:
            try:
                item = self._jobs.get(timeout=self.idle_s)
            except queue.Empty:
                if (idle_job := self.when_idle) is None:
                    continue
                item = (idle_job, Future())
            if item is None:
                return
            job, future = item
            try:
                future.set_result(job())
            except Exception as error:
                self.failed(error)
                future.set_exception(error)
