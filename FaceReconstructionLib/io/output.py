"""Saving so that a failure never damages earlier results."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from ..errors import InputError

RESULT_FILE = "result.json"
REPORT_FILE = "report.html"
_EARLIER = "earlier-result.facerecon"  # exists only while files are being swapped


@contextmanager
def result_folder(folder: Path, replaces: Iterable[str] = ()) -> Iterator[Path]:
    """A private folder to write in. Its files move into `folder` only if the block ends well.

    An earlier result's own files that match `replaces` go too, or they would pass for this one's.
    """
    with _draft(folder, ".unfinished-") as draft:
        _restore(folder)
        yield draft
        names = [path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()]
        stale = [name for name in _listed(folder) if any(fnmatch(name, pattern) for pattern in replaces)]
        # result.json leaves first and arrives last, so a folder that has one is never a mix of two runs.
        names.sort(key=lambda name: (Path(name).name == RESULT_FILE, name == RESULT_FILE))
        try:
            for name in (*reversed(names), *stale):
                if (folder / name).is_file():
                    _move(folder / name, folder / _EARLIER / name)
            for name in names:
                _move(draft / name, folder / name)
        finally:
            _restore(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` only if the block ends well."""
    with _draft(path.parent, f".draft-{hashlib.sha256(bytes(path.absolute())).hexdigest()[:8]}-") as draft:
        yield draft / path.name
        (draft / path.name).replace(path)


@contextmanager
def _draft(folder: Path, prefix: str) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{prefix}*"):  # by a run that was killed
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as name:
        yield Path(name)


def _restore(folder: Path) -> None:
    """Puts back the result that was set aside, unless a whole new one has taken its place."""
    earlier = folder / _EARLIER
    if earlier.exists() and not (folder / RESULT_FILE).exists():
        files = (path for path in earlier.rglob("*") if path.is_file())
        for path in sorted(files, key=lambda path: (path.name == RESULT_FILE, path.parent == earlier)):
            _move(path, folder / path.relative_to(earlier))
    shutil.rmtree(earlier, ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _listed(folder: Path) -> list[str]:
    try:
        names = json.loads((folder / RESULT_FILE).read_bytes())["files"]
        return [name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def check_destination(folder: Path, names: Iterable[str], inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, a folder that cannot be made or whose results would replace an input."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so results cannot be written into {folder}.")
    targets = [folder / name for name in (*names, RESULT_FILE, REPORT_FILE)]
    for target in filter(Path.is_dir, targets):
        raise InputError(f"{target} is a folder, so a result of that name cannot be written.")
    taken = {_identity(target) for target in targets if target.exists()}
    for source in (Path(one) for one in inputs if isinstance(one, str | Path)):
        if source.exists() and _identity(source) in taken:
            raise InputError(f"The results would overwrite the input {source}. Choose another output folder.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
