"""What libgphoto2's Canon driver keeps to itself: its stored capture target, and its account of its errors.

The Python binding has no call for the first. And its wheel holds two copies of the library, of which the driver logs to
the one that the binding does not hear. So the driver's own is asked directly.
"""

import atexit
import ctypes
import threading
import time
from collections import deque
from functools import cache
from typing import NamedTuple

MOST_LINES = 200
ERRORS_ONLY = 0  # GP_LOG_ERROR
STORED_TARGETS = {"card": b"card", "ram": b"sdram"}


class _Line(NamedTuple):
    time: float
    thread: int
    text: str


_lines: deque[_Line] = deque(maxlen=MOST_LINES)


def _heard(level: int, domain: bytes, text: bytes, data: int) -> None:
    _lines.append(_Line(time.monotonic(), threading.get_ident(), text.decode(errors="replace")))


_LISTENER = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)(_heard)


@cache
def _loaded(library: str) -> ctypes.CDLL:
    driver = ctypes.CDLL(f"{library}.so")
    atexit.register(driver.gp_log_remove_func, driver.gp_log_add_func(ERRORS_ONLY, _LISTENER, None))
    return driver


def prepare_driver(library: str, target: str) -> None:
    """Listen to it, and store the target. It applies that as it opens a body, and by default it is RAM.

    A 90D lists no destinations, so once it is on RAM the driver cannot find the card again (config.c:316).
    """
    _loaded(library).gp_setting_set(b"ptp2", b"capturetarget", STORED_TARGETS[target])


def cause_since(began: float) -> str | None:
    """The first error that this thread has met since then. Those after it only pass it on."""
    own = (line.text for line in _lines.copy() if line.time >= began and line.thread == threading.get_ident())
    return next((text.rpartition("failed: ")[2] for text in own), None)


def driver_log() -> list[str]:
    return [line.text for line in _lines.copy()]
