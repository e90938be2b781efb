"""The cases of a batch: a folder, a BIDS tree or a table, and what is known of each."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from ...errors import InputError
from ...models.head.attributes import USUAL
from ...models.subject_table import SubjectTable
from ...units import unit_named
from ..case_folders import Case, cases_in_bids, cases_in_folder, is_bids
from ..subject_folder import subject_name
from .attributes import joined, people_in
from .spreadsheets import sheets_of
from .subjects import ID_NAMES, SubjectRows
from .table import find_table

_PATHS = ("path", "filepath", "input", "file", "filename", "scan", "volume", "skull")
_PARTICIPANTS = "participants.tsv"


def read_cases(
    source: Path,
    suffixes: Sequence[str],
    table: Path | None,
    out: Path,
    wanted: Collection[str] = USUAL,
    for_bone: bool = False,
) -> tuple[list[Case], list[str]]:
    """And warnings. `table` gives the `wanted` attributes by id, and `out` is never taken for a case.

    Of a subject's several files, the best for a fit is taken, or else the best `for_bone`.
    """
    if source.name.casefold() == _PARTICIPANTS and is_bids(source.parent):
        source = source.parent
    warnings: list[str] = []
    rows: SubjectRows | None
    if source.is_file():
        cases, rows = _listed(source, suffixes)
    elif is_bids(source):
        cases, warnings = cases_in_bids(source, for_bone)
        rows = None if table else _participants(source, warnings, is_needed=bool(wanted))
    else:
        (cases, warnings), rows = cases_in_folder(source, suffixes, out, for_bone), None
    if not cases:
        raise InputError(
            f"{source} holds no cases: no DICOM folders, and no files ending in {', '.join(suffixes)}."
        )
    name, count = Counter(case.name.casefold() for case in cases).most_common(1)[0]
    if count > 1:  # on Windows and macOS they would share a folder
        raise InputError(f"Two cases are named {name} but for their letter case; rename one.")
    rows = SubjectRows.read(table) if table and table != source else rows
    if rows is None:
        return cases, warnings
    cases, noticed = _with_attributes(cases, rows, wanted)
    return cases, warnings + noticed


def _listed(path: Path, suffixes: Sequence[str]) -> tuple[list[Case], SubjectRows]:
    """Without an id column, a case is named after its file."""
    table = find_table(sheets_of(path), lambda headings: any(one.name in _PATHS for one in headings))
    paths = None if table is None else table.column(_PATHS)
    if table is None or paths is None:
        raise InputError(f"{path} needs a header with an id column and a path column.")
    for row in table.rows:
        if not row[paths]:
            raise table.error(row, f"there is no path for {row[0] or 'this row'}.")
    files = [_located(path.parent, cell) for cell in table.cells(paths)]
    ids = table.column(ID_NAMES, but=paths)
    if ids is None:
        rows = SubjectRows.of(table, [subject_name(file, suffixes) for file in files], (paths,))
    else:
        rows = SubjectRows.of(table, table.cells(ids), (ids, paths))
    return [Case(name, file.resolve()) for name, file in zip(rows.ids, files, strict=True)], rows


def _located(folder: Path, cell: str) -> Path:
    """The table may have been typed on Windows."""
    if "\\" in cell and not (folder / cell).exists():
        return folder / PureWindowsPath(cell).as_posix()
    return folder / cell


def _participants(root: Path, warnings: list[str], is_needed: bool) -> SubjectRows | None:
    if not (root / _PARTICIPANTS).is_file():
        return None
    try:
        sheets = sheets_of(root / _PARTICIPANTS)
        table = find_table(sheets[:1], lambda headings: any(one.name == "participantid" for one in headings))
        column = None if table is None else table.column(["participantid"])
        if table is None or column is None:
            rows = SubjectRows.read(root / _PARTICIPANTS)
        else:  # which may be its only column
            rows = SubjectRows.of(table, table.cells(column), (column,))
    except InputError as error:
        if is_needed:
            raise
        warnings.append(f"The participants were not checked against the scans. {error}")
        return None
    with suppress(OSError, ValueError, AttributeError, TypeError):  # the sidecar is optional
        for name, about in json.loads((root / "participants.json").read_bytes()).items():
            if name.casefold() in USUAL and "Units" in about:
                rows = rows.with_unit(name.casefold(), unit_named(about["Units"]) or about["Units"])
    return rows


def _with_attributes(
    cases: list[Case], rows: SubjectRows, wanted: Collection[str]
) -> tuple[list[Case], list[str]]:
    """In a BIDS tree a row may be of one scan, or of a subject and so of all their scans."""
    people, warnings = people_in(rows, wanted)
    own = SubjectTable(rows.ids).rows_of([case.name for case in cases])
    keys = [
        case.name if row >= 0 else case.subject or case.name for case, row in zip(cases, own, strict=True)
    ]
    by_key, unjoined = joined(people, keys, rows.table.path)
    known = [
        replace(case, attributes=by_key.get(key, case.attributes))
        for case, key in zip(cases, keys, strict=True)
    ]
    return known, warnings + unjoined
