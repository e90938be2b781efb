"""Running out of memory, in each of the forms that it takes, as one error that users can read."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import FaceReconstructionError

# C++ libraries and the loader say it only in the text of a RuntimeError or an ImportError.
_SIGNS = (
    "bad_alloc",
    "bad allocation",
    "failed to allocate memory",
    "can't start new thread",
    "failed to map segment",
)


class OutOfMemory(FaceReconstructionError, MemoryError):
    """The job needs more memory than is free."""


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not _is_lack_of_memory(error):
            raise
        raise OutOfMemory(
            "There is not enough memory for this job. Close other programs, or use fewer workers or a "
            "smaller input."
        ) from error


def _is_lack_of_memory(error: BaseException | None) -> bool:
    """Causes count too, since a reader takes any failure for a damaged file."""
    if error is None:
        return False
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    if isinstance(error, RuntimeError | ImportError) and any(sign in str(error).lower() for sign in _SIGNS):
        return True
    return _is_lack_of_memory(error.__cause__)
