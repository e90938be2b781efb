"""Procrustes ANOVA (Goodall 1991), with sequential sums of squares."""

from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...geometry.vectors import Array
from ...models.subject_table import Column
from .formula import Term, term_columns, term_name
from .permutation import ReducedModel, effect_size, p_value_of, sequential_bases


@dataclass(frozen=True)
class Effect:
    """A row of an analysis of variance. What does not apply, or cannot be tested, is None.

    Attributes:
        term: Its name.
        df: Its degrees of freedom.
        ss: The sum of squares, in mm², that it adds to the terms before it.
        r2: That as a share of the whole.
        f: Its mean square over the residual's.
        z: The effect size: SDs by which log F lies above its permutations.
        p: From 999 permutations.

    Example:
        ```python
        {row.term: row.p for row in fr.build("scans", attributes="mice.csv", formula="size * diet").anova}
        ```
    """

    term: str
    df: int
    ss: float
    r2: float
    f: float | None = None
    z: float | None = None
    p: float | None = None


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A formula's terms, checked against the subjects at hand."""

    names: tuple[str, ...]
    rows: Array  # (s,) which subjects have all that it names
    columns: tuple[Array, ...]  # each term's, for those subjects
    names_person: tuple[bool, ...]  # whether each term has the column that says who a scan is of

    @classmethod
    def of(cls, terms: tuple[Term, ...], person: Column | None) -> "LinearModel":
        rows = np.all([variable.column.stated for term in terms for variable in term], axis=0)
        if not rows.any():
            raise InputError("No subject has all the attributes that the formula names.")
        names, columns = tuple(map(term_name, terms)), tuple(term_columns(term, rows) for term in terms)
        freedoms = [basis.shape[1] for basis in sequential_bases(columns)]
        if sum(freedoms) >= rows.sum():
            raise InputError(
                f"The formula leaves nothing to test against, since only {rows.sum()} subjects have all "
                "its attributes. Drop a term, or add subjects."
            )
        if 0 in freedoms:
            raise InputError(
                f"In the formula, {names[freedoms.index(0) - 1]} does not vary beyond the terms before it."
            )
        return cls(names, rows, columns, tuple(any(v.column is person for v in term) for term in terms))


def procrustes_anova(shapes: Array, model: LinearModel, persons: Array) -> tuple[Effect, ...]:
    """A row for each term and then the residual, for aligned shapes (s, d)."""
    shapes, persons = shapes[model.rows], persons[model.rows]
    shapes = shapes - shapes.mean(axis=0)
    bases = sequential_bases(model.columns)[1:]
    sums = [float(np.square(basis.T @ shapes).sum()) for basis in bases]
    total = max(float(np.square(shapes).sum()), 1e-30)
    left, freedom = max(total - sum(sums), 0.0), len(shapes) - 1 - sum(basis.shape[1] for basis in bases)
    effects = []
    for index, (name, basis, ss) in enumerate(zip(model.names, bases, sums, strict=True)):
        df, reduced = basis.shape[1], _reduced(shapes, model, index, persons)
        ratios = None if reduced is None else reduced.f_ratios()
        z, p = (None, None) if ratios is None else (effect_size(ratios), p_value_of(ratios))
        effects.append(Effect(name, df, ss, ss / total, ss / df / (left / freedom) if left else None, z, p))
    return (*effects, Effect("residual", freedom, left, left / total))


def _reduced(shapes: Array, model: LinearModel, tested: int, persons: Array) -> ReducedModel | None:
    """People are tested against their own scans, and are what all other terms are tested against."""
    if model.names_person[tested]:
        return ReducedModel.of(shapes, model.columns, tested, np.arange(len(shapes)))
    kept = [index for index, is_person in enumerate(model.names_person) if not is_person]
    return ReducedModel.of(shapes, [model.columns[index] for index in kept], kept.index(tested), persons)
