"""One head's work on several cores. Searches, sampling and compression release the interpreter's lock."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ContextDecorator, ExitStack
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

_MOST_THREADS = 4  # beyond this they only wait for the lock


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """One in a worker process, ours or Dask's, since its siblings have the other cores."""
    return 1 if os.environ.get("OMP_NUM_THREADS") == "1" else min(core_count(), _MOST_THREADS)


class _OneBlasThread(ContextDecorator):
    """One head's matrices are too small to gain from BLAS's threads, which spin and hold up our own.

    It may be entered from several threads at once, and the last to leave restores what the user had.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._limits = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside and os.environ.get("OPENBLAS_NUM_THREADS") != "1" and (pools := _pools()):
                self._limits.enter_context(pools.limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.close()


one_blas_thread = _OneBlasThread()


@cache
def _pools() -> Any:
    """None in Slicer, which lacks the package. Its modules limit their child process by the environment."""
    return find_spec("threadpoolctl") and import_module("threadpoolctl").ThreadpoolController()


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count() - 1, 1))


@one_blas_thread
def together(*tasks: Callable[[], Any]) -> list[Any]:
    """The results of independent tasks, in order. The first error in that order is raised.

    The caller does the first task, and any that no helper has begun. So calls may nest and still use one
    thread for each core. Put the longest first: helpers that are done can then take on parts of it.
    """
    if thread_count() == 1 or len(tasks) <= 1:
        return [task() for task in tasks]
    first, *others = tasks
    futures = [_helpers().submit(task) for task in others]
    try:
        result = first()
        for index, task in enumerate(others):
            if futures[index].cancel():
                futures[index] = _done_here(task)
        return [result, *(future.result() for future in futures)]
    finally:
        wait([future for future in futures if not future.cancel()])


def _done_here(task: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()
    try:
        future.set_result(task())
    except Exception as error:
        future.set_exception(error)
    return future


def in_chunks(work: Callable[[slice], Any], count: int, size: int) -> Any:
    """The arrays that `work` gives for each run of `size` among `count` rows, joined.

    Small temporaries stay in the cache, and need no fresh pages from the system.
    """
    chunks = [partial(work, slice(first, first + size)) for first in range(0, max(count, 1), size)]
    return np.concatenate(together(*chunks))
