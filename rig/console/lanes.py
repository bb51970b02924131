"""The console's background jobs, and what the page is told of them."""

import itertools
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from lfrig.decode.errors import RigError, explained
from lfrig.rig.console.wording import sentence
from lfrig.rig.jobs import JobThread


class Notices:
    """`revision` moves whenever the workspace may have changed."""

    def __init__(self) -> None:
        self._revisions = itertools.count(1)
        self.revision = 0
        self.message: dict[str, Any] | None = None

    def changed(self) -> None:
        self.revision = next(self._revisions)

    def tell(self, text: str, bad: bool = False) -> None:
        self.message = {"text": sentence(text), "bad": bad}


class Lane(JobThread):
    """Its jobs show on the page while they run, and so do their faults."""

    def __init__(self, name: str, notices: Notices) -> None:
        super().__init__(name)
        self.notices = notices
        self.doing: dict[str, Any] | None = None
        self._last: Future[None] | None = None

    @property
    def busy(self) -> bool:
        """From the moment that a job is added."""
        return self._last is not None and not self._last.done()

    def add(self, label: str, job: Callable[[], object]) -> None:
        def shown() -> None:
            self.progress(label, 0, 0)
            try:
                job()
            finally:
                self.doing = None
                self.notices.changed()

        self._last = self.submit(shown)

    def progress(self, label: str, done: int, total: int) -> None:
        self.doing = {"label": label, "done": done, "total": total}

    def failed(self, error: Exception) -> None:
        if isinstance(error, RigError | OSError):
            self.notices.tell(explained(error), bad=True)
        else:  # the page must outlive a fault of lfrig's own
            traceback.print_exception(error)
            self.notices.tell(f"{error!r}. Please report this.", bad=True)
