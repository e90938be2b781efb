"""Cross-validation that keeps each person's scans together, with a PCA that sees only the training part."""

import warnings
from collections.abc import Iterator

import numpy as np

from ...geometry.vectors import Array


def folds(persons: Array, count: int, seed: int = 0) -> Iterator[tuple[Array, Array]]:
    """Masks of the training and the held-out subjects. A model needs these, even without scikit-learn."""
    people, owner = np.unique(persons, return_inverse=True)
    fold = np.argsort(np.random.default_rng(seed).permutation(len(people)))[owner] % count
    return ((fold != number, fold == number) for number in range(min(count, len(people))))


def stratified_folds(persons: Array, count: int, strata: Array, seed: int = 0) -> list[tuple[Array, Array]]:
    """As `folds`, with each stratum's people dealt evenly. There are at most as many as the largest has."""
    from sklearn.model_selection import StratifiedKFold

    _, first, owner = np.unique(persons, return_index=True, return_inverse=True)
    _, kinds, sizes = np.unique(strata[first], return_inverse=True, return_counts=True)
    if sizes.max() == 1:  # nothing to stratify
        return list(folds(persons, count, seed))
    splitter = StratifiedKFold(min(count, sizes.max()), shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a small group misses some folds
        tests = [np.isin(owner, test) for _, test in splitter.split(first, kinds)]
    return [(~test, test) for test in tests]


def balanced_folds(persons: Array, count: int, strata: Array, seed: int) -> list[tuple[Array, Array]]:
    """Stratified, with a person left out where needed so that all training parts have the same make-up.

    Otherwise the held-out person's stratum is always the one that training is short of, and a rule that
    leans to the larger stratum does far worse than chance.
    """
    _, first, owner = np.unique(persons, return_index=True, return_inverse=True)
    trains, tests = zip(*stratified_folds(persons, count, strata, seed), strict=True)
    taught, random = np.array(trains)[:, first], np.random.default_rng(seed)
    for stratum in np.unique(strata):
        members = taught & (strata[first] == stratum)
        fewest = members.sum(axis=1).min()
        for own, candidates in zip(taught, members, strict=True):
            own[random.permutation(np.flatnonzero(candidates))[max(fewest, 1) :]] = False
    return list(zip(taught[:, owner], tests, strict=True))


def principal_axes(rows: Array) -> tuple[Array, Array, Array]:
    """The mean (d,), the axes (d, k) and the variances (k,) of rows (s, d), largest first."""
    mean = rows.mean(axis=0)
    values, vectors = np.linalg.eigh((rows - mean) @ (rows - mean).T)
    kept = np.flatnonzero(values > 1e-9 * values[-1])[::-1]
    return (
        mean,
        (rows - mean).T @ (vectors[:, kept] / np.sqrt(values[kept])),
        values[kept] / max(len(rows) - 1, 1),
    )


def modes_for(variances: Array, share: float) -> int:
    return min(int(np.searchsorted(np.cumsum(variances), share * variances.sum())) + 1, len(variances))
