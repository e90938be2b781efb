"""A linear support vector classifier."""

import numpy as np

from ...geometry.vectors import Array
from ...models.groups import LinearRule

_MOST_STEPS = 50


def squared_hinge_loss(margins: Array) -> float:
    """Margins are positive on the right side."""
    return float(np.square(np.maximum(1 - margins, 0)).sum())


def support_vector_rule(rows: Array, signs: Array, cost: float) -> LinearRule:
    """Minimises |w|²/2 + cost x the squared hinge loss, by Newton's method (Keerthi and DeCoste 2005).

    It takes so few lines that Slicer need not install scikit-learn for it.
    """
    signed = signs[:, None] * np.column_stack([rows, np.ones(len(rows))])
    weights = np.zeros(signed.shape[1])

    def loss(candidate: Array) -> float:
        return float(candidate @ candidate / 2 + cost * squared_hinge_loss(signed @ candidate))

    for _ in range(_MOST_STEPS):
        support = signed[signed @ weights < 1]
        aim = np.linalg.solve(support.T @ support + np.eye(len(weights)) / (2 * cost), support.sum(axis=0))
        if np.array_equal(signed @ aim < 1, signed @ weights < 1):
            weights = aim
            break
        weights = min((weights + share * (aim - weights) for share in (1, 0.5, 0.2, 0.05)), key=loss)
    return LinearRule(weights[:-1], float(weights[-1]))
