"""A linear support vector classifier on principal components, tuned by cross-validation."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..geometry.vectors import Array, at_most
from .folds import folds, principal_axes

_MOST_MODES = 100
_MOST_FOR_CHOOSING = 300  # subjects; more would hardly change the choice
_WHITENINGS = (0.0, 0.5, 1.0)  # how far the modes are brought to one size
_COSTS = (0.3, 3.0, 30.0)


@dataclass(frozen=True, eq=False)
class LinearRule:
    """Positive for the second group."""

    weights: Array
    offset: float

    def __call__(self, rows: Array) -> Array:
        return rows @ self.weights + self.offset


def support_vector_rule(rows: Array, signs: Array, cost: float) -> LinearRule:
    """Minimises |w|²/2 + cost x the squared hinge loss, by Newton's method (Keerthi and DeCoste 2005).

    It takes so few lines that Slicer need not install scikit-learn for it.
    """
    signed = signs[:, None] * np.column_stack([rows, np.ones(len(rows))])
    weights = np.zeros(signed.shape[1])

    def loss(candidate: Array) -> float:
        return float(
            candidate @ candidate / 2 + cost * np.square(np.maximum(1 - signed @ candidate, 0)).sum()
        )

    for _ in range(50):
        support = signed[signed @ weights < 1]
        aim = np.linalg.solve(support.T @ support + np.eye(len(weights)) / (2 * cost), support.sum(axis=0))
        if np.array_equal(signed @ aim < 1, signed @ weights < 1):
            weights = aim
            break
        weights = min((weights + share * (aim - weights) for share in (1, 0.5, 0.2, 0.05)), key=loss)
    return LinearRule(weights[:-1], float(weights[-1]))


def learn_classifier(rows: Array, signs: Array, persons: Array) -> LinearRule:
    mean, axes, variances = principal_axes(rows)
    axes, variances = axes[:, :_MOST_MODES], variances[:_MOST_MODES]
    scores, some = (rows - mean) @ axes, at_most(_MOST_FOR_CHOOSING, len(rows))

    def scales(whitening: float) -> Array:
        return variances ** (-whitening / 2) / np.sqrt((variances ** (1 - whitening)).sum())

    def held_out_loss(setting: tuple[float, float]) -> float:
        scaled, own, total = scores[some] * scales(setting[0]), signs[some], 0.0
        for train, test in folds(persons[some], 5, own):
            margins = own[test] * support_vector_rule(scaled[train], own[train], setting[1])(scaled[test])
            total += np.square(np.maximum(1 - margins, 0)).sum()
        return total

    whitening, cost = min(product(_WHITENINGS, _COSTS), key=held_out_loss)
    rule = support_vector_rule(scores * scales(whitening), signs, cost)
    weights = axes @ (scales(whitening) * rule.weights)
    return LinearRule(weights, rule.offset - float(mean @ weights))
