"""Directional and fluctuating asymmetry of shapes with a left and a right (Klingenberg et al. 2002)."""

from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array, dot
from .anova import Effect
from .permutation import PERMUTATIONS, averaging_matrix, effect_size, p_value_of


@dataclass(frozen=True, eq=False)
class Asymmetry:
    """How the subjects differ from the mean of themselves and their mirror images, in millimetres.

    A mesh is measured along its normals, and landmarks in all three directions.

    Attributes:
        table: The rows "directional", "fluctuating" and, if people were scanned more than once, "error".
        directional: (n,) what all share. On a mesh it is positive where that side stands out.
        fluctuating: (n,) the SD between people.
        scores: (s, 2) each subject's root mean square asymmetry: all of it, and without the directional part.

    Example:
        ```python
        fr.build("scans", asymmetry=True).asymmetry.table[0].p
        ```
    """

    table: tuple[Effect, ...]
    directional: Array
    fluctuating: Array
    scores: Array

    def __repr__(self) -> str:
        return f"<Asymmetry: {self.table[0].r2:.0%} directional>"


def analyse_asymmetry(offsets: Array, persons: Array, resolution: float = 0.0) -> Asymmetry:
    """From each subject's offsets (s, n, 1 or 3) from its own symmetric shape.

    A mesh gives everyone the same false asymmetry, of up to its `resolution` in mm. Only more is significant.
    """
    owner = np.unique(persons, return_inverse=True)[1]
    rows, count = offsets.reshape(len(offsets), -1), offsets.shape[1]
    people = averaging_matrix(owner).astype(rows.dtype) @ rows
    shared = people.mean(axis=0)
    squares = np.column_stack([dot(rows, rows), np.square(rows - shared).sum(axis=1)])
    fluctuating = np.sqrt(people.var(axis=0, ddof=int(len(people) > 1)).reshape(count, -1).sum(axis=1))
    directional = shared if offsets.shape[2] == 1 else np.linalg.norm(shared.reshape(count, -1), axis=1)
    return Asymmetry(
        _table(rows, people, owner, count * resolution**2), directional, fluctuating, np.sqrt(squares / count)
    )


def _table(rows: Array, people: Array, owner: Array, margin: float) -> tuple[Effect, ...]:
    scans, count = len(rows), len(people)
    total = max(float(np.square(rows).sum(dtype=float)), 1e-30)
    directional = scans * float(np.square(rows.mean(axis=0)).sum(dtype=float))
    error = float(np.square(rows - people[owner]).sum(dtype=float))
    fluctuating = max(total - directional - error, 0.0)
    random = np.random.default_rng(0)

    def effect(term: str, df: int, ss: float, ratios: Array | None) -> Effect:
        tested = () if ratios is None else (float(ratios[0]), effect_size(ratios), p_value_of(ratios))
        return Effect(term, df, ss, ss / total, *tested)

    repeated, several = scans > count, count > 1
    between = _shuffled(rows, owner, random) if repeated and several else None
    table = (
        effect("directional", 1, directional, _mirrored(people, margin, random) if several else None),
        effect("fluctuating", count - 1, fluctuating, between),
    )
    return (*table, effect("error", scans - count, error, None)) if repeated else table


def _mirrored(people: Array, margin: float, random: np.random.Generator) -> Array:
    """F of the mean against the people, as they are and with some of them mirrored.

    `margin` is taken off the squared length of the true mean.
    """
    signs = np.vstack([np.ones(len(people)), random.choice([-1, 1], (PERMUTATIONS, len(people)))])
    products = (people @ people.T).astype(float)
    explained = dot(signs @ products, signs) / len(people)
    explained[0] = max(explained[0] - len(people) * margin, 0)
    return _ratios(explained, 1, np.trace(products), len(people))


def _shuffled(rows: Array, owner: Array, random: np.random.Generator) -> Array:
    """F of the people against their own scans, as they are and with the scans dealt out anew."""
    centred = rows - rows.mean(axis=0)
    products = (centred @ centred.T).astype(float)
    averaging = averaging_matrix(owner)
    pairs = (averaging.T @ (averaging > 0)).tocoo()  # one person's scans, each pair by 1 / their number
    orders = [np.arange(len(rows)), *(random.permutation(len(rows)) for _ in range(PERMUTATIONS))]
    explained = np.array([products[order[pairs.row], order[pairs.col]] @ pairs.data for order in orders])
    return _ratios(explained, int(owner.max()), np.trace(products), len(rows) - 1)


def _ratios(explained: Array, df: int, total: float, total_df: int) -> Array:
    return explained / df / (np.maximum(total - explained, 1e-12 * total + 1e-30) / (total_df - df))
