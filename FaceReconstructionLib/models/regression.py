"""Linear effects of attributes on shape, and whether they exceed chance."""

from dataclasses import dataclass

import numpy as np

from ..geometry.vectors import Array

PERMUTATIONS = 999


@dataclass(frozen=True, eq=False)
class Trend:
    """How shape follows one attribute."""

    name: str
    labels: tuple[str, ...]  # what 0 and 1 stand for, if it has two values
    low: float
    mean: float
    high: float
    slope: Array  # (n, 3) mm per unit
    explained: float  # share of the variance
    p_value: float


def slopes(shapes: Array, predictors: Array) -> Array:
    """Least squares of rows (s, d) on columns (s, p), with an intercept: (p, d)."""
    return np.linalg.pinv(predictors - predictors.mean(axis=0)) @ shapes


def permutation_test(shapes: Array, values: Array, covariates: Array, persons: Array) -> tuple[float, float]:
    """The share of the variance that `values` explain beyond the covariates, and its p-value.

    What the covariates leave is permuted (Freedman and Lane 1983). One person's scans are not independent:
    they are shuffled among themselves if their values differ, and otherwise count once.
    """
    owner = np.unique(persons, return_inverse=True)[1]
    averaging = (owner == np.arange(owner.max() + 1)[:, None]) / np.bincount(owner)[:, None]
    total = np.square(shapes - shapes.mean(axis=0)).sum()
    if np.allclose((averaging @ values)[owner], values):
        shapes, values, covariates = averaging @ shapes, averaging @ values, averaging @ covariates
        total, owner = np.square(shapes - shapes.mean(axis=0)).sum(), np.zeros(len(values), int)
    else:
        shapes, values, covariates = (
            array - (averaging @ array)[owner] for array in (shapes, values, covariates)
        )
    nuisance = _orthonormal(np.column_stack([np.ones(len(values)), covariates]))
    rest, own = (array - nuisance @ (nuisance.T @ array) for array in (shapes, values))
    if own @ own < 1e-12 * max(values @ values, 1e-30):
        return 0.0, 1.0
    design, gram = np.column_stack([own / np.linalg.norm(own), nuisance]), rest @ rest.T
    keys = np.vstack(
        [np.linspace(0, 0.9, len(own)), np.random.default_rng(0).random((PERMUTATIONS, len(own)))]
    )
    orders = np.argsort(owner + keys, axis=1)[:, np.argsort(np.argsort(owner + keys[0]))]
    sums = np.array([((column[orders] @ gram) * column[orders]).sum(axis=1) for column in design.T])
    ratios = sums[0] / np.maximum(np.trace(gram) - sums.sum(axis=0), 1e-12 * total)
    return float(sums[0, 0] / total), float(np.mean(ratios >= ratios[0] * (1 - 1e-9)))


def _orthonormal(columns: Array) -> Array:
    vectors, values, _ = np.linalg.svd(
        columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-30), full_matrices=False
    )
    return vectors[:, values > 1e-8]
