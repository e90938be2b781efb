"""How shape follows each attribute of a table, beyond the covariates."""

from dataclasses import dataclass

import numpy as np

from ...models.surface_model import Trend
from ..dense_model import DenseModel
from .plan import Plan, coded, covariate_of
from .regression import permutation_test, slopes


@dataclass(frozen=True)
class Factor:
    """An attribute with three or more words, which has no one slope."""

    name: str
    explained: float  # the share of the variance
    p_value: float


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
