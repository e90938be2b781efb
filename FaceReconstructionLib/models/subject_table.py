"""What is known of each subject of a study, by id."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array
from ..units import Heading

_SYNONYMS = {"gender": "sex", "ageyears": "age", "weightkg": "weight", "heightcm": "height"}
_AROUND_AN_ID = re.compile(r"^sub-|\.(0|nii|nii\.gz|nrrd|mha|mgz|mrk\.json|fcsv)$")


def attribute_of(heading: str) -> str:
    """The same for `Age (y)`, `age_years` and `AGE`."""
    name = Heading.of(heading).name
    return _SYNONYMS.get(name, name)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: Array  # (s,) numbers, or indices into `labels`; NaN where not stated
    labels: tuple[str, ...] = ()  # of a column of words, sorted

    @property
    def stated(self) -> Array:
        return np.isfinite(self.values)

    @property
    def levels(self) -> Array:
        return np.unique(self.values[self.stated])

    def cell(self, value: float) -> str | float | None:
        if not np.isfinite(value):
            return None
        return self.labels[int(value)] if self.labels else float(value)

    def text(self, value: float) -> str:
        return self.labels[int(value)] if self.labels else f"{value:g}"

    def at(self, rows: Array) -> "Column":
        """Row -1 is a subject of whom nothing is known."""
        return Column(self.name, np.append(self.values, np.nan)[rows], self.labels)


@dataclass(frozen=True, eq=False)
class SubjectTable:
    ids: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()

    def find(self, name: str) -> Column | None:
        """By its heading, in any letter case, with or without a unit after it."""
        wanted = name.strip().casefold()
        for is_meant in (
            lambda heading: heading.casefold() == wanted,
            lambda heading: attribute_of(heading) == attribute_of(wanted),
            lambda heading: heading.casefold().rpartition("_")[0] == wanted,  # a unit that we do not know
        ):
            found = [column for column in self.columns if is_meant(column.name)]
            if len(found) == 1:
                return found[0]
        return None

    def __getitem__(self, name: str) -> Column:
        column = self.find(name)
        if column is None:
            known = ", ".join(column.name for column in self.columns)
            raise InputError(f"There is no attribute {name}. The attributes are: {known}.")
        return column

    def rows_of(self, names: Sequence[str]) -> Array:
        """Each name's row, or -1.

        A spreadsheet may have changed an id's case, dropped its leading zeros or added a decimal, and
        people write an id with or without a file's ending or BIDS's `sub-`.
        """

        def loosely(text: str) -> str:
            return _AROUND_AN_ID.sub("", text.casefold()).lstrip("0")

        exact = {subject: row for row, subject in enumerate(self.ids)}
        spare: dict[str, list[int]] = {}
        for subject in exact.keys() - names:
            spare.setdefault(loosely(subject), []).append(exact[subject])
        seekers = Counter(loosely(name) for name in set(names) - exact.keys())
        loose = {key: rows[0] for key, rows in spare.items() if len(rows) == 1 == seekers[key]}
        return np.array([exact.get(name, loose.get(loosely(name), -1)) for name in names], int)

    def of(self, names: Sequence[str]) -> "SubjectTable":
        rows = self.rows_of(names)
        return SubjectTable(tuple(names), tuple(column.at(rows) for column in self.columns))
