"""Saving so that a failure never damages earlier results."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError

RESULT_FILE = "result.json"
REPORT_FILE = "report.html"


@contextmanager
def result_folder(folder: Path) -> Iterator[Path]:
    """A private folder to write in. Its files move into `folder` only if the block ends well."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
        yield Path(name)
        files = sorted((p for p in Path(name).rglob("*") if p.is_file()), key=lambda p: p.name == RESULT_FILE)
        targets = [folder / file.relative_to(name) for file in files]
        # result.json goes first and returns last, so a folder that has one is never a mix of two runs.
        for target in targets:
            if target.name == RESULT_FILE:
                target.unlink(missing_ok=True)
        for file, target in zip(files, targets, strict=True):
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` only if the block ends well."""
    with result_folder(path.parent) as draft:
        yield draft / path.name


def check_destination(folder: Path, names: Iterable[str], inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, a folder that cannot be made or whose results would replace an input."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so results cannot be written into {folder}.")
    targets = [folder / name for name in (*names, RESULT_FILE, REPORT_FILE)]
    taken = {_identity(target) for target in targets if target.exists()}
    for source in (Path(one) for one in inputs if isinstance(one, str | Path)):
        if source.exists() and _identity(source) in taken:
            raise InputError(f"The results would overwrite the input {source}. Choose another output folder.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
