"""Linear effects of attributes on shape, and whether they exceed chance."""

import numpy as np
from scipy import sparse

from ...geometry.vectors import Array, dot, unit

PERMUTATIONS = 999


def slopes(shapes: Array, predictors: Array) -> Array:
    """Least squares of rows (s, d) on columns (s, p), with an intercept: (p, d)."""
    return np.linalg.pinv(predictors - predictors.mean(axis=0)) @ shapes


def averaging_matrix(owner: Array) -> sparse.csr_array:
    """Takes rows to the mean of each owner's. Owners are numbered from zero."""
    return sparse.csr_array((1 / np.bincount(owner)[owner], (owner, np.arange(len(owner)))))


def permutation_test(shapes: Array, values: Array, covariates: Array, persons: Array) -> tuple[float, float]:
    """The share of the variance that `values` explain beyond the covariates, and its p-value.

    What the covariates leave of the values is permuted, and freed of them again (Dekker, Krackhardt and
    Snijders 2007). Permuting what they leave of the shapes gives too large a p with few subjects and many
    coordinates. One person's scans are not independent: they are shuffled among themselves if their values
    differ, and otherwise count once.
    """
    owner = np.unique(persons, return_inverse=True)[1]
    averaging = averaging_matrix(owner)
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
    if own @ own < 1e-12 * max(float(values @ values), 1e-30):
        return 0.0, 1.0
    keys = np.vstack(
        [np.linspace(0, 0.9, len(own)), np.random.default_rng(0).random((PERMUTATIONS, len(own)))]
    )
    orders = np.argsort(owner + keys, axis=1)[:, np.argsort(np.argsort(owner + keys[0]))]
    permuted = unit(own[orders] - own[orders] @ nuisance @ nuisance.T)  # the first is the true order
    explained = dot(permuted @ (rest @ rest.T), permuted)
    return float(explained[0] / total), float(np.mean(explained >= explained[0] * (1 - 1e-9)))


def _orthonormal(columns: Array) -> Array:
    vectors, values, _ = np.linalg.svd(
        columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-30), full_matrices=False
    )
    return vectors[:, values > 1e-8]
