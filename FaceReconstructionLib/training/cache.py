"""Finished steps of a training run, kept on disk so that it can resume."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from ..io.archive import read_archive, write_archive
from ..progress import Progress
from ..workers import Workers

T = TypeVar("T")


@dataclass(frozen=True)
class Cache:
    folder: Path
    key: str  # of everything that the steps depend on
    workers: Workers

    def given(self, *inputs: str) -> "Cache":
        """The cache for steps that also depend on these."""
        return replace(self, key=hashlib.sha256("\n".join([self.key, *inputs]).encode()).hexdigest()[:12])

    def get(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        path = self._path(name)
        if not path.exists():
            write_archive(path, compute())
        return read_archive(path, kind)

    def get_all(
        self, jobs: Mapping[str, Callable[[], T]], kind: type[T], progress: Progress, step: str
    ) -> list[T]:
        """Only this process touches the files, so that workers on a cluster need not see them."""
        missing = [name for name in jobs if not self._path(name).exists()]
        progress(0, step)
        for index, result in enumerate(self.workers.each(jobs[name] for name in missing)):
            write_archive(self._path(missing[index]), result)
            progress((index + 1) / len(missing), step)
        return [read_archive(self._path(name), kind) for name in jobs]

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}-{self.key}.zip"
