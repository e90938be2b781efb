"""A run has its destination to itself, and knows before it starts that it can write there."""

import inspect
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from ...errors import FaceReconstructionError, InputError
from ...memory import enough_memory
from . import locks
from .drafts import draft_folder, short_name

P = ParamSpec("P")
T = TypeVar("T")
_FOLDER_LOCK = ".facerecon.lock"
_RETRY_SECONDS = 0.05
_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


def claims_folder(command: Callable[P, T]) -> Callable[P, T]:
    """For a command whose `out` is a folder. Lack of memory, too, then ends it with a sentence."""
    return _claiming(command, claimed)


def claims_file(command: Callable[P, T]) -> Callable[P, T]:
    """For a command whose `out` is one file. Others may write beside it meanwhile."""
    return _claiming(command, claimed_file)


def claimed(folder: Path, patience: float = 0.0) -> AbstractContextManager[None]:
    """Waits up to `patience` seconds for another run to finish with the folder."""
    return _holding(folder, _FOLDER_LOCK, folder, patience)


def claimed_file(path: Path) -> AbstractContextManager[None]:
    return _holding(path.parent, f".facerecon-{short_name(path)}.lock", path, 0.0)


def is_claimed(folder: Path) -> bool:
    """Whether it is this run's output folder, or holds nothing but that, and so is not one of its inputs."""
    folder = folder.resolve()
    locks_inside = [lock for lock in _held.get() if lock.is_relative_to(folder)]
    if any(lock.parent == folder for lock in locks_inside):
        return True
    return bool(locks_inside) and all(path.is_dir() and is_claimed(path) for path in folder.glob("[!.]*"))


def check_writable(folder: Path) -> None:
    """By writing, since permissions say nothing of a full disk, a read-only share or a quota."""
    with _as_destination(folder), draft_folder(folder, ".probe-") as probe:
        (probe / "probe").write_bytes(b"probe")


def _claiming(
    command: Callable[P, T], claim: Callable[[Path], AbstractContextManager[None]]
) -> Callable[P, T]:
    signature = inspect.signature(command)

    @wraps(command)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        out = signature.bind(*arguments, **options).arguments.get("out")
        if not isinstance(out, str | os.PathLike | None):
            raise InputError(f"The output must be a path, but is of type {type(out).__name__}.")
        with enough_memory(), nullcontext() if out is None else claim(Path(out)):
            return command(*arguments, **options)

    return run


@contextmanager
def _holding(folder: Path, lock_name: str, destination: Path, patience: float) -> Iterator[None]:
    lock = Path(os.path.realpath(folder), lock_name)
    if lock in _held.get():
        yield
        return
    with ExitStack() as tidying:
        with _as_destination(folder):
            _make(folder, tidying)
            deadline = time.monotonic() + patience
            while (descriptor := locks.acquire(lock)) is None:
                if time.monotonic() >= deadline:
                    raise FaceReconstructionError(
                        f"Another run is writing to {destination}. Wait for it, or choose another output."
                    )
                time.sleep(_RETRY_SECONDS)
        tidying.callback(locks.release, lock, descriptor)
        check_writable(folder)
        tidying.callback(_held.reset, _held.set(_held.get() | {lock}))
        yield


def _make(folder: Path, tidying: ExitStack) -> None:
    """The folders that are made here go again if the run leaves nothing in them."""
    for path in (*reversed(folder.parents), folder):
        if path.is_file():
            raise InputError(f"{path} is a file, so results cannot be written into {folder}.")
        if not path.exists():
            path.mkdir(parents=True, exist_ok=True)  # another run may just have tidied its parent away
            tidying.callback(_remove_if_empty, path.absolute())


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _as_destination(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Results cannot be written into {folder}: {error.strerror}. Choose another output."
        ) from error
