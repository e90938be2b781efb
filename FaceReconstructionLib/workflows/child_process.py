"""Running a job in another Python, so that the caller stays responsive and can stop it at once.

The two sides share a private folder. The child is this file, run as a module.
"""

import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from ..errors import FaceReconstructionError, InputError
from ..io.archive import read_archive, read_header, write_archive
from ..progress import Progress
from . import jobs

_POLL_SECONDS = 0.02
_BAD_INPUT = 2
_JOB, _ANSWER, _ERROR, _PROGRESS, _LOG, _WANTED = "job", "answer", "error", "progress", "log", "wanted"


def run_in_child(job: Any, python: str, progress: Progress) -> Any:
    """The job's answer. `progress` is called many times a second, and cancels by raising."""
    with tempfile.TemporaryDirectory(prefix="facerecon-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        progress(0.0, "Starting")
        write_archive(folder / _JOB, job, {"job": type(job).__name__}, compress=False)
        (folder / _WANTED).touch()
        with (folder / _LOG).open("wb") as log, (folder / _PROGRESS).open("w+", encoding="utf-8") as steps:
            child = subprocess.Popen(
                [python, "-m", __name__, name],
                cwd=Path(__file__).parents[2],  # puts the library on the child's path
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            try:
                written = "0 Starting\n"
                while child.poll() is None:
                    written += steps.read()
                    fraction, step = written.rsplit("\n", 2)[-2].split(" ", 1)
                    progress(float(fraction), step)
                    time.sleep(_POLL_SECONDS)
            finally:
                (folder / _WANTED).unlink()
                child.kill()
                child.wait()
        if (folder / _ANSWER).exists():
            progress(1.0, "Done")
            return read_archive(folder / _ANSWER, job.Answer)
        if (folder / _ERROR).exists():
            kind = InputError if child.returncode == _BAD_INPUT else FaceReconstructionError
            raise kind((folder / _ERROR).read_text(encoding="utf-8"))
        logging.error(
            "The child process wrote:\n%s", (folder / _LOG).read_text(encoding="utf-8", errors="replace")
        )
        raise FaceReconstructionError(
            f"The background process stopped unexpectedly (status {child.returncode}), "
            "perhaps for lack of memory. The log has the details."
        )


def _serve(folder: Path) -> int:
    def exit_when_unwanted() -> None:
        # Slicer starts Python through a launcher, and killing a launcher can leave its child running.
        while (folder / _WANTED).exists():
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=exit_when_unwanted, daemon=True).start()
    job = read_archive(folder / _JOB, getattr(jobs, read_header(folder / _JOB)["job"]))
    with (folder / _PROGRESS).open("a", encoding="utf-8") as steps:
        try:
            answer = job.run(lambda fraction, step: print(fraction, *step.split(), file=steps, flush=True))
        except FaceReconstructionError as error:
            (folder / _ERROR).write_text(str(error), encoding="utf-8")
            return _BAD_INPUT if isinstance(error, InputError) else 1
    write_archive(folder / _ANSWER, answer, compress=False)
    return 0


if __name__ == "__main__":
    sys.exit(_serve(Path(sys.argv[1])))
