"""Which columns of a table serve for what, checked before any long work."""

from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...geometry.vectors import Array
from ...models.groups import Covariate
from ...models.subject_table import Column, SubjectTable, attribute_of
from ...models.surface_model import SIZE
from .anova import LinearModel
from .formula import parse_formula

_PERSON_COLUMNS = ("person", "patient", "individual")
_LEAST_IN_GROUP = 3
_SPARE_PEOPLE = 2  # beyond one for each covariate and group: one held out and one for noise
_LEVELS_LISTED = 6
_MOST_UNASKED = 10  # groups; a column with more is likelier to be litters or families than the question
_CONTROL_WORDS = (
    *("control", "controls", "ctrl", "healthy", "normal", "unaffected", "well"),
    *("wt", "wildtype", "wild type", "wild-type"),
)
EVERYONE = "all"


@dataclass(frozen=True)
class Design:
    """What is asked of the table, by the names of its columns."""

    groups: str | None = None  # by default, the first with two values, or else words, and enough people
    covariates: tuple[str, ...] = ()
    person: str | None = None  # says which scans are of one person; by default, a column of that name
    formula: str | None = None
    controls: str | None = None  # COLUMN=VALUE, a value alone, or EVERYONE
    asymmetry: bool = False


@dataclass(frozen=True, eq=False)
class Controls:
    """Those who give the normal range."""

    description: str
    rows: Array  # (s,) booleans
    matched: tuple[Column, ...]  # age, sex and the covariates


@dataclass(frozen=True, eq=False)
class Plan:
    """A design checked against the table of the subjects at hand."""

    persons: Array  # (s,) a number for each
    groups: Column | None
    covariates: dict[Column, Covariate]  # each with how it enters a regression
    attributes: tuple[Column, ...]  # those that shape can be regressed on
    linear_model: LinearModel | None
    controls: Controls | None
    notes: tuple[str, ...]  # of the columns and subjects that something leaves out

    @classmethod
    def of(cls, table: SubjectTable, design: Design) -> "Plan":
        person = _person_column(table, design.person)
        persons = -1.0 - np.arange(len(table.ids))
        if person is not None:
            persons[person.stated] = np.unique(person.values[person.stated], return_inverse=True)[1]
        covariates = tuple(table[name] for name in design.covariates)
        if person is not None and person in covariates:
            raise InputError(f"{person.name} says who a scan is of, so it cannot be a covariate.")
        complete = np.all([np.ones(len(persons), bool), *(column.stated for column in covariates)], axis=0)
        columns = [column for column in table.columns if column is not person]
        people = np.where(complete, persons, np.nan)
        groups = table[design.groups] if design.groups else _default_groups(columns, covariates, people)
        if groups is not None:
            _check_groups(groups, covariates, people)

        reasons = {column: _why_unusable(column, complete) for column in columns}
        notes = [f"Shape was not regressed on {c.name}, which {why}." for c, why in reasons.items() if why]
        model = LinearModel.of(parse_formula(design.formula, table), person) if design.formula else None
        if model is not None and not model.rows.all():
            lacking = ", ".join(np.array(table.ids)[~model.rows])
            notes.append(f"These lack an attribute of the formula, and are not in its table: {lacking}.")
        usable = tuple(column for column in columns if not reasons[column])
        controls = _controls(table, design.controls, groups, covariates)
        straight = {column: covariate_of(column) for column in covariates}
        return cls(persons, groups, straight, usable, model, controls, tuple(notes))

    def rows_for(self, column: Column) -> tuple[Array, Array]:
        """Which subjects have this attribute and the other covariates, and those covariates."""
        others = [other for other in self.covariates if other is not column]
        rows = np.all([column.stated, *(other.stated for other in others)], axis=0)
        blocks = [coded(other, self.covariates[other]) for other in others]
        return rows, np.hstack([np.zeros((len(rows), 0)), *blocks])[rows]


def coded(column: Column, covariate: Covariate | None = None) -> Array:
    """(s, c): the `columns` of a covariate, by default of a straight one."""
    numbers = np.searchsorted(column.levels, column.values) if column.labels else column.values
    return (covariate or covariate_of(column)).columns(numbers)


def covariate_of(column: Column) -> Covariate:
    return Covariate(column.name, tuple(map(column.text, column.levels)) if column.labels else ())


def _person_column(table: SubjectTable, name: str | None) -> Column | None:
    return table[name] if name else next(filter(None, map(table.find, _PERSON_COLUMNS)), None)


def _group_sizes(column: Column, people: Array) -> list[int]:
    """`people` is NaN for a subject who lacks a covariate."""
    return [len(set(people[np.isfinite(people) & (column.values == level)])) for level in column.levels]


def _splits(column: Column, people: Array) -> bool:
    return len(column.levels) > 1 and min(_group_sizes(column, people)) >= _LEAST_IN_GROUP


def _default_groups(columns: list[Column], covariates: tuple[Column, ...], people: Array) -> Column | None:
    two_valued = [column for column in columns if len(column.levels) == 2]
    of_words = [column for column in columns if column.labels and len(column.levels) <= _MOST_UNASKED]
    for column in two_valued + of_words:
        if column not in covariates and _splits(column, people):
            return column
    return None


def _check_groups(groups: Column, covariates: tuple[Column, ...], people: Array) -> None:
    sizes = _group_sizes(groups, people)
    if groups in covariates or not _splits(groups, people):
        fewest = sorted(zip(sizes, groups.levels, strict=True))[:_LEVELS_LISTED]
        found = ", ".join(f"{size} {groups.text(level)}" for size, level in fewest)
        raise InputError(
            f"{groups.name} must have two or more values, with at least {_LEAST_IN_GROUP} people of each, "
            f"and not be a covariate. It has {found or 'none'}."
        )
    needed = sum(coded(column).shape[1] for column in covariates) + len(sizes) + _SPARE_PEOPLE
    if sum(sizes) < needed:
        raise InputError(
            f"Comparing the groups of {groups.name} with {len(covariates)} covariates needs at least "
            f"{needed} people, but there are {sum(sizes)}."
        )


def _why_unusable(column: Column, complete: Array) -> str:
    values = column.values[column.stated & complete]
    if column.name == SIZE and len(values):
        return ""
    if len(values) < _LEAST_IN_GROUP:
        return f"fewer than {_LEAST_IN_GROUP} subjects have"
    if len(set(values)) == 1:
        return "is the same for everyone"
    if column.labels and len(set(values)) == len(values):
        return "has another word for each subject"
    return ""


def _controls(
    table: SubjectTable, stated: str | None, groups: Column | None, covariates: tuple[Column, ...]
) -> Controls | None:
    """Unless stated, those whom a word calls controls. Else everyone, if no groups suggest patients."""
    name, _, value = (part.strip() for part in (stated or "").rpartition("="))
    wanted = (value.casefold(),) if stated else _CONTROL_WORDS
    searched = [table[name]] if name else [c for c in (groups, *table.columns) if c is not None and c.labels]
    found = [(c, level) for c in searched for level in c.levels if c.text(level).casefold() in wanted]
    known = (table.find("age"), table.find("sex"), *covariates)
    matched = tuple(dict.fromkeys(column for column in known if column is not None))
    if found:
        column, level = found[0]
        return Controls(f"{column.name} = {column.text(level)}", column.values == level, matched)
    if stated and stated.strip().casefold() != EVERYONE:
        raise InputError(
            f"No subject has {stated}. Give the controls as COLUMN=VALUE, or {EVERYONE} for everyone."
        )
    if stated or groups is None or attribute_of(groups.name) == "sex":
        return Controls("all subjects", np.ones(len(table.ids), bool), matched)
    return None
