"""The cases of a batch: a folder, a BIDS tree or a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import InputError
from ...models.head.attributes import Attributes
from ..subject_folder import files_by_subject
from .attributes import attributes_by_subject, read_attribute_table, rows_by_id

_PATHS = ("path", "input", "file", "filename", "scan", "volume", "skull")
_BIDS_KINDS = ("T1w", "ct", "UNIT1", "T2w", "FLAIR", "PDw")  # a session's first kind is used


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    attributes: Attributes = field(default_factory=Attributes)


def read_cases(
    source: Path, suffixes: Sequence[str], table: Path | None, out: Path
) -> tuple[list[Case], list[str]]:
    """And warnings. `table` gives attributes by id, and `out` is never taken for a case."""
    if source.is_file():
        paths, table = _listed(source), table or source
    elif any(source.glob("sub-*/anat")) or any(source.glob("sub-*/ses-*/anat")):
        paths = _in_bids(source)
    else:
        found = files_by_subject(source, suffixes, folders_too=True)
        paths = {
            name: path for name, path in found.items() if not out.resolve().is_relative_to(path.resolve())
        }
    if not paths:
        raise InputError(
            f"{source} holds no cases: no DICOM folders, and no files ending in {', '.join(suffixes)}."
        )
    for name, count in Counter(name.casefold() for name in paths).most_common(1):
        if count > 1:  # on Windows and macOS they would share a folder
            raise InputError(f"Two cases are named {name} but for their letter case; rename one.")
    attributes, warnings = (
        read_attribute_table(source) if table == source else attributes_by_subject(table, list(paths))
    )
    return [
        Case(name, path.resolve(), attributes.get(name, Attributes())) for name, path in paths.items()
    ], warnings


def _listed(table: Path) -> dict[str, Path]:
    rows = rows_by_id(table)
    headings = {heading.casefold(): heading for heading in next(iter(rows.values()))}
    column = next((headings[name] for name in _PATHS if name in headings), None)
    if column is None:
        raise InputError(f"{table} needs a header with an id column and a path column.")
    for name in (name for name, row in rows.items() if not row[column]):
        raise InputError(f"{table} gives no path for {name}.")
    return {name: table.parent / row[column] for name, row in rows.items()}


def _in_bids(root: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for folder in sorted([*root.glob("sub-*/anat"), *root.glob("sub-*/ses-*/anat")]):
        scans = files_by_subject(folder, (".nii.gz", ".nii"))
        kind = next((kind for kind in _BIDS_KINDS if any(name.endswith(f"_{kind}") for name in scans)), None)
        paths |= {
            name: path
            for name, path in scans.items()
            if name.endswith(f"_{kind}") and "_part-phase" not in name
        }
    return paths
