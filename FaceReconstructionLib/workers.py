"""Per-subject work spread over local processes, or over a Dask cluster."""

import multiprocessing
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any, Self, TypeVar

from .errors import FaceReconstructionError, InputError
from .optional import require
from .progress import Progress
from .threads import core_count

T = TypeVar("T")
Job = Callable[[], T]
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    "VTK_SMP_MAX_THREADS",
)
_MOST_BY_DEFAULT = 8  # each takes up to a gigabyte
_ANSWER_SECONDS = 10  # a scheduler that is silent for this long at the start is not there
_PATIENCE_SECONDS = 30.0  # for a worker to join, or a busy scheduler to answer
_POLL_SECONDS = 1.0


class Workers:
    """Use it in a `with` block. Processes start with the first job, and each has one thread."""

    def __init__(self, count: int | None = None, scheduler: str | None = None) -> None:
        if count is not None and count < 1:
            raise InputError(f"There must be at least one worker, but {count} were asked for.")
        self._count = count or min(core_count(), _MOST_BY_DEFAULT)
        self._scheduler = scheduler
        self._cluster: Any = _connect(scheduler) if scheduler else None
        self._pool: ProcessPoolExecutor | None = None

    @property
    def is_cluster(self) -> bool:
        return self._cluster is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_pool()
        if self._cluster is not None:
            with suppress(OSError):  # it may be lost
                self._cluster.close(timeout=_ANSWER_SECONDS)

    def all(self, jobs: Sequence[Job[T]], progress: Progress, step: str) -> list[T]:
        results: list[T] = []
        progress(0, step)
        for result in self.each(jobs):
            results.append(result)
            progress(len(results) / len(jobs), step)
        return results

    def each(self, jobs: Iterable[Job[T]], if_killed: Callable[[Job[T]], T] | None = None) -> Iterator[T]:
        """Results in order, with only a few jobs in hand however many there are.

        A job whose process dies is tried again. If it is the cause, `if_killed` gives its result.
        """
        running: deque[tuple[Job[T], Any]] = deque()
        for job in jobs:
            running.append((job, self._submit(job)))
            while len(running) > 3 * self._width():
                yield self._oldest(running, if_killed)
        while running:
            yield self._oldest(running, if_killed)

    def _width(self) -> int:
        return self._count if self._cluster is None else max(self._cluster_threads(), 1)

    def _cluster_threads(self) -> int:
        with self._reaching_cluster() as cluster:
            return sum(cluster.nthreads(callback_timeout=_PATIENCE_SECONDS).values())

    def _result_from_cluster(self, future: Any) -> Any:
        """Dask itself would wait for ever for a worker to join."""
        last_staffed = time.monotonic()
        while not future.done():
            with self._reaching_cluster(), suppress(TimeoutError):
                future.exception(timeout=_POLL_SECONDS)
            if future.done() or self._cluster_threads():
                last_staffed = time.monotonic()
            elif time.monotonic() - last_staffed > _PATIENCE_SECONDS:
                raise FaceReconstructionError(
                    f"The Dask scheduler at {self._scheduler} has had no workers for a while. "
                    "Start some with `dask worker`, and run this again to resume."
                )
        with self._reaching_cluster():
            if future.cancelled():
                raise CancelledError
            error = future.exception()
            if error is None:
                return future.result()
        raise error  # the job's own, which says nothing of the cluster

    @contextmanager
    def _reaching_cluster(self) -> Iterator[Any]:
        lost = FaceReconstructionError(
            f"The Dask scheduler at {self._scheduler} was lost. Start it, and run this again to resume."
        )
        if self._cluster.status != "running":
            raise lost
        try:
            yield self._cluster
        except (OSError, CancelledError) as error:
            raise lost from error
        except Exception as error:  # a client that is closing fails in several ways
            if self._cluster.status == "running":
                raise
            raise lost from error

    def _oldest(self, running: deque[tuple[Job[T], Any]], if_killed: Callable[[Job[T]], T] | None) -> T:
        job, future = running.popleft()
        try:
            return future.result() if self._cluster is None else self._result_from_cluster(future)
        except self._deaths():
            pass
        if self._cluster is None:  # Dask has already tried it on other workers
            self._stop_pool()
            try:
                return self._submit(job).result()
            except BrokenExecutor:
                self._stop_pool()
            finally:
                for index, (other, theirs) in enumerate(list(running)):
                    if not theirs.done() or theirs.cancelled() or theirs.exception():
                        running[index] = other, self._submit(other)
        if if_killed is None:
            raise FaceReconstructionError("A worker process died, perhaps for lack of memory. Use fewer.")
        return if_killed(job)

    def _deaths(self) -> type[Exception]:
        return BrokenExecutor if self._cluster is None else sys.modules["distributed"].KilledWorker

    def _submit(self, job: Job[T]) -> Any:
        if self._cluster is not None:
            with self._reaching_cluster() as cluster:
                return cluster.submit(_call, job, pure=False)
        with _as_worker_parent():
            context = multiprocessing.get_context("spawn")
            self._pool = self._pool or ProcessPoolExecutor(self._count, context, _end_with_parent)
            try:
                return self._pool.submit(job)
            except BrokenExecutor as error:  # dealt with when its turn comes
                failed: Future[T] = Future()
                failed.set_exception(error)
                return failed

    def _stop_pool(self) -> None:
        if self._pool is not None:
            for process in list(self._pool._processes.values()):  # a cancel must not wait for running jobs
                process.kill()
            self._pool.shutdown(cancel_futures=True)
        self._pool = None


def _connect(scheduler: str) -> Any:
    try:
        return require("distributed").Client(scheduler, timeout=_ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}.") from error


def _call(job: Job[T]) -> T:
    return job()


@contextmanager
def _as_worker_parent() -> Iterator[None]:
    """A process started in this block has one thread, and does not run the user's script again."""
    main, before = sys.modules["__main__"], {name: os.environ.get(name) for name in _THREAD_LIMITS}
    sys.modules["__main__"] = ModuleType("__main__")
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _end_with_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
