"""What a cranium tells of its eyeballs and of its sex, as ridge regressions on its vertices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...geometry.closest import closest_points
from ...geometry.cloud import search_tree
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length
from ...models.head.anatomy import Part
from ...models.head.casework import LinearRule
from ...models.head.prior import HeadPrior

_AROUND_ORBITS_MM = 22.0
_PENALTIES = np.logspace(1, 5, 9)
_REWEIGHINGS = 2
_FLIP = np.array([-1, 1, 1])
_FOLDS = 5


def learn_eyeball_rule(prior: HeadPrior, heads: Sequence[Array], centres: Array) -> LinearRule:
    """From heads in any pose, with the right and left centre (n, 2, 3) of each."""
    from sklearn.linear_model import Ridge, RidgeCV
    from sklearn.model_selection import GroupKFold

    marks = prior.anatomy.landmarks(prior.shape.mean)
    rims = [marks[name] for name in marks.names if "orbitale" in name or "ectoconchion" in name]
    near = search_tree(np.array(rims)).query(prior.shape.mean)[0] < _AROUND_ORBITS_MM
    rule = _blank_rule(prior, near & (prior.anatomy.parts == Part.CRANIUM), 7.0)
    features, posed = _with_mirror_images(prior, rule, heads, centres)
    folds = list(GroupKFold(_FOLDS).split(features, groups=np.arange(len(features)) // 2))
    # Eyes are often misplaced in a coarse scan, so one that the rule misses by far counts for little.
    ridge = Ridge(np.median(_PENALTIES)).fit(features, posed)
    for _ in range(_REWEIGHINGS):
        misses = length(ridge.predict(features) - posed)
        weights = 1 / (1 + np.square(misses / np.median(misses)))
        ridge = RidgeCV(_PENALTIES, scoring="neg_mean_absolute_error", cv=folds).fit(features, posed, weights)
    return replace(rule, weights=ridge.coef_.T.astype(np.float32), intercept=ridge.intercept_)


def _with_mirror_images(
    prior: HeadPrior, rule: LinearRule, heads: Sequence[Array], centres: Array
) -> tuple[Array, Array]:
    """Features and centres in the rule's frame: a row for each head, and then one for its mirror image."""
    mean, anatomy = prior.shape.mean, prior.anatomy
    cranium = Surface(mean, anatomy.triangles[anatomy.parts[anatomy.triangles[:, 0]] == Part.CRANIUM])
    across = closest_points(cranium, rule.reference * _FLIP).interpolation()
    features, posed = [], []
    for head, pair in zip(heads, centres, strict=True):
        frame = rule.frame(head)
        mirrored = mean.astype(float)
        mirrored[rule.vertices] += across @ (frame(head) - mean) * _FLIP
        features += [rule.features(head), rule.features(mirrored)]
        posed += [frame(pair), rule.frame(mirrored)(frame(pair)[::-1] * _FLIP)]
    return np.array(features), np.reshape(posed, (-1, 6))


def learn_sex_rule(prior: HeadPrior, heads: Sequence[Array], is_male: Array) -> LinearRule:
    """Log odds, calibrated on scores of people whom the regression had not seen (Platt scaling).

    The mandible and the teeth take no part: they are often lost, and in MR they grow with the fat.
    """
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    floor = prior.anatomy.landmarks(prior.shape.mean)["skull_subspinale"][2]
    outer = (prior.anatomy.parts == Part.CRANIUM) & (prior.shape.mean[:, 2] > floor)
    outer[prior.anatomy.cavity_triangles] = False
    rule = _blank_rule(prior, outer, 14.0)
    features, ridge = [rule.features(head) for head in heads], RidgeCV(_PENALTIES)
    signs = np.where(is_male, 1.0, -1.0)
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(features, is_male)
    scores = cross_val_predict(ridge, features, signs, cv=list(folds))
    platt = LogisticRegression(class_weight="balanced").fit(scores[:, None], is_male)
    ridge.fit(features, signs)
    return replace(
        rule,
        weights=(ridge.coef_[:, None] * platt.coef_).astype(np.float32),
        intercept=ridge.intercept_ * platt.coef_[0] + platt.intercept_,
    )


def _blank_rule(prior: HeadPrior, region: Array, spacing: float) -> LinearRule:
    vertices = prior.spread(region, spacing).astype(np.int32)
    return LinearRule(vertices, prior.shape.mean[vertices], np.zeros(0), np.zeros(0))
