"""Tables with one row per subject: any attributes for a study, or those that a head model knows."""

import re
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..models.attributes import HUMAN_RANGES, Attributes
from ..models.subject_table import Column, SubjectTable
from .meshes import MESH_SUFFIXES
from .tables import MISSING, is_number, number, readings

_IDS = ("id", "subjectid", "participantid", "scan", "specimen", "subject", "name", "file", "filename")
_KNOWN = {"gender": "sex", "ageyears": "age", "weightkg": "weight", "heightcm": "height"}
_SEXES = {"f": "female", "female": "female", "m": "male", "male": "male"}
_PLAUSIBLE_BMI = (13.0, 48.0)
_MISTYPED = 8.0  # a weight or height this many times off the median has a wrong unit or a slipped digit


def read_attribute_table(path: Path) -> tuple[dict[str, Attributes], list[str]]:
    """Attributes by subject id, and a warning for each value that was left out as impossible."""
    table: dict[str, Attributes] = {}
    warnings: list[str] = []
    for subject, row in _rows(path).items():
        if not {_kind(name) for name in row} & {"sex", *HUMAN_RANGES}:
            raise InputError(f"{path} needs a header with any of sex, age, weight_kg and height_cm.")
        stated = {_kind(name): text for name, text in row.items() if text.lower() not in MISSING}
        sex = stated.get("sex")
        if sex is not None and sex.lower() not in _SEXES:
            raise InputError(f"{path} gives the sex of {subject} as {sex!r}; write female or male.")
        numbers = {
            name: _number(stated[name], path, name, subject) for name in HUMAN_RANGES if name in stated
        }
        warnings += [_left_out(name, subject, numbers.pop(name)) for name in _impossible(numbers)]
        table[subject] = Attributes(_SEXES[sex.lower()] if sex else None, **numbers)
    return table, warnings


def read_subject_table(path: Path) -> tuple[SubjectTable, list[str]]:
    """Every column, of any species, and a warning for each value that was left out as mistyped."""
    rows, columns, warnings = _rows(path), [], []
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


def _rows(path: Path) -> dict[str, dict[str, str]]:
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
    for row in rows[start + 1 :]:
        if any(row[len(header) :]):
            raise InputError(f"{path} has more cells than columns in the row of {row[place]}.")
        row = row + [""] * len(header)
        subject = Path(row[place]).stem if row[place].lower().endswith(MESH_SUFFIXES) else row[place]
        if not subject:
            raise InputError(f"{path} has a row without an id.")
        if subject in table:
            raise InputError(f"{path} has two rows for subject {subject}.")
        table[subject] = {name: row[index] for index, name in enumerate(header) if name and index != place}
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
