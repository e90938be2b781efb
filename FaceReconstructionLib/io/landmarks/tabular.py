"""Landmarks with a row for each point: spreadsheets, and Slicer's .fcsv."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median_high

import numpy as np

from ...errors import InputError
from ...geometry.vectors import Array
from ...units import Heading
from ..tables.numbers import Written, is_missing, is_number, number
from ..tables.spreadsheets import Row, Sheet, read_text, sheets_of
from ..tables.table import Table, find_table, is_units_row
from .point_list import Point, PointList

_LABELS = ("label", "name", "landmark", "landmarkname", "point", "pointname", "id")
_FILLERS = {"coord", "coords", "coordinate", "pos", "position", "axis"}
_SIDES = (("right", "left"), ("anterior", "posterior"), ("superior", "inferior"))
_DIRECTIONS = {word: side for sides in _SIDES for side in sides for word in (side, side[0])}
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_FEWEST_SUMMED = 3  # with fewer, a point may be the sum of the others by chance
_YES, _NO = ("", "1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")
_FCSV_LABEL, _FCSV_DESCRIPTION, _FCSV_STATUS = 11, 12, 14
_FCSV_DEFINED, _FCSV_MISSING = 2, 3


def table_points(path: Path, axes: str = "xyz", unit: str = "mm") -> PointList:
    """Columns headed by the axes or, with no such header, rows of an optional name and numbers."""
    sheets = sheets_of(path)
    uncommented = [replace(one, rows=_without_comments(one.rows, axes)) for one in sheets]
    table = find_table(uncommented, lambda headings: _axis_names(headings, axes) is not None)
    if table is None:
        table = _without_header(sheets, axes)
    if not table.rows:
        raise InputError(f"{path} has a header but no points.")
    return _points(table, axes, unit)


def fcsv_points(path: Path) -> PointList:
    # Slicer has saved files with a carriage return left in the middle of each row.
    text = re.sub(r"\r+(?=,)", "", read_text(path, newline=""))
    sheets = [
        replace(one, rows=[row for row in one.rows if not row[0].startswith("#")])
        for one in sheets_of(path, text)
    ]
    sheet = max(sheets, key=lambda one: sum(is_number(row[2]) for row in one.rows))
    frame = re.search(r"(?i)CoordinateSystem *= *(\w+)", text)
    is_oldest = frame is None and "file version" not in text.casefold()  # label, x, y, z, in RAS
    if is_oldest and not sheet.rows:
        raise InputError(f"{path} is empty.")
    label = 0 if is_oldest else _FCSV_LABEL
    headings = ["", *"xyz", *[""] * max((row.width for row in sheet.rows), default=0)]
    table = Table(path, sheet.separator, tuple(map(Heading.of, headings)), sheet.rows)
    for row in table.rows:
        if len(row.cells) <= label or not (row[1] or row[2] or row[3]):
            raise table.error(row, "this is not a point as Slicer writes one.")
    names, points = table.cells(label), []
    for row, name, position in zip(table.rows, names, _positions(table, [1, 2, 3], "mm", names), strict=True):
        status = number(row[_FCSV_STATUS]) if row[_FCSV_STATUS] else _FCSV_DEFINED
        placed = position.tolist() if status == _FCSV_DEFINED else None
        points.append(Point(name, placed, row[_FCSV_DESCRIPTION], status == _FCSV_MISSING))
    return PointList(points, is_oldest or is_ras(path, frame[1] if frame else "LPS"))


def is_ras(path: Path, frame: str) -> bool:
    """Slicer names a frame by letters or, in old files, by a number."""
    if frame.upper() not in ("RAS", "0", "LPS", "1"):
        raise InputError(f"{path} is in the coordinate system {frame}, but LPS or RAS is needed.")
    return frame.upper() in ("RAS", "0")


def _axis(heading: Heading) -> str:
    name = "".join(word for word in heading.words if word not in _FILLERS)
    return _DIRECTIONS.get(name, name)


def _axis_names(headings: Sequence[Heading], axes: str) -> list[str] | None:
    """The letters of `axes` if the headings have them, or else an anatomical direction for each."""
    names = set(map(_axis, headings))
    if names >= set(axes):
        return list(axes)
    sides = [[side for side in pair if side in names] for pair in _SIDES]
    return (
        [found[0] for found in sides]
        if len(axes) == len(sides) and all(len(found) == 1 for found in sides)
        else None
    )


def _without_comments(rows: list[Row], axes: str) -> list[Row]:
    """NumPy writes its header as a comment, and a point may be named #1."""

    def is_comment(row: Row) -> bool:
        if not row[0].startswith("#"):
            return False
        is_point = re.match(r"#\S", row[0]) and _count_numbers(row) >= len(axes)
        return not is_point and not _axis_names(list(map(Heading.of, row.cells)), axes)

    return [row for row in rows if not is_comment(row)]


def _without_header(sheets: Sequence[Sheet], axes: str) -> Table:
    count = len(axes)
    sheets = [
        replace(one, rows=[row for row in one.rows if not re.match(r"#(?!\d)", row[0])]) for one in sheets
    ]
    sheet = max(sheets, key=lambda one: sum(map(_count_numbers, one.rows)))
    needed = f"needs a row for each point: a name if you like, then {', '.join(axes)}"
    width = median_high([row.width for row in sheet.rows if _count_numbers(row)] or [0])
    if width not in (count, count + 1):
        raise InputError(f"{sheet.path} {needed}; or else a header that names those columns.")
    start = next(index for index, row in enumerate(sheet.rows) if not _is_title(row, sheet, width, count))
    headings = [Heading.of(name) for name in ("label", *axes)[-width:]]
    for title in sheet.rows[:start]:
        if title.width == width:  # headings that we do not know, but perhaps with units that we do
            units = [
                Heading.of(f"({cell.strip('()[]')})" if is_units_row(title) else cell).unit
                for cell in title.cells
            ]
            headings = [
                replace(one, unit=unit or one.unit) for one, unit in zip(headings, units, strict=False)
            ]
    table = Table(sheet.path, sheet.separator, tuple(headings), sheet.rows[start:])
    for row in table.rows:
        if len(row.cells) < width:
            raise table.error(row, f"the table {needed}.")
    if width > count and _may_start_with_a_coordinate(table):
        raise InputError(
            f"{sheet.path} has {width} columns of numbers. Head them, to say which are {', '.join(axes)}."
        )
    return table


def _count_numbers(row: Row) -> int:
    return sum(Written.of(cell) is not None for cell in row.cells)


def _is_title(row: Row, sheet: Sheet, width: int, count: int) -> bool:
    """A spreadsheet pads a title with empty cells, and it then looks like a point that was left out."""
    if _count_numbers(row):
        return False
    coordinates = row.cells[width - count :]
    if len(row.cells) < width or not all(map(is_missing, coordinates)):
        return True
    if any(coordinates):
        return False
    if all(other.line != row.line + 1 for other in sheet.rows):  # an empty row sets it apart
        return True
    raise InputError(
        f"{sheet.path}, line {row.line}: {row[0]!r} may be a title or a missing point. "
        "Remove it, or write NA for its coordinates."
    )


def _may_start_with_a_coordinate(table: Table) -> bool:
    """Numbers that name points are whole, and it is they that count up."""
    first, last = table.cells(0), table.cells(len(table.headings) - 1)
    if not all(map(is_number, first)):
        return False
    counting = [[str(n) for n in range(start, start + len(first))] for start in (0, 1)]
    is_whole = all(number(cell).is_integer() for cell in first)
    return not is_whole or (len(first) > 1 and last in counting and first not in counting)


def _points(table: Table, axes: str, unit: str) -> PointList:
    found = _axis_names(table.headings, axes) or []
    columns = [column for name in found for column, one in enumerate(table.headings) if _axis(one) == name]
    if len(columns) > len(axes):
        raise InputError(f"{table.path} has two columns for one axis, but a row must hold one point.")
    for row in table.rows:
        if len(row.cells) <= min(columns) or (len(row.cells) == 1 and len(table.headings) > 1):
            raise table.error(row, f"{row[0]!r} has no cells for its coordinates.")
    frames = {table.headings[column].unit.upper() for column in columns} & {"RAS", "LPS"}  # as in x (RAS)
    if frames:
        headings = (replace(one, unit="") if one.unit.upper() in frames else one for one in table.headings)
        table = replace(table, headings=tuple(headings))
    if len(table.headings) > len(axes) and _is_row_of_dashes(table.rows[0]):  # for columns without a unit
        table = replace(table, rows=table.rows[1:])
    names = _names(table, columns)
    positions, in_ras = _positions(table, columns, unit, names), "RAS" in frames if frames else None
    if found != list(axes):
        positions, in_ras = (
            positions * [1 if side == pair[0] else -1 for side, pair in zip(found, _SIDES, strict=True)],
            True,
        )
    defined, description = table.column(["defined"]), table.column(["description"])
    points = [
        Point(
            name,
            position.tolist() if defined is None or _is_yes(table, row, defined) else None,
            "" if description is None else row[description],
        )
        for row, name, position in zip(table.rows, names, positions, strict=True)
    ]
    return PointList(points, in_ras)


def _is_row_of_dashes(row: Row) -> bool:
    return set(row.cells) <= {"", "-"}


def _names(table: Table, coordinates: Sequence[int]) -> list[str]:
    """From the column so headed, or else a first column that is nothing else, or else their numbers."""
    column = table.column(_LABELS)
    if column is None and 0 not in coordinates and table.headings[0].name not in ("defined", "description"):
        cells = table.cells(0)
        is_unnamed_or_words = not table.headings[0].text or not any(map(is_number, cells))
        column = 0 if is_unnamed_or_words and len(set(cells)) == len(cells) else None
    cells = [""] * len(table.rows) if column is None else table.cells(column)
    return [unicodedata.normalize("NFC", cell) or str(index) for index, cell in enumerate(cells, 1)]


def _positions(table: Table, columns: Sequence[int], unit: str, names: Sequence[str]) -> Array:
    for row, name in zip(table.rows, names, strict=True):
        if {row[0].casefold().rstrip(":"), name.casefold().rstrip(":")} & set(_SUMMARIES):
            raise table.error(row, "this total or mean of the other rows is not a point. Remove it.")
    positions = np.column_stack([table.numbers(column, unit, names, small=True) for column in columns])
    for row, name, missing in zip(table.rows, names, np.isnan(positions), strict=True):
        if not missing.all() and not all(row[column] for column in columns):
            raise table.error(row, f"point {name} has only some of its coordinates. Give all or none.")
    could_be_told = len(positions) > _FEWEST_SUMMED and np.any(positions[-1] % 1)
    if could_be_told and np.allclose(np.nansum(positions[:-1], axis=0), positions[-1], rtol=1e-5, atol=0):
        raise table.error(table.rows[-1], "this is the total of the other rows, and not a point. Remove it.")
    return positions


def _is_yes(table: Table, row: Row, column: int) -> bool:
    answer = row[column].casefold()
    if answer not in (*_YES, *_NO):
        raise table.error(row, f"{table.headings[column].text} is {row[column]!r}, but must be 1 or 0.")
    return answer in _YES
