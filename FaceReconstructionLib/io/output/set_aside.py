"""Where files go that are in a run's way and are not ours to remove, and how the user is told."""

import logging
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from logging.handlers import BufferingHandler
from pathlib import Path

_PREFIX = "set-aside-"
_NOTE = "Set aside in the folder"
_MOST_NAMED = 4
_log = logging.getLogger("FaceReconstructionLib.set_aside")


def is_set_aside(path: Path) -> bool:
    return re.fullmatch(rf"{_PREFIX}\d+", path.name) is not None


def places(folder: Path) -> Iterator[Path]:
    return (folder / f"{_PREFIX}{number}" for number in count(1))


def new_place(folder: Path) -> Path:
    taken = {path.name.casefold() for path in folder.iterdir()}
    return next(place for place in places(folder) if place.name not in taken)


def repoint(path: Path) -> None:
    """A relative link that has been set aside is one folder deeper, and must still lead to its file."""
    if path.is_symlink() and not path.exists() and not path.readlink().is_absolute():
        target = os.pardir / path.readlink()
        path.unlink()
        path.symlink_to(target)


def listed(names: Collection[str]) -> str:
    shown, more = ", ".join(sorted(names)[:_MOST_NAMED]), len(names) - _MOST_NAMED
    return f"{shown} and {more} more" if more > 0 else shown


def note_of(place: Path, what: str) -> str:
    return f"{_NOTE} {place.name}: {what}."


def is_note_of_set_aside(warning: str) -> bool:
    return warning.startswith(_NOTE)


def announce(note: str) -> None:
    """As a logged warning, which Python prints and Slicer shows unless a program has chosen otherwise."""
    _log.warning("%s", note)


@contextmanager
def announcements() -> Iterator[list[str]]:
    """A list that, once the block has ended, holds what was announced in it."""
    notes: list[str] = []
    handler = BufferingHandler(capacity=2**31)
    _log.addHandler(handler)
    try:
        yield notes
    finally:
        _log.removeHandler(handler)
        notes += [record.getMessage() for record in handler.buffer]
