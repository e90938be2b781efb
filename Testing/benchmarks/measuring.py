"""Time and memory of whole processes."""

import math
import resource
import subprocess
import sys
import time
from typing import NamedTuple

# -P keeps the current folder off the path, so that PYTHONPATH says whose library runs.
FACERECON = (sys.executable, "-P", "-m", "FaceReconstructionLib")


class Cost(NamedTuple):
    seconds: float = math.nan
    gigabytes: float = math.nan  # the peak of the largest process
    printed: str = ""  # its last line
    was_stopped: bool = False


def measure(*command, env=None, limit=86400):
    """It is stopped after `limit` seconds. If it fails, a RuntimeError has the end of its output."""
    # Through a bare Python, since a process starts with the peak of the one that made it.
    words = [str(word) for word in (sys.executable, __file__, limit, *command)]
    done = subprocess.run(words, capture_output=True, text=True, env=env)
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr)[-1500:])
    *printed, figures = done.stdout.strip().splitlines()
    seconds, gigabytes = map(float, figures.split())
    lines = [line for line in printed if line]
    return Cost(seconds, gigabytes, lines[-1] if lines else "", seconds >= limit)


def facerecon(*arguments):
    """Seconds and gigabytes."""
    return measure(*FACERECON, *arguments)[:2]


if __name__ == "__main__":
    start = time.perf_counter()
    try:
        status = subprocess.run(sys.argv[2:], timeout=float(sys.argv[1])).returncode
    except subprocess.TimeoutExpired:
        status = 0
    seconds = time.perf_counter() - start
    print(f"\n{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6}")
    sys.exit(bool(status))
