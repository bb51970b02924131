"""Work on a stream of items with several threads, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from lfrig.decode.support.cores import usable_cores

MOST_THREADS = 4  # by default; each may hold a full-size shot, and run its kernels on all the cores


def mapped[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """In order. Unlike a pool's `map`, it takes an item only just before it is needed."""
    threads = threads or min(usable_cores(), MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
