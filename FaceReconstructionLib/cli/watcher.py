"""A sentence even when the program dies without a word.

VTK and OpenBLAS abort when they cannot get memory, and Linux kills a process that takes too much. Nothing
in that process can speak then, so a second, tiny one waits to hear that it ended in an orderly way.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SCRIPT = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if not sys.stdin.read(1):
    sys.exit("The job was stopped before its end, perhaps for lack of memory. Earlier results are safe.")
"""


@contextmanager
def watched() -> Iterator[None]:
    command = [sys.executable, "-I", "-S", "-c", _SCRIPT]
    watcher = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield
    finally:
        watcher.communicate(b".")
