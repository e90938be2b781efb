"""Progress on standard output, which leaves standard error to errors."""

import shutil
import sys

_BAR_WIDTH = 24


class ProgressBar:
    """A bar that redraws in a terminal. In a log it is one line for each step and each tenth of the work."""

    def __init__(self) -> None:
        self._in_terminal = sys.stdout.isatty()
        self._last: tuple[str, int] | None = None

    def __call__(self, fraction: float, step: str) -> None:
        filled = round(fraction * _BAR_WIDTH)
        line = f"[{'#' * filled}{'.' * (_BAR_WIDTH - filled)}] {fraction:4.0%} {step}"
        state = step, int(fraction * 10)
        if self._in_terminal:
            self._redraw(line)
        elif state != self._last:
            print(line, flush=True)
        self._last = state

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._in_terminal and self._last:
            self._redraw("")

    def _redraw(self, line: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(line[:width].ljust(width), end="\r", flush=True)
