"""Two groups compared: Hutton's line between their means, and a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array
from .classifier import LinearRule, learn_classifier
from .folds import folds
from .regression import slopes

_FOLDS, _SPLITS, _SMALL_COHORT = 10, 5, 300


@dataclass(frozen=True, eq=False)
class Separation:
    """In any coordinates of shape (d,)."""

    middle: Array  # half way between the groups' means, at the mean covariates
    half_difference: Array
    covariate_means: Array  # (c,)
    covariate_slopes: Array  # (c, d)
    rule: LinearRule  # of the adjusted offset from the middle

    @classmethod
    def learn(cls, shapes: Array, signs: Array, covariates: Array, persons: Array) -> "Separation":
        means = covariates.mean(axis=0)
        effects = slopes(shapes, np.column_stack([signs, covariates]))
        middle = shapes.mean(axis=0) - signs.mean() * effects[0]
        adjusted = shapes - middle - (covariates - means) @ effects[1:]
        return cls(middle, effects[0], means, effects[1:], learn_classifier(adjusted, signs, persons))

    def __call__(self, shapes: Array, covariates: Array) -> tuple[Array, Array]:
        """The place on the line, where the means are -1 and +1, and the classifier's margin."""
        adjusted = shapes - self.middle - (covariates - self.covariate_means) @ self.covariate_slopes
        line = self.half_difference
        return adjusted @ line / max(line @ line, 1e-30), self.rule(adjusted)

    def in_space_of(self, axes: Array) -> "Separation":
        """With coordinates along orthonormal `axes` (m, d) turned into the m values themselves."""
        middle, line, effects = (
            v @ axes.T for v in (self.middle, self.half_difference, self.covariate_slopes)
        )
        return Separation(
            middle,
            line,
            self.covariate_means,
            effects,
            LinearRule(axes @ self.rule.weights, self.rule.offset),
        )


def cross_validated(shapes: Array, signs: Array, covariates: Array, persons: Array) -> Array:
    """Each subject's place and margin (splits, s, 2), by a separation that never saw that person.

    A small cohort is split several times, since one split's error is largely luck.
    """
    people = len(np.unique(persons))
    scores = np.zeros((_SPLITS if _FOLDS < people <= _SMALL_COHORT else 1, len(signs), 2))
    for seed, own in enumerate(scores):
        for train, test in folds(persons, _FOLDS, signs, seed):
            separation = Separation.learn(shapes[train], signs[train], covariates[train], persons[train])
            own[test] = np.column_stack(separation(shapes[test], covariates[test]))
    return scores


@dataclass(frozen=True)
class Errors:
    """Cross-validated shares of subjects put in the wrong group."""

    line: float
    classifier: float


@dataclass(frozen=True)
class Covariate:
    name: str
    labels: tuple[str, ...]  # what 0 and 1 stand for, if it has two values

    def number(self, stated: str | float) -> float:
        text = str(stated).strip().casefold()
        chosen = [index for index, label in enumerate(self.labels) if label.casefold() == text]
        chosen = chosen or [index for index, label in enumerate(self.labels) if label.casefold()[:1] == text]
        try:
            value = float(chosen[0] if len(chosen) == 1 else "" if self.labels else text.replace(",", "."))
        except ValueError:
            value = float("nan")
        if not np.isfinite(value):
            raise InputError(
                f"{self.name} must be {' or '.join(self.labels) or 'a number'}, but is {stated!r}."
            )
        return value


@dataclass(frozen=True)
class GroupScore:
    place: float  # on the line: -1 at the first group's mean, +1 at the second's
    group: str  # by the classifier
    margin: float


@dataclass(frozen=True, eq=False)
class Contrast:
    """What a saved model keeps of two groups. It holds no subject."""

    name: str
    labels: tuple[str, ...]  # of the groups at -1 and +1
    counts: tuple[int, ...]
    covariates: tuple[Covariate, ...]
    separation: Separation  # of flattened offsets from the model's mean
    errors: Errors
    landmark_errors: Errors | None  # with the landmarks alone
    p_value: float

    @property
    def chance_error(self) -> float:
        """That of always naming the larger group."""
        return min(self.counts) / sum(self.counts)

    def offsets(self, place: float) -> Array:
        """From the model's mean (n, 3) to the shape at a place on the line. Beyond ±1 it exaggerates."""
        return (self.separation.middle + place * self.separation.half_difference).reshape(-1, 3)

    def score(self, offsets: Array, stated: Mapping[str, str | float]) -> GroupScore:
        known = {name.casefold(): value for name, value in stated.items()}
        values = []
        for covariate in self.covariates:
            name = covariate.name.casefold()
            value = known.get(name, known.get(name.rpartition("_")[0]))
            if value is None:
                raise InputError(
                    f"The groups were adjusted for {covariate.name}, so state it for this subject too."
                )
            values.append(covariate.number(value))
        place, margin = self.separation(offsets.ravel(), np.array(values))
        return GroupScore(float(place), self.labels[int(margin > 0)], float(margin))
