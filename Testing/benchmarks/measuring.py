"""Time and memory of whole processes."""

import os
import subprocess
import sys
import time


def measure(*command):
    """Seconds, the peak gigabytes of its largest process, and the last line that it printed."""
    # Through a bare Python, since a process starts with the peak of the one that made it.
    done = subprocess.run([sys.executable, __file__, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    *printed, figures = done.stdout.splitlines()
    return (*map(float, figures.split()), printed[-1] if printed else "")


def facerecon(*arguments):
    return measure(sys.executable, "-m", "FaceReconstructionLib", *arguments)[:2]


if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
    print(time.perf_counter() - start, usage.ru_maxrss / 1e6)
    sys.exit(bool(status))
