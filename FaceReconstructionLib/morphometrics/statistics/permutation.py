"""Tests of one term of a linear model, by permuting the residuals of the model without it.

Residuals are tied to each other by the fit, and permuting them as they are gives too large a p with few
subjects and many coordinates. So they are first turned into as many untied rows as they have degrees of
freedom (Huh and Jhun 2001).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from ...geometry.vectors import Array

PERMUTATIONS = 999
_ALIASED = 1e-7  # of a column's length; with less left beyond the earlier columns, it adds nothing
_MOSTLY = 0.5  # of a term's variation
_BATCH = 100  # permutations at a time, which bounds the memory
_TIED = 1e-6  # relative; statistics this near differ by rounding alone


def sequential_bases(terms: Sequence[Array], intercept: bool = True) -> list[Array]:
    """Orthonormal columns (s, df) for the intercept, and for what each term (s, c) adds to those before."""
    count = len(terms[0])
    bases = [np.full((count, int(intercept)), count**-0.5)]
    for columns in terms:
        earlier = np.hstack(bases)
        rest = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-30)
        for _ in range(2):  # the second pass removes the first one's rounding
            rest = rest - earlier @ (earlier.T @ rest)
        vectors, values, _ = np.linalg.svd(rest, full_matrices=False)
        bases.append(vectors[:, values > _ALIASED])
    return bases


def averaging_matrix(owner: Array) -> sparse.csr_array:
    """Takes rows to the mean of each owner's. Owners are numbered from zero."""
    return sparse.csr_array((1 / np.bincount(owner)[owner], (owner, np.arange(len(owner)))))


def _differencing_matrix(owner: Array) -> sparse.csr_array:
    """Takes each owner's rows to orthonormal contrasts between them, of which there is one fewer."""
    blocks = sparse.block_diag([linalg.helmert(count) for count in np.bincount(owner)], format="csc")
    return sparse.csr_array(blocks[:, np.argsort(np.argsort(owner, kind="stable"))])


@dataclass(frozen=True, eq=False)
class ReducedModel:
    """What the other terms leave, as m rows that are exchangeable if the tested term has no effect."""

    residuals: Array  # (m, d)
    term: Array  # (m, df), orthonormal
    within_persons: bool  # the rows are then differences, whose signs are arbitrary too
    total: float  # the sum of squares of the scans or, between persons, of their means

    @classmethod
    def of(cls, shapes: Array, terms: Sequence[Array], tested: int, persons: Array) -> "ReducedModel | None":
        """For what one of the terms (s, c) adds to those before it. None if that cannot be tested.

        One person's scans are not independent. A term that varies mostly between people is tested on their
        means, and any other on the differences between each person's scans.
        """
        owner = np.unique(persons, return_inverse=True)[1]
        own = sequential_bases(terms)[tested + 1]
        to_rows = averaging_matrix(owner)
        within = bool(np.square(own - (to_rows @ own)[owner]).sum() > _MOSTLY * own.shape[1])
        units = shapes if within else to_rows.astype(shapes.dtype) @ shapes
        total = float(units.var(axis=0).sum() * len(units))
        if within:
            to_rows = _differencing_matrix(owner)
            units = to_rows.astype(shapes.dtype) @ shapes
        bases = sequential_bases([_without_rounding(to_rows @ one, one) for one in terms], not within)
        term = bases.pop(tested + 1)
        others = np.hstack(bases)
        if term.shape[1] == 0 or term.shape[1] + others.shape[1] >= len(units):
            return None
        return cls(_beyond(others, units), _beyond(others, term), within, total)

    def sums_of_squares(self, permutations: int = PERMUTATIONS) -> Array:
        """What the term explains as it is, and then in each permutation."""
        return np.concatenate([batch.sum(axis=1, dtype=float) for batch in self._explained(permutations)])

    def f_ratios(self) -> Array:
        """In the same order."""
        explained, (rows, df) = self.sums_of_squares(), self.term.shape
        whole = float(np.square(self.residuals).sum())
        left = np.maximum(whole - explained, 1e-12 * whole + 1e-30)
        return explained / df / (left / (rows - df))

    def p_at_points(self, count: int) -> Array:
        """(count,) for points that each have their own run of columns, corrected over them all.

        Each point is set against the largest statistic anywhere (Westfall and Young 1993).
        """
        totals = np.square(self.residuals).sum(axis=0).reshape(count, -1).sum(axis=1)
        totals = np.maximum(totals, _TIED * totals.mean() + 1e-30)
        shares = (
            batch.reshape(len(batch), count, -1).sum(axis=2) / totals
            for batch in self._explained(PERMUTATIONS)
        )
        observed = next(shares)[0]
        largest = np.sort(np.concatenate([[observed.max()], *(batch.max(axis=1) for batch in shares)]))
        return (len(largest) - np.searchsorted(largest, observed * (1 - _TIED))) / len(largest)

    def _explained(self, permutations: int) -> Iterator[Array]:
        """Batches (b, d) of each column's sum of squares. The first holds the true order alone."""
        random, term = np.random.default_rng(0), self.term.astype(self.residuals.dtype)
        yield np.square(term.T @ self.residuals).sum(axis=0, keepdims=True)
        for start in range(0, permutations, _BATCH):
            size = (min(_BATCH, permutations - start), len(term))
            orders = random.random(size).argsort(axis=1)
            signs = random.choice(np.array([-1, 1], term.dtype), size) if self.within_persons else 1
            yield np.asarray(sum(np.square((signs * column[orders]) @ self.residuals) for column in term.T))


def p_value_of(statistics: Array) -> float:
    """The first is the observed one."""
    return float(np.mean(statistics >= statistics[0] * (1 - _TIED)))


def effect_size(f_ratios: Array) -> float:
    """SDs by which the first one's logarithm lies above the mean of all (Collyer, Sekora and Adams 2015)."""
    logs = np.log(np.maximum(f_ratios, 1e-30))
    return float((logs[0] - logs.mean()) / max(logs.std(), 1e-30))


def holm(p_values: Array) -> Array:
    """Corrected for their number (Holm 1979)."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def _without_rounding(columns: Array, source: Array) -> Array:
    """What is constant for each person leaves differences of nearly zero, which are no column."""
    return columns * (np.linalg.norm(columns, axis=0) > _ALIASED * np.linalg.norm(source, axis=0))


def _beyond(basis: Array, rows: Array) -> Array:
    """Rows (s, d) along s - k axes that are orthogonal to `basis` (s, k), and near the subjects' own."""
    if basis.shape[1] == 0:
        return rows
    (reflections, factors), _ = linalg.qr(basis.astype(rows.dtype), mode="raw")
    reflect = linalg.get_lapack_funcs("ormqr", (rows,))
    return reflect("L", "T", reflections, factors, rows, 64 * rows.shape[1])[0][basis.shape[1] :]
