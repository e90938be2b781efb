"""Linear effects of attributes on shape, and whether they exceed chance."""

import numpy as np

from ...geometry.vectors import Array
from .permutation import PERMUTATIONS, ReducedModel, p_value_of


def slopes(shapes: Array, predictors: Array) -> Array:
    """Least squares of rows (s, d) on columns (s, p), with an intercept: (p, d)."""
    return np.linalg.pinv(predictors - predictors.mean(axis=0)) @ shapes


def permutation_test(
    shapes: Array, values: Array, covariates: Array, persons: Array, permutations: int = PERMUTATIONS
) -> tuple[float, float]:
    """The share of the variance that `values` (s,) or (s, p) explain beyond the covariates, and its p."""
    reduced = ReducedModel.of(shapes, [covariates, values.reshape(len(values), -1)], 1, persons)
    if reduced is None or reduced.total == 0:
        return 0.0, 1.0
    explained = reduced.sums_of_squares(permutations)
    return float(explained[0] / reduced.total), p_value_of(explained)
