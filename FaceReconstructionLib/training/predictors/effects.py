"""The effects of weight and age, by regression on the people who have them stated."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...geometry.vectors import Array
from ...models.head.attributes import USUAL, AttributeRegressor, Attributes
from ...models.head.effects import AttributeEffect
from ...models.head.link import Link
from .linear_maps import Examples

MIN_PEOPLE = 30  # with fewer, a regression at its full size is mostly noise
_KNOTS = 9
_SHARE_FROM_BARE_SKULLS = 0.5  # of the direction of weight

Columns = Mapping[str, Array]
"""For each of the usual attributes that is learnt, every row's value on its regressor's scale, or NaN."""


def attribute_columns(regressors: Sequence[AttributeRegressor], attributes: Sequence[Attributes]) -> Columns:
    stated = [one.stated() for one in attributes]
    return {
        one.name: np.array(
            [one.numbers(row[one.name]).mean() if one.name in row else np.nan for row in stated]
        )
        for one in regressors
        if one.name in USUAL
    }


def is_learnable(name: str, columns: Columns, people: Array) -> bool:
    return name in columns and len(set(people[np.isfinite(columns[name])])) >= MIN_PEOPLE


def per_log_weight(shapes: Array, columns: Columns) -> Array:
    """How coefficients (s, k) change with the logarithm of weight, with the other columns held.

    The logarithm, since each kilogram is spread over a larger body than the last.
    """
    known = np.isfinite(columns["weight"])
    design = np.column_stack([np.log(columns["weight"]), _covariates(columns, "weight")])
    return np.linalg.lstsq(design[known], shapes[known], rcond=None)[0][0]


def learn_effects(
    link: Link, faces: Examples, columns: Columns, regressors: Sequence[AttributeRegressor]
) -> tuple[AttributeEffect, ...]:
    """From the `outputs` of `faces`. Sex and height get none: the skull already shows most of theirs."""
    learners = {"age": _age_effect, "weight": _weight_effect}
    return tuple(
        learners[one.name](link, faces, columns, one)
        for one in regressors
        if one.name in learners and is_learnable(one.name, columns, faces.people)
    )


def _weight_effect(
    link: Link, faces: Examples, columns: Columns, weight: AttributeRegressor
) -> AttributeEffect:
    """Its size is the regression's. Its direction is in part how fat varies over skulls that it cannot move.

    That is the regression, on the weight read from each face, of what the link misses over bare CT bone.
    Height is not held, since a weight is mostly stated without one.
    """
    regressed = per_log_weight(faces.outputs, {name: columns[name] for name in columns if name != "height"})
    slope = weight.value_and_gradient(faces.outputs.mean(axis=0))[1]
    on_bare_skulls = link.residual @ (link.residual.T @ slope)
    size, other_size = (np.linalg.norm(one * link.face.sds) for one in (regressed, on_bare_skulls))
    direction = regressed + _SHARE_FROM_BARE_SKULLS * (on_bare_skulls * size / other_size - regressed)
    knots = np.geomspace(weight.low, weight.high, _KNOTS)
    curve = np.outer(np.log(knots / weight.median), direction).astype(np.float32)
    return AttributeEffect(weight.name, knots, curve, curve)


def _age_effect(link: Link, faces: Examples, columns: Columns, age: AttributeRegressor) -> AttributeEffect:
    known = np.isfinite(columns["age"])
    # One row for each person, since mirror images are no further evidence.
    rows = faces.people[known] == np.unique(faces.people[known])[:, None]
    rows = rows / rows.sum(axis=1, keepdims=True)
    own = {name: rows @ values[known] for name, values in columns.items()}
    knots, sds = np.linspace(age.low, age.high, _KNOTS), link.face.sds
    curves = parabolas_of_age(rows @ faces.outputs[known] * sds, own, knots) / sds
    return AttributeEffect(age.name, knots, *curves.astype(np.float32))


def parabolas_of_age(shapes: Array, columns: Columns, knots: Array) -> Array:
    """(2, knots, k) for women and for men, from shapes (s, k) in mm, with the other attributes held.

    The bend and the sexes' differences are kept as far as they exceed noise.
    """
    middle, spread = columns["age"].mean(), columns["age"].std()

    def terms(years: Array, sex: Array | float) -> Array:
        line = (years - middle) / spread
        return np.column_stack([line, line**2 - 1, sex * line, sex * (line**2 - 1)])

    own = terms(columns["age"], np.nan_to_num(columns.get("sex", 0.0)))
    design = np.column_stack([own, _covariates(columns, "age")])
    solver, count = np.linalg.pinv(design), own.shape[1]
    fitted = solver @ shapes
    variance = np.square(shapes - design @ fitted).sum() / (len(design) - len(fitted))
    noise = variance * np.square(solver[:count]).sum(axis=1)
    signal = np.square(fitted[:count]).sum(axis=1)
    kept = 1 - np.divide(noise, signal, out=np.ones(count), where=signal > noise)  # James and Stein
    kept[0] = 1
    return np.array([terms(knots, sex) * kept @ fitted[:count] for sex in (-1.0, 1.0)])


def _covariates(columns: Columns, name: str) -> Array:
    """The other attributes, with the mean where one is not stated, and a constant."""
    others = [
        np.nan_to_num(values - np.nanmean(values))
        for other, values in columns.items()
        if other != name and np.isfinite(values).any()
    ]
    return np.column_stack([*others, np.ones(len(columns[name]))])
