"""What a table says of each subject, less the values that cannot be right."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...models.head.attributes import HUMAN_RANGES, UNITS, USUAL, Attributes
from ...models.sex import SEXES
from ...models.subject_table import SubjectTable, attribute_of
from .subjects import SubjectRows

_PLAUSIBLE_BMI = (13.0, 48.0)
_MISTYPED = 8.0  # a weight or height this many times off the median has a wrong unit or a slipped digit
_NEITHER_SEX = ("o", "other", "u", "unknown")  # as DICOM and BIDS allow


def read_subject_table(path: Path) -> tuple[SubjectTable, list[str]]:
    """Every column, of any species, and a warning for each value that was left out as mistyped."""
    table, warnings = SubjectRows.read(path).attributes()
    columns = []
    for column in table.columns:
        values = column.values.copy()
        if attribute_of(column.name) in ("weight", "height") and not column.labels and (values > 0).any():
            ratios = values / np.median(values[values > 0])
            for row in np.flatnonzero((ratios > _MISTYPED) | (ratios < 1 / _MISTYPED)):
                warnings.append(_left_out(column.name, table.ids[row], values[row]))
                values[row] = np.nan
        columns.append(replace(column, values=values))
    return replace(table, columns=tuple(columns)), warnings


def read_attribute_table(path: Path) -> tuple[dict[str, Attributes], list[str]]:
    """People's attributes by id, and a warning for each value that was left out as impossible."""
    return people_in(SubjectRows.read(path))


def people_in(
    rows: SubjectRows, wanted: Collection[str] | None = None
) -> tuple[dict[str, Attributes], list[str]]:
    """Ages in years, weights in kg and heights in cm, whatever the table's units."""
    table, warnings = rows.attributes(wanted, UNITS)
    names = [attribute_of(one.name) if attribute_of(one.name) in USUAL else one.name for one in table.columns]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"{rows.table.path} has two columns for the {repeated[0]}.")
    people = {}
    for index, subject in enumerate(table.ids):
        cells = {name: one.cell(one.values[index]) for name, one in zip(names, table.columns, strict=True)}
        stated: dict[str, Any] = {name: value for name, value in cells.items() if value is not None}
        if str(stated.get("sex")).casefold() in _NEITHER_SEX:
            warnings.append(
                f"The sex of {subject}, {stated.pop('sex')}, was left out: the model knows only two."
            )
        if "sex" in stated and stated["sex"] not in SEXES:
            cause = f"the sex of {subject} is {stated['sex']!r}; write female or male."
            raise rows.table.error(rows.table.rows[index], cause)
        numbers = {name: stated[name] for name in HUMAN_RANGES if name in stated}
        warnings += [_left_out(name, subject, stated.pop(name)) for name in _impossible(numbers)]
        people[subject] = Attributes.of(stated)
    return people, warnings


def attributes_by_subject(path: Path | None, names: Sequence[str]) -> tuple[dict[str, Attributes], list[str]]:
    """The table joined to subjects by id, and warnings."""
    if path is None:
        return {}, []
    people, warnings = read_attribute_table(path)
    by_name, unjoined = joined(people, names, path)
    return by_name, warnings + unjoined


def joined(
    people: dict[str, Attributes], names: Sequence[str], path: Path
) -> tuple[dict[str, Attributes], list[str]]:
    """By the subjects' own names, with warnings of who has no row and which row has no one."""
    ids, names = tuple(people), list(dict.fromkeys(names))
    rows = SubjectTable(ids).rows_of(names)
    if (rows < 0).all():
        raise InputError(f"No id in {path}, such as {ids[0]}, is the name of a subject, such as {names[0]}.")
    spare = sorted(set(range(len(ids))) - set(rows))
    warnings = [f"The table's subject {ids[row]} has no scan." for row in spare]
    lacking = [name for name, row in zip(names, rows, strict=True) if row < 0]
    if lacking:
        warnings.append(f"The table has no row for: {', '.join(lacking)}.")
    return {name: people[ids[row]] for name, row in zip(names, rows, strict=True) if row >= 0}, warnings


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
