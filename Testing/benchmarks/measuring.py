"""Time and memory of whole processes."""

import math
import resource
import subprocess
import sys
import threading
import time
from typing import NamedTuple

# -P keeps the current folder off the path, so that PYTHONPATH says whose library runs.
FACERECON = (sys.executable, "-P", "-m", "FaceReconstructionLib")


class Cost(NamedTuple):
    seconds: float = math.nan
    gigabytes: float = math.nan  # the peak of the largest process
    printed: str = ""
    was_stopped: bool = False


def measure(*command, env=None, limit=86400):
    """It is stopped after `limit` seconds. If it fails, a RuntimeError has the end of its output."""
    # Through a bare Python, since a process starts with the peak of the one that made it.
    words = [str(word) for word in (sys.executable, __file__, limit, *command)]
    done = subprocess.run(words, capture_output=True, text=True, env=env)
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr)[-1500:])
    printed, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, gigabytes = map(float, figures.split())
    return Cost(seconds, gigabytes, printed, seconds >= limit)


def facerecon(*arguments):
    """Seconds and gigabytes."""
    return measure(*FACERECON, *arguments)[:2]


if __name__ == "__main__":
    start = time.perf_counter()
    process = subprocess.Popen(sys.argv[2:])
    stopper = threading.Timer(float(sys.argv[1]), process.kill)  # a wait with a timeout would poll
    stopper.start()
    status, seconds = process.wait(), time.perf_counter() - start
    stopper.cancel()
    print(f"\n{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6}")
    sys.exit(status != 0 and seconds < float(sys.argv[1]))
