"""What the attributes in a table say of a cohort's shapes."""

from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...geometry.procrustes import generalised_procrustes
from ...geometry.vectors import Array
from ...models.groups import Contrast, Covariate, Errors
from ...models.subject_table import Column, SubjectTable
from ...models.surface_model import SIZE, Trend
from ..dense_model import DenseModel
from .regression import permutation_test, slopes
from .separation import Sample, covariate_error, cross_validated, learn_separation

_PERSON_COLUMNS = ("person", "patient", "individual")
_LEAST_IN_GROUP = 3
_SPARE_PEOPLE = 4  # beyond one for each covariate: the mean, the difference, one held out and one for noise


@dataclass(frozen=True)
class Design:
    """Names of a table's columns."""

    groups: str | None = None  # by default, the first with two values and enough people in each
    covariates: tuple[str, ...] = ()
    person: str | None = None  # says which scans are of one person; by default, a column of that name


@dataclass(frozen=True, eq=False)
class Plan:
    """A design checked against the table of the subjects at hand."""

    persons: Array  # (s,) a number for each
    groups: Column | None
    covariates: tuple[Column, ...]
    attributes: tuple[Column, ...]  # those that shape can be regressed on

    @classmethod
    def of(cls, table: SubjectTable, design: Design) -> "Plan":
        person = (
            table[design.person]
            if design.person
            else next(filter(None, map(table.find, _PERSON_COLUMNS)), None)
        )
        persons = -1.0 - np.arange(len(table.ids))
        if person is not None:
            persons[person.stated] = np.unique(person.values[person.stated], return_inverse=True)[1]
        numeric = [c for c in table.columns if c is not person and (not c.labels or len(c.levels) <= 2)]
        covariates = tuple(table[name] for name in design.covariates)
        for column in covariates:
            if column not in numeric:
                raise InputError(
                    f"A covariate must be a number or have two values, but {column.name} does not."
                )
        complete = np.all([np.ones(len(persons), bool), *(column.stated for column in covariates)], axis=0)

        def sizes(column: Column) -> list[int]:
            return [len(set(persons[complete & (column.values == level)])) for level in column.levels]

        def splits(column: Column) -> bool:
            return (
                len(column.levels) == 2 and min(sizes(column)) >= _LEAST_IN_GROUP and column not in covariates
            )

        groups = table[design.groups] if design.groups else next(filter(splits, numeric), None)
        if groups is not None and not splits(groups):
            found = ", ".join(
                f"{size} {groups.text(v)}" for v, size in zip(groups.levels[:6], sizes(groups), strict=False)
            )
            raise InputError(
                f"{groups.name} must have two values, "
                f"with at least {_LEAST_IN_GROUP} people of each, and not be "
                f"a covariate. It has {found or 'none'}."
            )
        if groups is not None and sum(sizes(groups)) < len(covariates) + _SPARE_PEOPLE:
            raise InputError(
                f"Comparing the groups of {groups.name} with {len(covariates)} covariates needs at least "
                f"{len(covariates) + _SPARE_PEOPLE} people, but there are {sum(sizes(groups))}."
            )
        usable = (
            c for c in numeric if c.name == SIZE or (len(c.levels) > 1 and (c.stated & complete).sum() > 2)
        )
        return cls(persons, groups, covariates, tuple(usable))

    def rows_for(self, column: Column) -> tuple[Array, Array]:
        """Which subjects have this attribute and the other covariates, and those covariates."""
        others = np.column_stack(
            [np.zeros((len(self.persons), 0)), *(_coded(c) for c in self.covariates if c is not column)]
        )
        rows = column.stated & np.isfinite(others).all(axis=1)
        return rows, others[rows]


def learn_trends(dense: DenseModel, plan: Plan) -> tuple[Trend, ...]:
    trends = []
    for column in plan.attributes:
        rows, covariates = plan.rows_for(column)
        values, shapes = _coded(column)[rows], dense.coordinates[rows]
        slope = dense.axes @ slopes(shapes, np.column_stack([values, covariates]))[0].astype(np.float32)
        explained, p_value = permutation_test(shapes, values, covariates, plan.persons[rows])
        low, mean, high = float(values.min()), float(values.mean()), float(values.max())
        trends.append(
            Trend(column.name, _labels(column), low, mean, high, slope.reshape(-1, 3), explained, p_value)
        )
    return tuple(trends)


def compare_groups(dense: DenseModel, plan: Plan, groups: Column) -> tuple[Contrast, Array]:
    """Also each subject's held-out place and margin (s, 2); NaN if it is in neither group."""
    rows, covariates = plan.rows_for(groups)
    signs, persons = np.where(groups.values[rows] == groups.levels[0], -1.0, 1.0), plan.persons[rows]
    sample = Sample(dense.coordinates[rows], signs, covariates, persons)
    scores = np.full((len(rows), 2), np.nan)
    errors, scores[rows] = _tested(sample)
    landmark_errors = None
    if len(dense.model.triangles) and dense.landmarks.shape[1] > 2:
        marks = generalised_procrustes(dense.landmarks[rows], dense.model.landmarks.points)
        landmark_errors = _tested(sample.with_shapes(marks.reshape(len(marks), -1)))[0]
    contrast = Contrast(
        name=groups.name,
        labels=tuple(map(groups.text, groups.levels)),
        counts=(int((signs < 0).sum()), int((signs > 0).sum())),
        covariates=tuple(Covariate(column.name, _labels(column)) for column in plan.covariates),
        separation=learn_separation(sample).in_space_of(dense.axes),
        errors=errors,
        landmark_errors=landmark_errors,
        p_value=permutation_test(sample.shapes, signs, covariates, persons)[1],
        covariate_error=covariate_error(sample) if plan.covariates else None,
    )
    return contrast, scores


def _tested(sample: Sample) -> tuple[Errors, Array]:
    """Also the held-out places and margins, averaged over the splits."""
    scores = cross_validated(sample)
    line, classifier = (scores * sample.signs[:, None] <= 0).mean(axis=(0, 1)).tolist()
    return Errors(line, classifier), scores.mean(axis=0)


def _coded(column: Column) -> Array:
    """Two words become 0 and 1."""
    return (
        np.where(column.stated, column.values == column.levels[-1:].sum(), np.nan)
        if column.labels
        else column.values
    )


def _labels(column: Column) -> tuple[str, ...]:
    return tuple(map(column.text, column.levels)) if column.labels else ()
