"""Files are written out of sight, and moved into place once they are whole."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A new folder that goes when the block ends.

    It is not made by tempfile, whose folders are private: on Windows a file keeps the permissions of the
    folder that it was written in, and would lock colleagues out of a shared one.
    """
    draft = parent / f"{prefix}{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_drafts(parent: Path, prefix: str) -> None:
    """Those that a killed run left."""
    for left in parent.glob(f"{prefix}*"):
        shutil.rmtree(left, ignore_errors=True)


def short_name(path: Path) -> str:
    """Stands for a file in the names of its draft and its lock, however long its own name is."""
    return hashlib.sha256(os.fsencode(path.name.casefold())).hexdigest()[:8]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` only if the block ends well.

    What was there is gone, so this is for working files, and for a file that the user has open to edit.
    An output goes through `saving`.
    """
    remove_drafts(path.parent, _draft_prefix(path))
    with written_whole(path) as draft:
        yield draft


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """As `replacing`, without its search for old drafts, which is slow in a folder of thousands of files."""
    with draft_folder(path.parent, _draft_prefix(path)) as draft:
        yield draft / path.name
        (draft / path.name).replace(path)


def _draft_prefix(path: Path) -> str:
    return f".draft-{short_name(path)}-"


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
