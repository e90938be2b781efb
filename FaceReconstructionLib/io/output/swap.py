"""Exchanging a folder's files for a draft's, so that a kill at any instant can be undone.

result.json leaves first and arrives last, so a folder that has one is never a mix of two runs.
"""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..digests import digest_of_file
from .clearance import Clearance
from .drafts import move, remove_drafts
from .manifest import RESULT_FILE, files_in
from .set_aside import announce, new_place, note_of, repoint

DRAFT_PREFIX = ".unfinished-"
_EARLIER = "earlier-result.facerecon"  # exists only while files are being swapped
_ARRIVING = ".arriving.json"  # in the draft: what an undo must take back


def swap(folder: Path, draft: Path, clearance: Clearance, place: Path) -> None:
    """What the clearance keeps ends up in `place`."""
    earlier = folder / _EARLIER
    leaving = _results_last(clearance.removed | clearance.kept)
    arriving = {name: digest_of_file(draft / name) for name in _results_last(files_in(draft))}
    (draft / _ARRIVING).write_text(json.dumps(arriving), encoding="utf-8")
    try:
        earlier.mkdir()
        for name in reversed(leaving):
            move(folder / name, earlier / name)
        for name in arriving:
            move(draft / name, folder / name)
    except BaseException:
        recover(folder)
        raise
    for name in clearance.removed:
        (earlier / name).unlink()
    _remove_emptied(earlier, clearance.removed)
    _remove_emptied(folder, leaving)
    if clearance.kept:
        earlier.rename(place)
        for name in clearance.kept:
            repoint(place / name)
    else:
        earlier.rmdir()


def recover(folder: Path) -> None:
    """Undoes a swap that was cut short, and removes drafts. The caller holds the folder's claim."""
    if (folder / _EARLIER).is_dir():
        _undo(folder)
    remove_drafts(folder, DRAFT_PREFIX)


def _undo(folder: Path) -> None:
    earlier = folder / _EARLIER
    if not (folder / RESULT_FILE).exists():
        for draft in folder.glob(f"{DRAFT_PREFIX}*"):
            _take_back(draft, folder)
        _put_back(earlier, folder)
    if any(path.is_symlink() or not path.is_dir() for path in earlier.rglob("*")):
        place = earlier.rename(new_place(folder))
        announce(note_of(place, "files that an interrupted run was replacing"))
    else:
        shutil.rmtree(earlier)


def _take_back(draft: Path, folder: Path) -> None:
    """Those of the draft's files that had arrived, unless they have been edited since."""
    with suppress(FileNotFoundError):
        arriving = json.loads((draft / _ARRIVING).read_bytes())
        for name, written in arriving.items():
            path = folder / name
            if not (draft / name).exists() and path.is_file() and digest_of_file(path) == written:
                move(path, draft / name)
        _remove_emptied(folder, arriving)


def _put_back(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir(), key=lambda path: path.name == RESULT_FILE):
        home = target / path.name
        if not os.path.lexists(home):
            path.rename(home)
        elif path.is_dir() and home.is_dir() and not path.is_symlink():
            _put_back(path, home)


def _results_last(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (Path(name).name == RESULT_FILE, name == RESULT_FILE, name))


def _remove_emptied(root: Path, names: Iterable[str]) -> None:
    """The folders that these files were in, where nothing else is."""
    for parent in sorted({parent for name in names for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (root / parent).rmdir()
