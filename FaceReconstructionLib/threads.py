"""One head's work on several cores. Searches, sampling and compression release the interpreter's lock."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_MOST_THREADS = 4  # beyond this they only wait for the lock


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """One in a worker process, ours or Dask's, since its siblings have the other cores."""
    return 1 if os.environ.get("OMP_NUM_THREADS") == "1" else min(core_count(), _MOST_THREADS)


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """The results of independent tasks, in order. The first error in that order is raised."""
    if thread_count() == 1:
        return [task() for task in tasks]
    with ThreadPoolExecutor(thread_count()) as pool:
        return [future.result() for future in [pool.submit(task) for task in tasks]]
