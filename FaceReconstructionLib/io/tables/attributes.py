"""Tables with one row per subject: any attributes for a study, or those that a head model knows."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...models.head.attributes import HUMAN_RANGES, USUAL, Attributes
from ...models.subject_table import Column, SubjectTable
from ..meshes.reading import MESH_SUFFIXES
from .spreadsheets import MISSING, is_number, number, readings

_IDS = ("id", "subjectid", "participantid", "scan", "specimen", "subject", "name", "file", "filename", "case")
_KNOWN = {"gender": "sex", "ageyears": "age", "weightkg": "weight", "heightcm": "height"}
_SEXES = {"f": "female", "female": "female", "m": "male", "male": "male"}
_PROBLEMS_SHOWN = 20
_PLAUSIBLE_BMI = (13.0, 48.0)
_MISTYPED = 8.0  # a weight or height this many times off the median has a wrong unit or a slipped digit


def read_attribute_table(path: Path) -> tuple[dict[str, Attributes], list[str]]:
    """Attributes by subject id, and a warning for each value that was left out as impossible."""
    table: dict[str, Attributes] = {}
    warnings: list[str] = []
    for subject, row in rows_by_id(path).items():
        cells = {_kind(name) if _kind(name) in USUAL else name: text for name, text in row.items()}
        stated: dict[str, Any] = {name: text for name, text in cells.items() if text.lower() not in MISSING}
        if "sex" in stated:
            if stated["sex"].lower() not in _SEXES:
                raise InputError(
                    f"{path} gives the sex of {subject} as {stated['sex']!r}; write female or male."
                )
            stated["sex"] = _SEXES[stated["sex"].lower()]
        for name, text in stated.items():
            if name in HUMAN_RANGES or is_number(text):
                stated[name] = _number(text, path, name, subject)
        numbers = {name: stated[name] for name in HUMAN_RANGES if name in stated}
        warnings += [_left_out(name, subject, stated.pop(name)) for name in _impossible(numbers)]
        table[subject] = Attributes.of(stated)
    return table, warnings


def attributes_by_subject(path: Path | None, names: Sequence[str]) -> tuple[dict[str, Attributes], list[str]]:
    """The table joined to subjects by id, and warnings."""
    if path is None:
        return {}, []
    table, warnings = read_attribute_table(path)
    ids, names = tuple(table), list(dict.fromkeys(names))
    rows = SubjectTable(ids).rows_of(names)
    if (rows < 0).all():
        raise InputError(f"No id in {path}, such as {ids[0]}, is the name of a subject, such as {names[0]}.")
    warnings += [
        f"The table's subject {ids[row]} has no scan." for row in sorted(set(range(len(ids))) - set(rows))
    ]
    return {name: table[ids[row]] for name, row in zip(names, rows, strict=True) if row >= 0}, warnings


def read_subject_table(path: Path) -> tuple[SubjectTable, list[str]]:
    """Every column, of any species, and a warning for each value that was left out as mistyped."""
    rows, columns, warnings = rows_by_id(path), [], []
    for name in next(iter(rows.values())):
        cells = {subject: row[name] for subject, row in rows.items()}
        stated = [text for text in cells.values() if text.lower() not in MISSING]
        if sum(map(is_number, stated)) < 0.7 * len(stated) or _kind(name) in (
            "person",
            "patient",
            "individual",
        ):
            columns.append(_words(name, list(cells.values())))
            continue
        values = np.array([_number(text, path, name, subject) for subject, text in cells.items()])
        if _kind(name) in ("weight", "height") and (values > 0).any():
            ratios = values / np.median(values[values > 0])
            for index in np.flatnonzero((ratios > _MISTYPED) | (ratios < 1 / _MISTYPED)):
                warnings.append(_left_out(name, list(rows)[index], values[index]))
                values[index] = np.nan
        columns.append(Column(name, values))
    return SubjectTable(tuple(rows), tuple(columns)), warnings


def _words(name: str, cells: list[str]) -> Column:
    """Spellings that differ only in case are one word, written as it first appears."""
    cells = [_SEXES.get(text.lower(), text) for text in cells] if _kind(name) == "sex" else cells
    spellings = {text.casefold(): text for text in reversed(cells) if text.lower() not in MISSING}
    places = {key: place for place, key in enumerate(sorted(spellings))}
    return Column(
        name,
        np.array([places.get(text.casefold(), np.nan) for text in cells], float),
        tuple(spellings[key] for key in places),
    )


def _kind(heading: str) -> str:
    letters = re.sub("[^a-z]", "", heading.lower())
    return _KNOWN.get(letters, letters)


def rows_by_id(path: Path) -> dict[str, dict[str, str]]:
    """Each subject's cells by heading. The header is the first row that names an id and something more."""
    headers = (
        (start, rows)
        for rows in readings(path)
        for start, row in enumerate(rows)
        if set(map(_kind, row)) & set(_IDS) and sum(map(bool, row)) > 1
    )
    start, rows = min(headers, key=lambda found: found[0], default=(0, []))
    if not rows:
        raise InputError(f"{path} needs a header with an id column and at least one attribute.")
    header, kinds = rows[start], [_kind(cell) for cell in rows[start]]
    headings = [cell.casefold() for cell in header if cell]
    for heading in {heading for heading in headings if headings.count(heading) > 1}:
        raise InputError(f"{path} has two columns named {heading}.")
    place = kinds.index(next(name for name in _IDS if name in kinds))
    table: dict[str, dict[str, str]] = {}
    problems = []
    for row in rows[start + 1 :]:
        if any(row[len(header) :]):
            problems.append(f"{path} has more cells than columns in the row of {row[place]}.")
        row = row + [""] * len(header)
        subject = Path(row[place]).stem if row[place].lower().endswith(MESH_SUFFIXES) else row[place]
        subject = unicodedata.normalize("NFC", subject)
        if not subject:
            problems.append(f"{path} has a row without an id.")
        elif subject in table:
            problems.append(f"{path} has two rows for subject {subject}.")
        table[subject] = {name: row[index] for index, name in enumerate(header) if name and index != place}
    if problems:
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN]))
    if not table:
        raise InputError(f"{path} has a header but no subjects.")
    return table


def _number(text: str, path: Path, name: str, subject: str) -> float:
    try:
        return number(text)
    except ValueError:
        raise InputError(
            f"{path} gives the {name} of {subject} as {text!r}, which is not a number."
        ) from None


def _left_out(name: str, subject: str, value: float) -> str:
    return f"The {name} of {subject}, {value:g}, is not plausible and was left out."


def _impossible(numbers: dict[str, float]) -> list[str]:
    names = [
        name for name, value in numbers.items() if not HUMAN_RANGES[name][0] <= value <= HUMAN_RANGES[name][1]
    ]
    if {"weight", "height"} <= numbers.keys() - names:
        bmi = numbers["weight"] / (numbers["height"] / 100) ** 2
        if not _PLAUSIBLE_BMI[0] <= bmi <= _PLAUSIBLE_BMI[1]:
            names += ["weight", "height"]  # one is mistyped, and nothing says which
    return names
