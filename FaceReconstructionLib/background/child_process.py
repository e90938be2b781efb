"""Running jobs in another Python, so that the caller stays responsive and can stop them at once.

The two sides share a private folder. The child is this file, run as a module. It waits a while for
another job, which then needs no start-up and, for a refit, finds the scan ready.
"""

import atexit
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from ..errors import FaceReconstructionError, InputError, PackageError
from ..io.archive import read_archive, read_header, write_archive
from ..io.output import announce, announcements
from ..io.output.locks import acquire, release
from ..memory import enough_memory
from ..progress import Progress
from . import jobs

_POLL_SECONDS = 0.01
_IDLE_SECONDS = 300.0
_REUSE_SECONDS = 270.0  # less, so that no job goes to a child that is about to leave
_BAD_INPUT = "bad input"
_JOB, _ANSWER, _PROGRESS, _LOG, _WANTED = "job", "answer", "progress", "log", "wanted"


class _Child:
    def __init__(self, python: str) -> None:
        self._private = tempfile.TemporaryDirectory(prefix="facerecon-", ignore_cleanup_errors=True)
        self.folder, self.python, self.last_used = Path(self._private.name), python, time.time()
        self._wanted = acquire(self.folder / _WANTED)  # the system frees this if we crash
        with (self.folder / _LOG).open("wb") as log:
            self.process = subprocess.Popen(
                [python, "-m", __name__, self.folder],
                cwd=Path(__file__).parents[2],  # puts the library on the child's path
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # as in the command line
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def is_ready(self, python: str) -> bool:
        return (
            python == self.python
            and self.process.poll() is None
            and time.time() - self.last_used < _REUSE_SECONDS
        )

    def run(self, job: Any, progress: Progress) -> tuple[dict[str, Any], Any]:
        with (self.folder / _PROGRESS).open("w+", encoding="utf-8") as steps:
            write_archive(self.folder / _JOB, job, {"job": type(job).__name__}, compress=False)
            answer, written = self.folder / _ANSWER, "0 Starting\n"
            while not answer.exists():
                if self.process.poll() is not None:
                    logging.error(
                        "The child process wrote:\n%s",
                        (self.folder / _LOG).read_text(encoding="utf-8", errors="replace"),
                    )
                    raise FaceReconstructionError(
                        f"The background process stopped unexpectedly (status {self.process.returncode}), "
                        "perhaps for lack of memory. The log has the details."
                    )
                written += steps.read()
                fraction, step = written.rsplit("\n", 2)[-2].split(" ", 1)
                progress(float(fraction), step)
                time.sleep(_POLL_SECONDS)
        self.last_used, header = time.time(), read_header(answer)
        value = read_archive(answer, str if "error" in header else job.Answer)
        answer.unlink()
        return header, value

    def stop(self) -> None:
        assert self._wanted is not None
        release(self.folder / _WANTED, self._wanted)
        self.process.kill()
        self.process.wait()
        self._private.cleanup()


_waiting: list[_Child] = []


@atexit.register
def stop_child() -> None:
    while _waiting:
        _waiting.pop().stop()


def run_in_child(job: Any, python: str, progress: Progress) -> Any:
    """The job's answer. `progress` is called many times a second, and cancels by raising."""
    progress(0.0, "Starting")
    if not (_waiting and _waiting[0].is_ready(python)):
        stop_child()
    child = _waiting.pop() if _waiting else _Child(python)
    try:
        header, answer = child.run(job, progress)
    except BaseException:
        child.stop()
        raise
    for note in header["notes"]:
        announce(note)
    if "package" in header:
        child.stop()  # it may hold the files that pip is about to replace
        raise PackageError(header["package"], answer)
    _waiting.append(child)
    if "error" in header:
        raise (InputError if header["error"] == _BAD_INPUT else FaceReconstructionError)(answer)
    progress(1.0, "Done")
    return answer


def _is_locked(path: Path) -> bool:
    if not path.exists():  # trying the lock would make the file again
        return False
    try:
        descriptor = acquire(path)
    except OSError:  # its folder has been removed
        return False
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def _exit_when_unwanted(folder: Path) -> None:
    """The caller may have crashed, or have killed only the launcher through which Slicer starts Python."""
    is_wanted = _is_locked if _is_locked(folder / _WANTED) else Path.exists  # some disks have no locks
    while is_wanted(folder / _WANTED):
        time.sleep(0.1)
    shutil.rmtree(folder, ignore_errors=True)  # it may hold a scan
    os._exit(1)


def _serve(folder: Path) -> None:
    threading.Thread(target=_exit_when_unwanted, args=[folder], daemon=True).start()
    last_used = time.time()
    while time.time() - last_used < _IDLE_SECONDS:
        if (folder / _JOB).exists():
            _answer(folder)
            last_used = time.time()
        time.sleep(_POLL_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)


def _answer(folder: Path) -> None:
    header: dict[str, Any] = {}
    with announcements() as notes, (folder / _PROGRESS).open("a", encoding="utf-8") as steps:
        try:
            with enough_memory():
                job = read_archive(folder / _JOB, getattr(jobs, read_header(folder / _JOB)["job"]))
                answer = job.run(
                    lambda fraction, step: print(fraction, *step.split(), file=steps, flush=True)
                )
        except PackageError as error:
            answer, header = error.fault, {"error": "failed", "package": error.package}
        except (FaceReconstructionError, OSError) as error:
            answer, header = str(error), {"error": _BAD_INPUT if isinstance(error, InputError) else "failed"}
    (folder / _JOB).unlink()
    write_archive(folder / _ANSWER, answer, header | {"notes": notes}, compress=False)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
