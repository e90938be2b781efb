"""One head's work on several cores. Searches, sampling and compression release the interpreter's lock."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

_MOST_THREADS = 4  # beyond this they only wait for the lock


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """One in a worker process, ours or Dask's, since its siblings have the other cores."""
    return 1 if os.environ.get("OMP_NUM_THREADS") == "1" else min(core_count(), _MOST_THREADS)


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """The results of independent tasks, in order. The first error in that order is raised."""
    if thread_count() == 1 or len(tasks) == 1:
        return [task() for task in tasks]
    with ThreadPoolExecutor(thread_count()) as pool:
        return [future.result() for future in [pool.submit(task) for task in tasks]]


def in_chunks(work: Callable[[slice], Any], count: int, size: int) -> Any:
    """The arrays that `work` gives for each run of `size` among `count` rows, joined.

    Small temporaries stay in the cache, and need no fresh pages from the system.
    """
    chunks = [partial(work, slice(first, first + size)) for first in range(0, max(count, 1), size)]
    return np.concatenate(together(*chunks))
