"""A folder holds one whole result, of one run."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from ...memory import enough_memory
from .claims import claimed
from .clearance import Clearance, clearance_for, in_the_way
from .drafts import draft_folder
from .manifest import REPORT_FILE, RESULT_FILE, Manifest, files_in, write_manifest
from .set_aside import announce, listed, new_place
from .swap import DRAFT_PREFIX, recover, swap


@contextmanager
def result_folder(folder: Path, command: str, cases: Collection[Path] = ()) -> Iterator[Path]:
    """A draft to write a result in, with its result.json. It moves into `folder` if the block ends well.

    An earlier result of the same command is replaced, if it is unedited. Any other result, and whatever
    else is in the way, is set aside. `cases` are the folders of a batch's cases, which stay.
    """
    with _draft_in(folder) as draft:
        yield draft
        _commit(folder, draft, clearance_for(folder, command, files_in(draft), cases), command)


@contextmanager
def amending(folder: Path) -> Iterator[Path]:
    """A draft for new versions of some of a result's files, with its result.json. The others stay."""
    with _draft_in(folder) as draft:
        yield draft
        earlier, found = Manifest.read(folder), in_the_way(folder, files_in(draft))
        clearance = Clearance({name for name in found if earlier and earlier.is_unedited(name)})
        if edited := found - clearance.removed:
            clearance.keep(edited, f"the earlier {listed(edited)}, which you may have edited")
        _commit(folder, draft, clearance, earlier.command if earlier else None, earlier)


def retire_result(folder: Path) -> str | None:
    """Sets aside a result that no longer holds, with none in its place. Gives the sentence that says so."""
    if not folder.is_dir():
        return None
    with _draft_in(folder) as draft:
        earlier = Manifest.read(folder)
        if earlier is None:
            return None
        clearance, place = Clearance(), new_place(folder)
        clearance.keep(earlier.present(), "the earlier result")
        swap(folder, draft, clearance, place)
    return clearance.note(place)


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    with enough_memory(), claimed(folder):
        recover(folder)
        with draft_folder(folder, DRAFT_PREFIX) as draft:
            yield draft


def _commit(
    folder: Path, draft: Path, clearance: Clearance, command: str | None, unchanged: Manifest | None = None
) -> None:
    record = json.loads((draft / RESULT_FILE).read_bytes()) | {"command": command}
    place = new_place(folder)
    if clearance.kept:
        record |= {"warnings": [*record["warnings"], clearance.note(place)], "set_aside": place.name}
        _add_warning(draft / REPORT_FILE, clearance.note(place))
    write_manifest(draft, record, unchanged)
    swap(folder, draft, clearance, place)
    if clearance.kept:
        announce(clearance.note(place))


def _add_warning(report: Path, warning: str) -> None:
    """A report's first list is of its warnings."""
    if report.exists():
        report.write_bytes(
            report.read_bytes().replace(b"</ul>", f"<li>{escape(warning)}</li></ul>".encode(), 1)
        )
