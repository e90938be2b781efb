"""A table with a row for each subject, of any species, and any columns."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import InputError, collecting
from ...models.head.attributes import UNITS
from ...models.sex import sex_named
from ...models.subject_table import Column, SubjectTable, attribute_of
from ...units import Heading
from ..meshes.reading import MESH_SUFFIXES
from .numbers import is_missing, is_number
from .spreadsheets import sheets_of
from .table import Table, find_table

ID_NAMES = (
    *("id", "subjectid", "participantid", "caseid", "specimenid", "scan", "specimen", "subject"),
    *("name", "file", "filename", "case", "participant", "patientid"),
)
_PERSONS = ("person", "patient", "individual")  # who a scan is of: a name, even if it is in digits
_MOSTLY = 0.7  # a column with this share of numbers is of numbers, and its other cells are mistakes
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class SubjectRows:
    table: Table
    ids: tuple[str, ...]
    taken: tuple[int, ...]  # the columns that are no attributes

    @classmethod
    def read(cls, path: Path) -> "SubjectRows":
        table = find_table(sheets_of(path), names_an_id)
        column = None if table is None else table.column(ID_NAMES)
        if table is None or column is None:
            raise InputError(f"{path} needs a header with an id column and at least one attribute.")
        return cls.of(table, table.cells(column), (column,))

    @classmethod
    def of(cls, table: Table, cells: Sequence[str], taken: tuple[int, ...]) -> "SubjectRows":
        """`cells` name the rows' subjects."""
        counts = Counter(heading.text.casefold() for heading in table.headings if heading.text)
        repeated = [text for text, count in counts.items() if count > 1]
        if repeated:
            raise InputError(f"{table.path} has two columns named {repeated[0]}.")
        if not table.rows:
            raise InputError(f"{table.path} has a header but no subjects.")
        ids = tuple(
            _composed(Path(id_).stem if id_.lower().endswith(MESH_SUFFIXES) else id_) for id_ in cells
        )
        seen, problems = set(), []
        for row, subject in zip(table.rows, ids, strict=True):
            if not subject:
                problems.append(table.error(row, "this row has no id."))
            elif subject in seen:
                problems.append(table.error(row, f"there are two rows for subject {subject}."))
            seen.add(subject)
        if problems:
            raise InputError("\n".join(map(str, problems[:_PROBLEMS_SHOWN])))
        return cls(table, ids, taken)

    def with_unit(self, attribute: str, unit: str) -> "SubjectRows":
        """For a unit that is given outside the table."""
        headings = tuple(
            replace(one, unit=one.unit or unit) if attribute_of(one.text) == attribute else one
            for one in self.table.headings
        )
        return replace(self, table=replace(self.table, headings=headings))

    def attributes(
        self, wanted: Collection[str] | None = None, units: dict[str, str] | None = None
    ) -> tuple[SubjectTable, list[str]]:
        """All, or those that are `wanted`, and warnings of the rest. Those in `units` are numbers in them."""
        names = None if wanted is None else {attribute_of(name) for name in wanted}
        columns, unused, problems = [], [], list[str]()
        for index, heading in enumerate(self.table.headings):
            if index in self.taken:
                continue
            if heading.text and (names is None or attribute_of(heading.text) in names):
                with collecting(problems):
                    columns.append(self._column(index, (units or {}).get(attribute_of(heading.text))))
            elif any(self.table.cells(index)):
                unused.append(heading.text or f"number {index + 1}, which has no heading")
        if problems:
            raise InputError("\n".join(problems[:_PROBLEMS_SHOWN]))
        warnings = [f"These columns of the table were not used: {'; '.join(unused)}."] if unused else []
        warnings += [note for note in map(_mixed, columns) if note]
        return SubjectTable(self.ids, tuple(columns)), warnings

    def _column(self, index: int, unit: str | None) -> Column:
        table, name = self.table, _composed(self.table.headings[index].text)
        stated = [row for row in table.rows if not is_missing(row[index])]
        numbers = sum(table.quantity(row, index) is not None for row in stated)
        if unit is None and (numbers < _MOSTLY * len(stated) or attribute_of(name) in _PERSONS):
            return _words(name, table.cells(index))
        return Column(name, table.numbers(index, unit or self._own_unit(index), self.ids))

    def _own_unit(self, index: int) -> str:
        """A weight of 70 beside one of 65 kg is in kg, but beside one of 154 lb it is in doubt."""
        usual = UNITS.get(attribute_of(self.table.headings[index].text), "")
        written = {found.unit for row in self.table.rows if (found := self.table.quantity(row, index))}
        return self.table.unit_of(index) or (usual if written == {"", usual} else "")


def names_an_id(headings: Sequence[Heading]) -> bool:
    return len(headings) > 1 and any(heading.name in ID_NAMES for heading in headings)


def _mixed(column: Column) -> str | None:
    """A column of words that are mostly numbers may be one of numbers with mistakes."""
    words = [label for label in column.labels if not is_number(label)]
    if words and 2 * len(words) < len(column.labels) and attribute_of(column.name) not in _PERSONS:
        return f"The column {column.name} was read as words, since it has {words[0]!r} among its numbers."
    return None


def _words(name: str, cells: list[str]) -> Column:
    """Spellings that differ only in case or spacing are one word, written as it first appears."""
    cells = [" ".join(_composed(text).split()) for text in cells]
    if attribute_of(name) == "sex":
        cells = [sex_named(_key(text)) or text for text in cells]
    spellings = {_key(text): text for text in reversed(cells) if not is_missing(text)}
    places = {key: place for place, key in enumerate(sorted(spellings))}
    values = np.array([places.get(_key(text), np.nan) for text in cells], float)
    return Column(name, values, tuple(spellings[key] for key in places))


def _key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().rstrip(".")


def _composed(text: str) -> str:
    """macOS splits accents off."""
    return unicodedata.normalize("NFC", text)
