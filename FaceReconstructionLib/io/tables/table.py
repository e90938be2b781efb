"""A table that is read by its headings, whatever stands above them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median_low

import numpy as np

from ...errors import InputError
from ...geometry.vectors import Array
from ...units import Heading, factor, unit_named
from .numbers import Written, is_missing, is_number
from .spreadsheets import Row, Sheet

_MOST_ABOVE = 100  # rows of titles and export details over a header
_ROWS_COMPARED = 20
_HUNDREDS = 100


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    separator: str
    headings: tuple[Heading, ...]
    rows: list[Row]

    def __post_init__(self) -> None:
        for row in self.rows:
            if row.is_unclosed:
                raise self.error(row, "a quotation mark is not closed.")
            if row.width > len(self.headings):
                raise self.error(
                    row, "there are more cells than columns. Put quotes around a cell with a comma."
                )

    @classmethod
    def under(cls, header: Row, sheet: Sheet) -> "Table":
        """A row of units below the header belongs to it."""
        headings = tuple(map(Heading.of, header.cells))
        rows = [row for row in sheet.rows if row.line > header.line]
        if rows and is_units_row(rows[0]):
            units = (rows[0][column].strip("()[] ") for column in range(len(headings)))
            headings = tuple(
                heading if is_missing(unit) else replace(heading, unit=unit_named(unit) or unit)
                for heading, unit in zip(headings, units, strict=True)
            )
            rows = rows[1:]
        return cls(sheet.path, sheet.separator, headings, rows)

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {cause}")

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def column(self, names: Iterable[str], but: int | None = None) -> int | None:
        """The one with the first of these names that any has."""
        for name in names:
            found = [n for n, heading in enumerate(self.headings) if heading.name == name and n != but]
            if len(found) > 1:
                raise InputError(f"{self.path} has two columns named {name}.")
            if found:
                return found[0]
        return None

    def quantity(self, row: Row, column: int) -> Written | None:
        """None unless it is a number, alone or with a unit; 3a and 1.5T are words."""
        written = Written.of(row[column])
        if written is None or not written.unit:
            return written
        unit = unit_named(written.unit)
        if unit is None and written.unit.casefold() != self.headings[column].unit.casefold():
            return None
        return replace(written, unit=unit or self.headings[column].unit)

    def unit_of(self, column: int) -> str:
        """Its heading's or, if each number in it has one, the first of those."""
        units = [found.unit for row in self.rows if (found := self.quantity(row, column))]
        return self.headings[column].unit or (units[0] if units and all(units) else "")

    def numbers(self, column: int, unit: str, names: Sequence[str], small: bool = False) -> Array:
        """In that unit, which is also taken where none is given. NaN stands for an empty cell.

        `names` are the rows', for messages. Where values are known to be `small`, 1,450 is not in doubt.
        """
        heading, found = self.headings[column], [self.quantity(row, column) for row in self.rows]
        values = np.full(len(self.rows), np.nan)
        mark = self._decimal_mark([one for one in found if one], small)
        for index, (row, written) in enumerate(zip(self.rows, found, strict=True)):
            if is_missing(row[column]):
                continue
            cell = f"the {heading.text} of {names[index]} is {row[column]!r}"
            if written is None:
                raise self.error(row, f"{cell}, which is not a number.")
            if written.is_ambiguous and mark is None and not small:
                low, high = sorted(written.by_mark.values(), key=abs)
                raise self.error(
                    row,
                    f"{cell}, which may be {low:g} or {high:g}. "
                    "Write it without a thousands separator, or with another number of decimals.",
                )
            own = written.unit or heading.unit or unit
            scale = factor(own, unit)
            if scale is None:
                wanted = (
                    f"but {unit} is needed" if unit else "but other cells have none; put it in the heading"
                )
                raise self.error(row, f"{cell}, with the unit {own}, {wanted}.")
            value = written.by_mark[mark] if written.is_ambiguous and mark else written.as_decimal
            values[index] = value if scale == 1 else float(f"{value * scale:.12g}")
        return values

    def _decimal_mark(self, column: Sequence[Written], small: bool) -> str | None:
        """By the column's other numbers, or else the table's, or else the custom of its separator."""
        if not any(one.is_ambiguous for one in column):
            return None
        marks = {one.mark for one in column if one.mark} or self._marks
        if len(marks) == 1:
            return next(iter(marks))
        in_doubt = {
            min(one.by_mark, key=lambda mark: abs(one.by_mark[mark])) for one in column if one.is_ambiguous
        }
        if small or len(in_doubt) > 1:
            return None
        (written,) = in_doubt
        if self.separator != ";":
            return "." if written == "." else None
        has_hundreds = any(not one.is_ambiguous and abs(one.as_decimal) >= _HUNDREDS for one in column)
        return None if has_hundreds else written  # 1,450 beside 980 looks like thousands

    @cached_property
    def _marks(self) -> set[str]:
        found = (self.quantity(row, column) for row in self.rows for column in range(len(self.headings)))
        return {one.mark for one in found if one and one.mark}


def find_table(sheets: Sequence[Sheet], is_header: Callable[[Sequence[Heading]], bool]) -> Table | None:
    """Under the first likely header, or else the first of any."""
    headers = [
        (
            _is_unlikely(row, sheet.rows[index + 1 : index + 1 + _ROWS_COMPARED]),
            row.line,
            -row.width,
            row,
            sheet,
        )
        for sheet in sheets
        for index, row in enumerate(sheet.rows[:_MOST_ABOVE])
        if is_header([Heading.of(cell) for cell in row.cells if cell])
    ]
    if not headers:
        return None
    *_, header, sheet = min(headers, key=lambda found: found[:3])
    return Table.under(header, sheet)


def is_units_row(row: Row) -> bool:
    """Units and no number, and no subject's id or point's name either."""
    stated = [cell for cell in row.cells if not is_missing(cell)]
    units = [cell for cell in stated if len(cell) > 1 and unit_named(cell)]
    others = [
        cell
        for cell in stated
        if not (unit_named(cell) or cell[0] in "([" or cell.casefold() in ("unit", "units"))
    ]
    if any(map(Written.of, stated)):
        return False
    if not others:
        return bool(units) or len(stated) > 1
    return len(units) > len(others) or (bool(units) and is_missing(row[0]))


def _is_unlikely(header: Row, below: Sequence[Row]) -> bool:
    """A line of export details is narrow, and a subject's row, whose group may be `case`, has numbers."""
    if not below or any(is_number(cell) for cell in header.cells):
        return True
    return header.width < median_low(row.width for row in below)
