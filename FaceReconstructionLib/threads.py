"""Per-subject work on several cores. Searches and sparse algebra release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_MOST_THREADS = 4  # beyond this they only wait for the lock


def threaded_map(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order. Unlike `Executor.map`, it holds only a few items at once, however many there are."""
    count = min(os.cpu_count() or 1, _MOST_THREADS)
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(count) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > count:
                yield running.popleft().result()
        yield from (future.result() for future in running)
