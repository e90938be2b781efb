"""Finished steps of a training run, kept on disk so that it can resume."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..io.archive import read_archive, write_archive
from ..progress import Progress

T = TypeVar("T")


@dataclass(frozen=True)
class Cache:
    folder: Path
    key: str  # of everything that the steps depend on
    workers: int = -1  # processes for the steps that are per subject; -1 is one per core

    def given(self, *inputs: str) -> "Cache":
        """The cache for steps that also depend on these."""
        return replace(self, key=hashlib.sha256("\n".join([self.key, *inputs]).encode()).hexdigest()[:12])

    def get(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        path = self.folder / f"{name}-{self.key}.zip"
        if not path.exists():
            write_archive(path, compute())
        return read_archive(path, kind)

    def get_all(
        self, jobs: Mapping[str, Callable[[], T]], kind: type[T], progress: Progress, step: str
    ) -> list[T]:
        return in_parallel(
            [partial(self.get, name, kind, job) for name, job in jobs.items()], progress, step, self.workers
        )


def in_parallel(jobs: Sequence[Callable[[], T]], progress: Progress, step: str, workers: int) -> list[T]:
    """The results of jobs, in order, from local processes that share the cores between them."""
    from joblib import Parallel, delayed

    results: list[T] = []
    progress(0, step)
    for result in Parallel(workers, return_as="generator")(delayed(job)() for job in jobs):
        results.append(result)
        progress(len(results) / len(jobs), step)
    return results
