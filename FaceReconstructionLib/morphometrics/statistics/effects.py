"""How shape follows each attribute of a table, beyond the covariates."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.vectors import Array
from ...models.surface_model import Trend
from ..dense_model import DenseModel
from .plan import Plan, coded, covariate_of
from .regression import permutation_test, slopes

_HIGHEST_DEGREE = 6
_LOOKING_AHEAD = 2  # degrees; an S-shaped curve has a cubic term and no square
_PEOPLE_PER_COLUMN = 4  # with fewer, a curve would follow single people
_BENDS = 0.1  # p; lenient, since a needless term costs little and a missing one passes for a difference


@dataclass(frozen=True)
class Factor:
    """An attribute with three or more words, which has no one slope."""

    name: str
    explained: float  # the share of the variance
    p_value: float


def with_curved_covariates(shapes: Array, plan: Plan) -> Plan:
    """Each numeric covariate gets the lowest degree beyond which shapes (s, d) do not follow it.

    Growth curves with age. Taken as straight, the curve would pass for a difference between groups whose
    ages differ. The terms are tested beyond the groups, so that a true difference makes no curve.
    """
    for column in [column for column in plan.covariates if not column.labels]:
        rows, others = plan.rows_for(column)
        groups = np.zeros((len(rows), 0))
        if plan.groups is not None:
            others, rows = others[plan.groups.stated[rows]], rows & plan.groups.stated
            groups = np.column_stack([plan.groups.values == level for level in plan.groups.levels[1:]])
        others, values, persons = np.hstack([others, groups[rows]]), column.values[rows], plan.persons[rows]
        room = len(np.unique(persons)) // _PEOPLE_PER_COLUMN - others.shape[1] - 1
        chosen = plan.covariates[column]
        for degree in range(2, min(_HIGHEST_DEGREE, room, len(np.unique(values)) - 1) + 1):
            if degree > chosen.degree + _LOOKING_AHEAD:
                break
            curve = replace(chosen, degree=degree, low=float(values.min()), high=float(values.max()))
            terms = curve.columns(values)
            lower = np.hstack([others, terms[:, :-1]])
            if permutation_test(shapes[rows], terms[:, -1], lower, persons)[1] <= _BENDS:
                chosen = curve
        plan = replace(plan, covariates=plan.covariates | {column: chosen})
    return plan


def learn_trends(dense: DenseModel, plan: Plan) -> tuple[tuple[Trend, ...], tuple[Factor, ...]]:
    trends, factors = [], []
    for column in plan.attributes:
        rows, covariates = plan.rows_for(column)
        values, shapes = coded(column)[rows], dense.coordinates[rows]
        explained, p_value = permutation_test(shapes, values, covariates, plan.persons[rows])
        if values.shape[1] > 1:
            factors.append(Factor(column.name, explained, p_value))
            continue
        slope = dense.axes @ slopes(shapes, np.column_stack([values, covariates]))[0].astype(np.float32)
        low, mean, high = float(values.min()), float(values.mean()), float(values.max())
        labels = covariate_of(column).labels
        trends.append(Trend(column.name, labels, low, mean, high, slope.reshape(-1, 3), explained, p_value))
    return tuple(trends), tuple(factors)
