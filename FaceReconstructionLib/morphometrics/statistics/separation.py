"""Learning to tell two groups apart by shape, and not by the covariates that differ between them.

Shapes have more coordinates than there are subjects, so a fitted difference is partly noise. Fitted together,
the groups and a covariate share that noise, and taking the covariate's effect off a new subject then writes
its covariate along the very direction that tells the groups apart.

So the covariates are fitted alone. What they leave is independent of that fit, and all else is learnt from
it. Fitted alone, they also take the part of the groups' difference that goes with them. That part is given
back only as far as held-out people confirm the difference.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ...geometry.vectors import Array, at_most
from ...models.groups import LinearRule, Separation
from .classifier import squared_hinge_loss, support_vector_rule
from .folds import balanced_folds, principal_axes, stratified_folds
from .permutation import averaging_matrix
from .regression import slopes

FOLDS, _INNER_FOLDS = 10, 5
_SPLITS, _SMALL_COHORT = 5, 300  # up to so many people, one split's error is largely luck
MOST_MODES = 100
_MOST_FOR_CHOOSING = 300  # subjects; more would hardly change the choice
_WHITENINGS = (0.0, 0.5, 1.0)  # how far the modes are brought to one size
_USUAL_COST = 3.0
_COSTS = (0.3, _USUAL_COST, 30.0)
_CONFIRMING = 2.5  # standard errors; below it, giving a difference back would let the covariates in


@dataclass(frozen=True, eq=False)
class Sample:
    """Subjects in groups."""

    shapes: Array  # (s, d) in any coordinates
    signs: Array  # (s,) -1 and +1 for the rules of two groups; elsewhere, each group's number
    covariates: Array  # (s, c)
    persons: Array  # (s,) equal for scans of one person

    def __getitem__(self, rows: Array) -> "Sample":
        return Sample(self.shapes[rows], self.signs[rows], self.covariates[rows], self.persons[rows])

    def with_shapes(self, shapes: Array) -> "Sample":
        return Sample(shapes, self.signs, self.covariates, self.persons)

    def averaged(self) -> "Sample":
        """One row for each person in each group."""
        cells = np.column_stack([self.persons, self.signs])
        _, first, owner = np.unique(cells, axis=0, return_index=True, return_inverse=True)
        mean = averaging_matrix(owner.ravel())
        return Sample(mean @ self.shapes, self.signs[first], mean @ self.covariates, self.persons[first])


class _Adjustment:
    """Shape and group, each regressed on the covariates alone."""

    def __init__(self, sample: Sample) -> None:
        self.mean, self.mean_sign = sample.shapes.mean(axis=0), sample.signs.mean()
        self.covariate_means = sample.covariates.mean(axis=0)
        self.shape_slopes = slopes(sample.shapes, sample.covariates)
        self.sign_slopes = slopes(sample.signs, sample.covariates)
        unexpected = sample.signs - self.mean_sign - self.expected_signs(sample)
        # Where the covariates give the groups exactly, no difference is left.
        self.half_difference = unexpected @ self.residuals(sample) / (unexpected @ unexpected + 1e-9)

    def residuals(self, sample: Sample) -> Array:
        return sample.shapes - self.mean - (sample.covariates - self.covariate_means) @ self.shape_slopes

    def expected_signs(self, sample: Sample) -> Array:
        """How far the covariates alone would put each subject towards the second group."""
        return (sample.covariates - self.covariate_means) @ self.sign_slopes

    def at_mean_covariates(self, sample: Sample) -> Array:
        """With the whole fitted difference given back: to learn from, but never to score."""
        return self.residuals(sample) + np.outer(self.expected_signs(sample), self.half_difference)


_Learner = Callable[[_Adjustment, Sample], LinearRule]
"""Gives a rule for adjusted offsets from the mean."""


def _line(adjustment: _Adjustment, _: Sample) -> LinearRule:
    line = adjustment.half_difference
    return LinearRule(line / max(line @ line, 1e-30), float(adjustment.mean_sign))


def _classifier(scales: Array, cost: float, adjustment: _Adjustment, sample: Sample) -> LinearRule:
    rule = support_vector_rule(adjustment.at_mean_covariates(sample) * scales, sample.signs, cost)
    return LinearRule(scales * rule.weights, rule.offset)


class _InnerFolds:
    """Tries a learner on people from whom neither it nor the adjustment was learnt."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._folds = [
            (_Adjustment(sample[train]), sample[train], sample[test], test)
            for train, test in stratified_folds(sample.persons, _INNER_FOLDS, sample.signs)
        ]

    def trial(self, learn: _Learner) -> tuple[float, float]:
        """The held-out loss, and the share of the learnt difference that the held-out people confirm."""
        signs = self._sample.signs
        found, offsets, taken, promised = np.zeros((4, len(signs)))
        for adjustment, taught, held_out, rows in self._folds:
            rule = learn(adjustment, taught)
            half_gap = rule.weights @ adjustment.half_difference
            found[rows], offsets[rows] = adjustment.residuals(held_out) @ rule.weights, rule.offset
            taken[rows] = half_gap * adjustment.expected_signs(held_out)
            promised[rows] = half_gap * (held_out.signs - adjustment.mean_sign) - taken[rows]
        share = _confirmed_share(found, promised, len(signs) - 2 - self._sample.covariates.shape[1])
        return squared_hinge_loss(signs * (found + offsets + share * taken)), share


def _confirmed_share(found: Array, promised: Array, freedom: int) -> float:
    """The slope of one on the other, shrunk to nothing as it nears what chance gives."""
    if found @ promised <= 0 or freedom < 1:
        return 0.0
    slope = found @ promised / (promised @ promised)
    # Twice the usual variance: each pair of subjects counts twice, as either is held out.
    variance = 2 * np.square(found - slope * promised).sum() / freedom / (promised @ promised)
    return float(min(slope, 1) * max(1 - (_CONFIRMING**2 * variance / slope**2) ** 2, 0))


def line_separation(sample: Sample) -> Separation:
    """The line between the means as the only rule. Without folds to confirm it, nothing is given back."""
    adjustment = _Adjustment(sample.averaged())
    return Separation(
        middle=adjustment.mean - adjustment.mean_sign * adjustment.half_difference,
        half_difference=adjustment.half_difference,
        covariate_means=adjustment.covariate_means,
        covariate_slopes=adjustment.shape_slopes,
        rule=LinearRule(_line(adjustment, sample).weights, 0.0),
        margin_slopes=np.zeros_like(adjustment.covariate_means),
    )


def learn_separation(sample: Sample) -> Separation:
    adjusting = sample.covariates.shape[1] > 0
    sample = sample.averaged()  # a fit is independent of its residuals only if the rows are
    adjustment = _Adjustment(sample)
    residuals, half_difference = adjustment.residuals(sample), adjustment.half_difference

    _, axes, variances = principal_axes(residuals)
    axes, variances = axes[:, :MOST_MODES], variances[:MOST_MODES]
    reduced = sample.with_shapes(residuals @ axes)
    learn = _best_classifier(reduced[at_most(_MOST_FOR_CHOOSING, len(residuals))], variances)
    rule = learn(_Adjustment(reduced), reduced)
    weights = axes @ rule.weights
    half_gap = float(weights @ half_difference)

    line_share = _InnerFolds(sample).trial(_line)[1] if adjusting else 0.0
    classifier_share = _InnerFolds(reduced).trial(learn)[1] if adjusting else 0.0
    return Separation(
        middle=adjustment.mean - adjustment.mean_sign * half_difference,
        half_difference=half_difference,
        covariate_means=adjustment.covariate_means,
        covariate_slopes=adjustment.shape_slopes
        - line_share * np.outer(adjustment.sign_slopes, half_difference),
        rule=LinearRule(weights, rule.offset - float(adjustment.mean_sign) * half_gap),
        margin_slopes=(classifier_share - line_share) * half_gap * adjustment.sign_slopes,
    )


def _best_classifier(sample: Sample, variances: Array) -> _Learner:
    """For principal component scores with these variances.

    The whitening is chosen first and then the cost, which takes half the fits of trying every pair.
    """
    inner = _InnerFolds(sample)

    def learner(whitening: float, cost: float) -> _Learner:
        scales = variances ** (-whitening / 2) / np.sqrt((variances ** (1 - whitening)).sum())
        return partial(_classifier, scales, cost)

    @cache
    def loss(whitening: float, cost: float) -> float:
        return inner.trial(learner(whitening, cost))[0]

    whitening = min(_WHITENINGS, key=lambda one: loss(one, _USUAL_COST))
    return learner(whitening, min(_COSTS, key=lambda one: loss(whitening, one)))


def _splits(sample: Sample) -> list[list[tuple[Array, Array]]]:
    people = len(np.unique(sample.persons))
    count = _SPLITS if FOLDS < people <= _SMALL_COHORT else 1
    return [balanced_folds(sample.persons, FOLDS, sample.signs, seed) for seed in range(count)]


def cross_validated(sample: Sample) -> Array:
    """Each subject's place and margin (splits, s, 2), by a separation that never saw that person."""
    splits = _splits(sample)
    scores = np.zeros((len(splits), len(sample.signs), 2))
    for own, split in zip(scores, splits, strict=True):
        for train, test in split:
            separation = learn_separation(sample[train])
            own[test] = np.column_stack(separation(sample.shapes[test], sample.covariates[test]))
    return scores


def covariate_error(sample: Sample) -> float:
    """The share put in the wrong group by a classifier of the covariates alone, in the same folds."""
    spread = sample.covariates.std(axis=0)
    rows = (sample.covariates - sample.covariates.mean(axis=0)) / np.where(spread > 0, spread, 1)
    wrong: list[bool] = []
    for split in _splits(sample):
        for train, test in split:
            rule = support_vector_rule(rows[train], sample.signs[train], _USUAL_COST)
            wrong.extend(rule(rows[test]) * sample.signs[test] <= 0)
    return float(np.mean(wrong))
