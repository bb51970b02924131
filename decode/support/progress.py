"""How long work reports to whoever called it."""

from collections.abc import Callable, Iterator, Sequence

Progress = Callable[[str, int, int], None]
"""Called with a label, the steps done and the steps in all. A label may end in details that change, in brackets."""


def quiet(label: str, done: int, total: int) -> None:
    """Report nothing."""


def track[T](items: Sequence[T], label: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(label, done, len(items))
        yield item
    if items:
        progress(label, len(items), len(items))
