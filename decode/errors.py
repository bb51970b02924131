"""The error that users see, and the wording that messages share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class RigError(Exception):
    """A fault of the input or the hardware. Its message gives the subject, the cause and the remedy."""


class DamagedFile(RigError):
    """A file of lfrig's own that does not hold what it should."""


class Note(UserWarning):
    """Something that was assumed or mended in an input, and that its user should know."""


def note(subject: object, message: str) -> None:
    warnings.warn(f"{subject}: {message}", Note, stacklevel=2)


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the name of a file, shot or camera before any RigError raised inside."""
    try:
        yield
    except RigError as error:
        error.args = (f"{subject}: {error}",)
        raise


def explained(error: RigError | OSError) -> str:
    """Without the system's error number."""
    if isinstance(error, RigError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
