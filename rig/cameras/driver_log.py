"""libgphoto2's own account of its errors. A code alone seldom says what a body objected to."""

import threading
import time
from collections import deque
from typing import Any, NamedTuple

MOST_LINES = 200


class _Line(NamedTuple):
    time: float
    thread: int
    text: str


class DriverLog:
    def __init__(self) -> None:
        self._lines: deque[_Line] = deque(maxlen=MOST_LINES)
        self._listening: Any = None

    def start(self) -> None:
        import gphoto2 as gp

        if self._listening is None:
            self._listening = gp.check_result(gp.gp_log_add_func(gp.GP_LOG_ERROR, self._add))

    def cause_since(self, began: float) -> str | None:
        """The first error that this thread has met since then. Those after it only pass it on."""
        own = (line.text for line in self._lines.copy() if line.time >= began and line.thread == threading.get_ident())
        return next((text.rpartition("failed: ")[2] for text in own), None)

    def lines(self) -> list[str]:
        return [line.text for line in self._lines.copy()]

    def _add(self, level: int, domain: str, text: str, data: object = None) -> None:
        self._lines.append(_Line(time.monotonic(), threading.get_ident(), text))


DRIVER_LOG = DriverLog()
