"""Learning the normal range from a study's controls (after Hammond and Suttie 2012)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...geometry.vectors import Array
from ...models.normal_range import Curve, NormalRange
from ...models.subject_table import Column, attribute_of
from .plan import Controls, coded, covariate_of

FEWEST_CONTROLS = 10
_LEAST_FREEDOM = 6  # with less, an SD is too unsure to divide by
_PEOPLE_PER_COLUMN = 6  # for a curve; with fewer it would follow single people, and so hold them
_FEWEST_OF_A_KIND = 3  # the mean of one or two people would give their shapes away
_HIGHEST_POWER = 4
_MOST_LEVERAGE = 0.99  # above it a control is alone of its kind, and the fit is that person's own shape
_FAINTEST = 0.01  # of the typical spread; below it a vertex's spread is rounding
_MOST_QUANTILES = 201


def control_rows(controls: Controls, persons: Array) -> Array:
    """Indices of one scan of each control, drawn from those that have all that they are matched for.

    An attribute that most of them lack is not matched for.
    """
    rows = np.all([controls.rows, *(column.stated for column in _known(controls))], axis=0)
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(rows))
    rows = np.sort(shuffled[np.unique(persons[shuffled], return_index=True)[1]])
    for column in _known(controls):
        if column.labels:
            _, kind, counts = np.unique(column.values[rows], return_inverse=True, return_counts=True)
            rows = rows[counts[kind] >= _FEWEST_OF_A_KIND]
    return rows


def _known(controls: Controls) -> list[Column]:
    return [c for c in controls.matched if 2 * c.stated[controls.rows].sum() > controls.rows.sum()]


def learn_normal_range(
    displacements: Array, seen: Array, controls: Controls, rows: Array
) -> NormalRange | None:
    """From the displacements (s, m) of these `rows`, and which were seen (s, n). None if they are too few."""
    if len(rows) < FEWEST_CONTROLS:
        return None
    matched = [replace(column, values=column.values[rows]) for column in _known(controls)]
    matched = [column for column in matched if len(column.levels) > 1]
    values = np.hstack([np.zeros((len(rows), 0)), *map(coded, matched)])
    names = [attribute_of(c.name) if not c.labels else "" for c in matched for _ in coded(c).T]
    sexes = [attribute_of(c.name) == "sex" for c in matched for _ in coded(c).T]
    curves = _curves(values, np.array([name == "age" for name in names], int), np.array(sexes, int))
    curve = min(curves, key=lambda one: _held_out_error(one(values), displacements))
    columns = curve(values)
    freedom = len(rows) - int(np.linalg.matrix_rank(columns))
    if freedom < _LEAST_FREEDOM:
        return None
    slopes, standardised = _fit(columns, displacements)

    # What was estimated lies nearer the mean than what was seen, so it counts only where little was seen.
    seen = seen.repeat(displacements.shape[1] // seen.shape[1], axis=1)
    seen = seen | (seen.sum(axis=0) * freedom < _LEAST_FREEDOM * len(rows))
    squares = np.square(standardised) * seen
    counts, sums = seen.sum(axis=0), squares.sum(axis=0)
    freedoms = counts * freedom / len(rows)
    floor = _FAINTEST**2 * float(np.mean(sums / counts)) + 1e-30
    # Dividing by an estimated SD gives Student's t, which these factors bring back to an SD of 1.
    variances = np.maximum(sums / counts, floor) * freedoms / (freedoms - 2)
    without_own = (sums / counts * freedoms - squares) / (freedoms - 3)
    scores = np.sqrt((squares / np.maximum(without_own, floor)).sum(axis=1) / np.maximum(seen.sum(axis=1), 1))
    return NormalRange(
        controls=controls.description,
        count=len(rows),
        covariates=tuple(map(covariate_of, matched)),
        curve=curve,
        slopes=slopes,
        uncertainty=np.linalg.pinv(columns.T @ columns),
        spread=np.sqrt(variances),
        quantiles=np.quantile(scores, np.linspace(0, 1, min(len(rows), _MOST_QUANTILES))),
    )


def _curves(values: Array, age: Array, sex: Array) -> Iterator[Curve]:
    """Straight lines, and then polynomials of age, shared or for each sex. `age` and `sex` mark columns."""
    count = values.shape[1]
    low, high, straight = values.min(axis=0), values.max(axis=0), np.eye(count + 1, count, -1, int)
    yield Curve(low, high, straight)
    for degree in range(1, _HIGHEST_POWER + 1) if age.any() else ():
        shared = [power * age for power in range(2, degree + 1)]
        by_sex = [power * age + sex for power in range(1, degree + 1)] if sex.sum() == 1 else []
        for more in (shared, shared + by_sex):
            if more and (len(straight) + len(more)) * _PEOPLE_PER_COLUMN <= len(values):
                yield Curve(low, high, np.vstack([straight, *more]))


def _leverages(columns: Array) -> Array:
    return np.minimum((columns * np.linalg.pinv(columns).T).sum(axis=1), _MOST_LEVERAGE)


def _fit(columns: Array, displacements: Array) -> tuple[Array, Array]:
    """The slopes, and the residuals scaled so that each has the variance of the errors."""
    kind = displacements.dtype
    slopes = np.linalg.pinv(columns).astype(kind) @ displacements
    residuals = displacements - columns.astype(kind) @ slopes
    return slopes, residuals / np.sqrt(1 - _leverages(columns)).astype(kind)[:, None]


def _held_out_error(columns: Array, displacements: Array) -> float:
    """Allen's PRESS: the sum of squares, when each control is predicted from the others."""
    return float(np.square(_fit(columns, displacements)[1]).sum(axis=1) @ (1 / (1 - _leverages(columns))))
