"""One thread for each body: libgphoto2 allows only one, and a call into it can hang."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from lfrig.rig.cameras.interface import Body, CameraBusy, CameraLost
from lfrig.rig.jobs import JobThread

BUSY_PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.8)


def patiently[T](action: Callable[[], T]) -> T:
    """Try again a few times while the body says that it is busy."""
    for pause in BUSY_PAUSES_S:
        with suppress(CameraBusy):
            return action()
        time.sleep(pause)
    return action()


class Worker(JobThread):
    """Runs a body's calls in turn. A worker that hangs is abandoned."""

    body: Body

    def __init__(self, port: str) -> None:
        super().__init__(f"camera {port}")
        self.port = port
        self.lost = False

    def result[T](self, future: Future[T], timeout_s: float) -> T:
        try:
            return future.result(max(timeout_s, 0))
        except TimeoutError:
            error = CameraLost("does not answer. Switch it off and on.")
            self.failed(error)
            raise error from None

    def failed(self, error: Exception) -> None:
        if isinstance(error, CameraLost):
            self.lost = True
            self.when_idle = None

    def close(self, timeout_s: float) -> None:
        """After a hung call returns, if it ever does, the body is closed all the same."""
        self.when_idle = None
        self.submit(lambda: self.body.close())
        self.stop(timeout_s)
