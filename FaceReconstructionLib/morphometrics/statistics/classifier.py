"""A linear support vector classifier."""

import numpy as np

from ...geometry.vectors import Array
from ...models.groups import LinearRule


def squared_hinge_loss(margins: Array) -> float:
    """Margins are positive on the right side."""
    return float(np.square(np.maximum(1 - margins, 0)).sum())


def support_vector_rule(rows: Array, signs: Array, cost: float) -> LinearRule:
    """Minimises |w|²/2 + cost x the squared hinge loss."""
    from sklearn import config_context
    from sklearn.svm import LinearSVC

    if np.ptp(signs) == 0 or rows.shape[1] == 0:  # an inner fold may lack a rare group
        return LinearRule(np.zeros(rows.shape[1]), float(signs.mean()))
    with config_context(assume_finite=True, skip_parameter_validation=True):  # there are thousands of fits
        machine = LinearSVC(C=cost, dual=False).fit(rows, signs > 0)
    return LinearRule(machine.coef_[0], float(machine.intercept_[0]))
