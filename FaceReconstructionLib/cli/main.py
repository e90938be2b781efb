"""Runs a command, and turns its outcome into sentences and an exit status."""

import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import FaceReconstructionLib as library

from ..errors import FaceReconstructionError, InputError
from ..memory import enough_memory
from .arguments import parser
from .progress_bar import ProgressBar
from .watcher import watched

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = vars(parser().parse_args(arguments))
        is_the_program = arguments is None
        with (
            watched() if is_the_program else nullcontext(),
            _without_needless_collection() if is_the_program else nullcontext(),
            _without_native_chatter(),
            _ending_tidily(),
            enough_memory(),
        ):
            _run(options.pop("command"), options)
    except InputError as error:
        return _complain(str(error), BAD_INPUT)
    except (FaceReconstructionError, OSError) as error:
        return _complain(str(error), FAILED)
    except KeyboardInterrupt:
        return _complain("Interrupted.", INTERRUPTED)
    return DONE


@contextmanager
def _without_needless_collection() -> Iterator[None]:
    """Searching SciPy's modules for cycles, as they load and again at the exit, takes a tenth of a second."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.freeze()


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
    from ..io.output import announcements  # not before, so that --help needs no package

    with announcements() as notes:
        if command == "measure":
            result = work(**options)
        else:
            with ProgressBar() as bar:
                result = work(**options, progress=bar)
    if command == "measure":
        print(*("{}: {}".format(*one.row()) for one in result), *notes, sep="\n")
        return
    if command == "export":
        print(f"Quality: {result.verdict.quality}", *result.verdict.warnings, *notes, sep="\n  ")
        print("Saved:", *result.files, sep="\n  ")
        return
    label = {"landmark": "Landmarks", "convert": "Saved"}.get(command, "Report")
    written = Path(options["out"], "report.html") if label == "Report" else Path(options["out"])
    if command == "evaluate":
        for measure, cases, mean, _, least, greatest in (figure.row() for figure in result):
            print(f"{measure}: {mean} (from {least} to {greatest}, n = {cases})")
        for note in notes:
            print(note)
    else:
        verdict = getattr(result, "verdict", result)
        if verdict.quality == "failed":
            see = [f"See {written}."] if label == "Report" else []
            raise FaceReconstructionError(" ".join([verdict.warnings[0], *see, *notes]))
        unsaid = [note for note in notes if note not in verdict.warnings]
        print(f"Quality: {verdict.quality}", *verdict.warnings, *unsaid, sep="\n  ")
    print(f"{label}: {written}")
