"""Tables for spreadsheets."""

import csv
from collections.abc import Iterable
from pathlib import Path


def write_table(path: Path, rows: Iterable[Iterable[str | float | None]]) -> None:
    """CSV in which text that a spreadsheet would run as a formula is quoted with an apostrophe."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [
                f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
                for cell in row
            ]
            for row in rows
        )
