"""CSV as spreadsheets save and open it."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ..limits import MAX_TEXT_BYTES, check_file_size

_GUARD = re.compile(r"^'(?=[=+\-@])")  # what `write_table` puts before a formula
_PADDING = " \t\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{IDEOGRAPHIC SPACE}"


@dataclass(frozen=True)
class Row:
    line: int  # of the file, from 1
    cells: tuple[str, ...]
    is_unclosed: bool = False  # a quotation mark in it has swallowed the rest of the file

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def width(self) -> int:
        """Up to its last cell that is not empty."""
        return max(column for column, cell in enumerate(self.cells, 1) if cell)


@dataclass(frozen=True)
class Sheet:
    """A file's rows that are not empty, if this is its separator."""

    path: Path
    separator: str
    rows: list[Row]


def read_text(path: Path, newline: str | None = None) -> str:
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    check_file_size(path, MAX_TEXT_BYTES)
    try:
        with path.open(encoding="utf-8-sig", newline=newline) as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as such, in a spreadsheet as CSV UTF-8."
        ) from error
    except OSError as error:
        raise InputError(f"{path} could not be read: {error.strerror}.") from error


def sheets_of(path: Path, text: str | None = None) -> list[Sheet]:
    """One for each separator that a spreadsheet may have used."""
    text = read_text(path) if text is None else text
    sheets = []
    for separator in "\t;,":
        with suppress(csv.Error):  # by the wrong one, a wide row is a cell that is too long
            sheets.append(Sheet(path, separator, _rows(text, separator)))
    if not sheets:
        raise InputError(
            f"{path} could not be read as CSV: a cell is too long, or a quotation mark is not closed."
        )
    return sheets


def _rows(text: str, separator: str) -> list[Row]:
    end = "\N{END OF TEXT}"
    reader = csv.reader(
        io.StringIO(f"{text}\n{end}", newline=None), delimiter=separator, skipinitialspace=True
    )
    rows, line = [], 1
    for raw in reader:
        cells = tuple(_GUARD.sub("", cell.strip(_PADDING)) for cell in raw)
        if any(cells) and raw != [end]:
            rows.append(Row(line, cells, raw[-1].endswith(end)))
        line = reader.line_num + 1
    return rows


def write_table(path: Path, rows: Iterable[Iterable[str | float | None]], separator: str = ",") -> None:
    """CSV in which text that a spreadsheet would run as a formula is quoted with an apostrophe."""

    def cell(value: str | float | None) -> str | float | None:
        if isinstance(value, str):
            return f"'{value}" if value.startswith(tuple("=+-@\t\r")) else value
        return value if value == value else None

    with path.open("w", newline="", encoding="utf-8") as file:
        line_end = "\r\n" if separator == "," else "\n"  # as the standards of CSV and of BIDS have it
        csv.writer(file, delimiter=separator, lineterminator=line_end).writerows(
            map(cell, row) for row in rows
        )
