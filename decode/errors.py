"""The error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class RigError(Exception):
    """A fault of the input or the hardware. Its message gives the subject, the cause and the remedy."""


class DamagedFile(RigError):
    """A file of lfrig's own that does not hold what it should."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the name of a file, shot or camera before any RigError raised inside."""
    try:
        yield
    except RigError as error:
        error.args = (f"{subject}: {error}",)
        raise
