"""An output that is one file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..digests import digest_of_file
from .claims import claimed_file
from .clearance import in_the_way
from .drafts import move, replacing, short_name
from .manifest import RESULT_FILE
from .set_aside import announce, listed, note_of, places, repoint

_LEDGER = ".facerecon-written"  # a line for each single file that we have written in the folder


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` if the block ends well. What was there is set aside, unless we wrote it."""
    with claimed_file(path):
        with replacing(path) as draft:
            yield draft
            entry = _entry(draft)
            known = {entry, *_entries(path.parent)}
            found = (path.parent / name for name in in_the_way(path.parent, [path.name]))
            _set_aside([one for one in found if one.name != path.name or _entry(one) not in known])
        # Without its line, the file is only set aside when it need not have been.
        with suppress(OSError), (path.parent / _LEDGER).open("a", encoding="ascii") as ledger:
            print(entry, file=ledger)


def _entry(path: Path) -> str:
    """Empty for a link or a folder, which we never write."""
    return f"{short_name(path)} {digest_of_file(path)}" if path.is_file() and not path.is_symlink() else ""


def _entries(folder: Path) -> list[str]:
    try:
        return [line for line in (folder / _LEDGER).read_text("ascii", "replace").splitlines() if line]
    except OSError:
        return []


def _set_aside(paths: list[Path]) -> None:
    """Single files share a place, so that a loop over a hundred of them does not make a hundred."""
    if not paths:
        return
    names = [path.name for path in paths]
    place = next(place for place in places(paths[0].parent) if _has_room(place, names))
    for path in paths:
        move(path, place / path.name)
        repoint(place / path.name)
    announce(note_of(place, f"the earlier {listed(names)}, which may hold your work"))


def _has_room(place: Path, names: list[str]) -> bool:
    if not os.path.lexists(place):
        return True
    return place.is_dir() and not place.is_symlink() and not in_the_way(place, [*names, RESULT_FILE])
