"""What libgphoto2's Canon driver keeps to itself: its stored capture target, and its account of its errors.

The Python binding has no call for the first. And its wheel holds two copies of the library. The driver's copy drops
every error unless it has a listener of its own, and then passes them to the binding's.
"""

import atexit
import ctypes
import threading
import time
from collections import deque
from functools import cache
from typing import NamedTuple

import gphoto2 as gp

MOST_LINES = 200
STORED_TARGETS = {"card": b"card", "ram": b"sdram"}


class _Line(NamedTuple):
    time: float
    thread: int
    text: str


_lines: deque[_Line] = deque(maxlen=MOST_LINES)


_DEAF_LISTENER = ctypes.CFUNCTYPE(None)(lambda: None)


def _heard(level: int, domain: str, text: str) -> None:
    _lines.append(_Line(time.monotonic(), threading.get_ident(), text))


@cache
def _loaded(library: str) -> tuple[ctypes.CDLL, object]:
    """The driver, and the binding's listener, which listens for as long as it is kept."""
    driver = ctypes.CDLL(f"{library}.so")
    atexit.register(driver.gp_log_remove_func, driver.gp_log_add_func(gp.GP_LOG_ERROR, _DEAF_LISTENER, None))
    return driver, gp.check_result(gp.gp_log_add_func(gp.GP_LOG_ERROR, _heard))


def prepare_driver(library: str, target: str) -> None:
    """Listen to it, and store the target. It applies that as it opens a body, and by default it is RAM.

    A 90D lists no destinations, so once it is on RAM the driver cannot find the card again (config.c:316).
    """
    driver, _ = _loaded(library)
    driver.gp_setting_set(b"ptp2", b"capturetarget", STORED_TARGETS[target])


def cause_since(began: float) -> str | None:
    """The first error that this thread has met since then. Those after it only pass it on."""
    own = (line.text for line in _lines.copy() if line.time >= began and line.thread == threading.get_ident())
    return next((text.rpartition("failed: ")[2] for text in own), None)


def driver_log() -> list[str]:
    return [line.text for line in _lines.copy()]
