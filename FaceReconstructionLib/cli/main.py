"""Runs a command, and turns its outcome into sentences and an exit status."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import FaceReconstructionLib as library

from ..errors import FaceReconstructionError, InputError
from .arguments import parser
from .progress_bar import ProgressBar

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = vars(parser().parse_args(arguments))
        with _without_native_chatter(), _ending_tidily():
            _run(options.pop("command"), options)
    except InputError as error:
        return _complain(str(error), BAD_INPUT)
    except (FaceReconstructionError, OSError) as error:
        return _complain(str(error), FAILED)
    except MemoryError:
        return _complain("There is not enough memory for this input.", FAILED)
    except KeyboardInterrupt:
        return _complain("Interrupted.", INTERRUPTED)
    return DONE


@contextmanager
def _without_native_chatter() -> Iterator[None]:
    """ITK's readers write their own complaints straight to standard error, which is kept for our sentence."""
    original = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """A plain kill, as from a job scheduler, then removes drafts and workers as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _complain(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status


def _run(command: str, options: dict[str, Any]) -> None:
    if command not in ("build", "train", "evaluate"):
        # One head's matrices are too small to gain from threads, whose waiting would hold up our own.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    work = getattr(library, command)
    if command == "info":
        print(work(**options))
        return
    if command == "measure":
        print(*("{}: {}".format(*one.row()) for one in work(**options)), sep="\n")
        return
    with ProgressBar() as bar:
        result = work(**options, progress=bar)
    label, written = "Report", Path(options["out"]) / "report.html"
    if command in ("landmark", "convert"):
        label, written = "Landmarks" if command == "landmark" else "Saved", written.parent
    if command == "evaluate":
        for measure, cases, mean, _, least, greatest in (figure.row() for figure in result):
            print(f"{measure}: {mean} (from {least} to {greatest}, n = {cases})")
    else:
        verdict = getattr(result, "verdict", result)
        if verdict.quality == "failed":
            raise FaceReconstructionError(verdict.warnings[0] + f" See {written}." * (label == "Report"))
        print(f"Quality: {verdict.quality}", *verdict.warnings, sep="\n  ")
    print(f"{label}: {written}")
