"""A user's table of soft-tissue depths."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...models.head.tissue_depths import MARKERS
from ...parameters import public
from ...units import Heading, unit_named
from .numbers import Written
from .spreadsheets import Row, Sheet, sheets_of
from .table import Table, is_units_row

_SHALLOWEST_MM, _DEEPEST_MM = 1.0, 60.0
_DEPTH_WORDS = {"depth", "mean", "average", "thickness", "fstt", "value"}
_OTHER_WORDS = {"n", "count", "number", "no", "size", "index", "id", "age", "sd", "std", "stdev", "se", "sem"}
_OTHER_WORDS |= {"deviation", "error", "min", "minimum", "max", "maximum", "range", "year"}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


_KNOWN = {
    _letters(spelling): name
    for name, marker in MARKERS.items()
    for spelling in (name, marker.code, marker.alias or name)
}


@public
def read_depths(path: str | Path) -> dict[str, float]:
    """Read a table of soft-tissue depths.

    Args:
        path: It has a column of markers' names or codes, and a column of depths.

    Returns:
        Millimetres by marker.

    Raises:
        InputError: The table cannot be read, or a depth is not a plausible one.

    Example:
        ```python
        fr.Reconstruction.on_skull(result.skull, method="markers", depths=fr.read_depths("depths.csv"))
        ```
    """
    path = Path(path)
    table, markers = _table(path)
    names = table.cells(markers)
    values = table.numbers(_depth_column(table, markers), "mm", names, small=True)
    depths: dict[str, float] = {}
    for row, written, depth in zip(table.rows, names, values, strict=True):
        name = _KNOWN.get(_letters(written))
        if name is None:
            raise table.error(row, f"{written!r} is not a marker. The markers are: {', '.join(MARKERS)}.")
        if np.isnan(depth):  # it was left out
            continue
        if name in depths or not _SHALLOWEST_MM <= depth <= _DEEPEST_MM:
            raise table.error(row, f"{name} needs one depth, from {_SHALLOWEST_MM:g} to {_DEEPEST_MM:g} mm.")
        depths[name] = float(depth)
    if not depths:
        raise _no_depths(path)
    return depths


def _table(path: Path) -> tuple[Table, int]:
    """And its column of markers, which is found by what it holds, since there may be no header."""
    sheets = sheets_of(path)
    counts = Counter(
        (number, column)
        for number, sheet in enumerate(sheets)
        for row in sheet.rows
        for column, cell in enumerate(row.cells)
        if _letters(cell) in _KNOWN and _has_number(row)
    )
    if not counts:
        raise _no_depths(path)
    (number, markers), _ = counts.most_common(1)[0]
    sheet = sheets[number]
    first = next(row for row in sheet.rows if _letters(row[markers]) in _KNOWN and _has_number(row))
    headers = [row for row in sheet.rows if row.line < first.line and _may_be_header(row, markers)]
    return (Table.under(headers[-1], sheet) if headers else _without_header(sheet, markers)), markers


def _without_header(sheet: Sheet, markers: int) -> Table:
    start = next(index for index, row in enumerate(sheet.rows) if _is_data(row, markers))
    rows = sheet.rows[start:]
    units = [row for row in sheet.rows[:start] if is_units_row(row)]
    headings = tuple(
        Heading("depth", (), (unit_named(units[-1][column]) or "") if units else "")
        for column in range(max(row.width for row in rows))
    )
    return Table(sheet.path, sheet.separator, headings, rows)


def _may_be_header(row: Row, markers: int) -> bool:
    return row.width > 1 and not _is_data(row, markers) and not is_units_row(row)


def _is_data(row: Row, markers: int) -> bool:
    return _has_number(row) or _letters(row[markers]) in _KNOWN


def _has_number(row: Row) -> bool:
    return any(map(Written.of, row.cells))


def _depth_column(table: Table, markers: int) -> int:
    possible = [
        column
        for column, heading in enumerate(table.headings)
        if column != markers
        and not _OTHER_WORDS & set(heading.words)
        and any(map(Written.of, table.cells(column)))
    ]
    named = [column for column in possible if _DEPTH_WORDS & set(table.headings[column].words)]
    with_unit = [
        column for column in possible if table.unit_of(column) or unit_named(table.headings[column].text)
    ]
    found = named or with_unit or possible
    if len(found) != 1:
        which = (
            f"Columns {' and '.join(str(n + 1) for n in found)} could each be" if found else "No column is"
        )
        raise InputError(f"{table.path}: {which} the depths. Head one column, and only one, depth.")
    return found[0]


def _no_depths(path: Path) -> InputError:
    return InputError(f"{path} has no row of a marker and its depth in millimetres, such as glabella,5.5.")
