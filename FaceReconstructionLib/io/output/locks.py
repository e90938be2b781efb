"""A lock that the operating system holds, and so frees when its process is killed."""

import os
import sys
from contextlib import suppress
from pathlib import Path

_FOR_EVERYONE = 0o666  # a colleague must be able to take over the file of a run that was killed

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def acquire(path: Path) -> int | None:
    """The descriptor to release, or None if another holds the lock."""
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), _FOR_EVERYONE)
        try:
            _lock(descriptor)
        except (BlockingIOError, PermissionError):  # the second is Windows's
            os.close(descriptor)
            return None
        except OSError:  # some clusters' file systems have no locks, and must still be usable
            return descriptor
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                with suppress(OSError):
                    path.chmod(_FOR_EVERYONE)
                return descriptor
        os.close(descriptor)  # its last holder removed the file after we had opened it


def release(path: Path, descriptor: int) -> None:
    if sys.platform == "win32":  # which removes no open file, and so none that another has just taken
        os.close(descriptor)
        with suppress(OSError):
            path.unlink()
    else:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)
