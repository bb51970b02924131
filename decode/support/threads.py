"""Work on a stream of items with several threads, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, wraps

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


def shared_cache[**Given, Result](size: int) -> Callable[[Callable[Given, Result]], Callable[Given, Result]]:
    """An `lru_cache` for slow work: a thread waits for what another is making, and does not repeat it."""

    def decorate(work: Callable[Given, Result]) -> Callable[Given, Result]:
        lock = threading.Lock()
        cached: Callable[..., Result] = lru_cache(size)(work)

        @wraps(work)
        def in_turn(*given: Given.args, **named: Given.kwargs) -> Result:
            with lock:
                return cached(*given, **named)

        return in_turn

    return decorate
