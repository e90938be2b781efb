"""Refusing, before any long work, a destination where the results would displace their own input."""

from collections.abc import Iterable
from pathlib import Path

from ...errors import InputError
from .claims import check_writable
from .clearance import in_the_way
from .manifest import REPORT_FILE, RESULT_FILE, Manifest


def check_destination(folder: Path, names: Iterable[str], inputs: Iterable[object] = ()) -> None:
    """For a result folder, which will get these names. Inputs that are not paths are passed over."""
    if not folder.is_dir():
        return
    names = [*names, RESULT_FILE, REPORT_FILE]
    for inner in {(folder / name).parent for name in names} - {folder}:
        if inner.is_dir():
            check_writable(inner)
    earlier = Manifest.read(folder)
    _check(folder, names, earlier.present() if earlier else set(), inputs)


def check_output_file(path: Path, inputs: Iterable[object] = ()) -> None:
    if path.parent.is_dir():
        _check(path.parent, [path.name], set(), inputs)


def _check(folder: Path, names: list[str], earlier: set[str], inputs: Iterable[object]) -> None:
    for name in names:
        if (folder / name).is_dir():
            raise InputError(f"{folder / name} is a folder, so a result of that name cannot be written.")
    leaving = (folder / name for name in in_the_way(folder, names) | earlier)
    taken = {_identity(path) for path in leaving if path.exists()}
    for source in inputs:
        if isinstance(source, str | Path) and Path(source).exists() and _identity(Path(source)) in taken:
            raise InputError(f"The results would overwrite the input {source}. Choose another output folder.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
