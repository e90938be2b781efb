"""Tables as spreadsheets save and open them."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...errors import InputError
from ..limits import MAX_TEXT_BYTES, check_file_size

_GUARD = re.compile(r"^'(?=[=+\-@])")  # what `write_table` puts before a formula
MISSING = ("", "na", "n/a", "nan", "-")


def readings(path: Path) -> Iterator[list[list[str]]]:
    """The rows that are not empty, once for each separator that a spreadsheet may have used."""
    check_file_size(path, MAX_TEXT_BYTES)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        for separator in "\t;,":
            rows = (
                [_GUARD.sub("", cell.strip()) for cell in row]
                for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
            )
            yield [row for row in rows if any(row)]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} could not be read; it must be a CSV file saved as UTF-8.") from error


def number(text: str) -> float:
    """With a decimal point or comma; NaN for an empty cell. Anything else raises `ValueError`."""
    value = float("nan" if text.lower() in MISSING else text.replace(",", "."))
    if abs(value) == float("inf") or "_" in text:
        raise ValueError(text)
    return value


def is_number(text: str) -> bool:
    try:
        number(text)
    except ValueError:
        return False
    return True


def write_table(path: Path, rows: Iterable[Iterable[str | float | None]]) -> None:
    """CSV in which text that a spreadsheet would run as a formula is quoted with an apostrophe."""

    def cell(value: str | float | None) -> str | float | None:
        if isinstance(value, str):
            return f"'{value}" if value.startswith(tuple("=+-@\t\r")) else value
        return value if value == value else None

    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(cell, row) for row in rows)
