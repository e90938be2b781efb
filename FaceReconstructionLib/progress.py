"""The one callback through which long work reports progress and is cancelled."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the fraction done and the current step. It cancels by raising `Cancelled`."""


def silent(fraction: float, step: str) -> None:
    """The callback for callers who want no progress."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a sub-task that takes from `start` to `end` of the whole."""

    def report(fraction: float, step: str) -> None:
        if step != "Done" or end == 1:  # only the whole is done
            progress(start + fraction * (end - start), step)

    return report
