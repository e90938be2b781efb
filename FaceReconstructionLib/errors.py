"""The errors that users are meant to read. Each message is one or two plain sentences."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import TypeVar

from .progress import Progress, silent

T = TypeVar("T")


class FaceReconstructionError(Exception):
    """The job could not be done. Every error that the library means users to read is one of these.

    Example:
        ```python
        try:
            fr.fit("t1.nii.gz", "fitted")
        except fr.FaceReconstructionError as error:
            print(error)
        ```
    """


class InputError(FaceReconstructionError):
    """A file or value that the user gave cannot be used. The message names it, and says why.

    Example:
        ```python
        try:
            scan = fr.read_volume("dicom-folder")
        except fr.InputError as error:
            print(error)  # lists the series to choose from
        ```
    """


class PackageError(FaceReconstructionError):
    """A feature needs an optional package that is missing, or that does not load.

    Attributes:
        package: Its name for pip.
        fault: Why it does not load; empty if it is not installed.

    Example:
        ```python
        try:
            fr.read_surface_model("femur.h5")
        except fr.PackageError as error:
            print(error.package)
        ```
    """

    def __init__(self, package: str, fault: str = "") -> None:
        super().__init__(package, fault)
        self.package, self.fault = package, fault

    def __str__(self) -> str:
        if self.fault:
            mend = f"pip install --force-reinstall {self.package}"
            return f"{self.package} is installed but does not load ({self.fault}). Mend it with: {mend}"
        return f"This needs {self.package}. Install it with: pip install {self.package}"


class Cancelled(FaceReconstructionError):
    """Raised by a progress callback to stop the work. Earlier results stay as they were.

    Example:
        ```python
        def progress(fraction, step):
            if time.monotonic() > deadline:
                raise fr.Cancelled

        fr.fit("t1.nii.gz", progress=progress)
        ```
    """


def wrong_type(name: str, wanted: str, given: object) -> InputError:
    return InputError(f"`{name}` must be {wanted}, but is of type {type(given).__name__}.")


def check_type(given: object, kind: type | UnionType, name: str, wanted: str) -> None:
    """`name` is the parameter's, and `wanted` says `kind` in words."""
    if not isinstance(given, kind):
        raise wrong_type(name, wanted, given)


def checked_path(given: object, name: str) -> Path:
    """`name` is the parameter's."""
    if not isinstance(given, str | PathLike):
        raise wrong_type(name, "a path", given)
    return Path(given)


@contextmanager
def naming(source: Path | str | None) -> Iterator[None]:
    """Puts a file's or a subject's name before errors from code that sees only its contents."""
    try:
        yield
    except FaceReconstructionError as error:
        if source is None or isinstance(error, Cancelled | PackageError):
            raise
        raise type(error)(f"{source}: {error}") from error


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Bad input ends the block, but is only added to the list."""
    try:
        yield
    except InputError as error:
        problems.append(str(error))


def all_checked(inputs: Sequence[T], check: Callable[[T], object], progress: Progress = silent) -> None:
    """Raises one error that lists every input's problem, so that one round of mending is enough."""
    problems: list[str] = []
    for index, one in enumerate(inputs):
        progress(index / len(inputs), "Checking the inputs")
        with collecting(problems):
            check(one)
    if problems:
        raise InputError("\n".join(problems))
