"""Any number of groups compared: whether, where, and how well a subject can be classed."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ...errors import PackageError
from ...geometry.procrustes import generalised_procrustes
from ...geometry.vectors import Array, length
from ...models.comparison import Comparison, Pair
from ...models.groups import Contrast, Errors
from ...models.subject_table import Column
from ...optional import require
from ..dense_model import DenseModel
from .canonical import held_out_variates, learn_discriminant
from .permutation import PERMUTATIONS, ReducedModel, holm
from .plan import Plan
from .regression import permutation_test, slopes
from .separation import Sample, covariate_error, cross_validated, learn_separation, line_separation

_PERMUTATIONS_PER_PAIR = 100  # so that a corrected p can be as low as 0.01
_MOST_PERMUTATIONS = 49_999
_POSING_POINTS = 3  # fewer landmarks cannot be aligned


@dataclass(frozen=True, eq=False)
class Compared:
    comparison: Comparison
    contrast: Contrast | None  # if there are just two groups
    # Each subject's, held out. NaN if it is in no group, or if scikit-learn is missing.
    line_scores: Array  # (s, 2) the place and the margin, for two groups
    variates: Array | None  # (s, groups - 1), for more


def compare_groups(dense: DenseModel, plan: Plan, groups: Column) -> Compared:
    rows, covariates = plan.rows_for(groups)
    members = np.searchsorted(groups.levels, groups.values[rows])
    sample = Sample(dense.coordinates[rows], members, covariates, plan.persons[rows])
    labels = tuple(map(groups.text, groups.levels))
    indicators = np.eye(len(labels))[members]
    means = adjusted_means(sample.averaged(), len(labels)).astype(np.float32) @ dense.axes.T
    means = means.reshape(len(labels), -1, 3)
    comparison = Comparison(
        name=groups.name,
        labels=labels,
        counts=tuple(np.bincount(members).tolist()),
        covariates=tuple(plan.covariates.values()),
        means=means,
        p_value=permutation_test(sample.shapes, indicators, covariates, sample.persons)[1],
        pairs=compare_pairs(sample, dense.displacements(np.flatnonzero(rows)), labels, means),
    )
    line_scores = np.full((len(rows), 2), np.nan)
    if len(labels) == 2:
        comparison, contrast, line_scores[rows] = _of_two(comparison, sample, dense, rows)
        return Compared(comparison, contrast, line_scores, None)
    if not _can_classify():
        return Compared(comparison, None, line_scores, None)
    variates, whole = np.full((len(rows), len(labels) - 1), np.nan), learn_discriminant(sample, len(labels))
    variates[rows], classes, nearest = held_out_variates(sample, whole)
    comparison = replace(
        comparison,
        confusion=_confusion(members, classes),
        errors=Errors(float(np.mean(nearest != members)), float(np.mean(classes != members))),
        discriminant=whole.in_space_of(dense.axes),
    )
    return Compared(comparison, None, line_scores, variates)


def adjusted_means(sample: Sample, count: int) -> Array:
    """(count, d): each group's least-squares mean at the mean covariates."""
    indicators = np.eye(count)[sample.signs][:, 1:]
    differences = slopes(sample.shapes, np.column_stack([indicators, sample.covariates]))[: count - 1]
    return sample.shapes.mean(axis=0) + (np.eye(count)[:, 1:] - indicators.mean(axis=0)) @ differences


def compare_pairs(
    sample: Sample, displacements: Array, labels: tuple[str, ...], means: Array
) -> tuple[Pair, ...]:
    """Each pair is tested on its own subjects, so that a third group's difference cannot disturb it."""
    indices = list(combinations(range(len(labels)), 2))
    permutations = int(np.clip(_PERMUTATIONS_PER_PAIR * len(indices) - 1, PERMUTATIONS, _MOST_PERMUTATIONS))
    pairs = []
    for first, second in indices:
        rows, points = np.isin(sample.signs, (first, second)), means.shape[1]
        own = sample[rows]
        sides = np.eye(2)[(own.signs == second).astype(int)]
        p_value = permutation_test(own.shapes, sides, own.covariates, own.persons, permutations)[1]
        local = ReducedModel.of(displacements[rows], [own.covariates, sides], 1, own.persons)
        significance = np.ones(points) if local is None else local.p_at_points(points)
        distance = float(np.sqrt(np.mean(length(means[second] - means[first]) ** 2)))
        pairs.append(Pair(labels[first], labels[second], distance, p_value, p_value, significance))
    corrected = holm(np.array([pair.p_value for pair in pairs])).tolist()
    return tuple(replace(pair, corrected_p=p) for pair, p in zip(pairs, corrected, strict=True))


def _can_classify() -> bool:
    """Slicer does not bundle scikit-learn, and all else is still worth having."""
    try:
        require("sklearn")
    except PackageError:
        return False
    return True


def _confusion(members: Array, classes: Array) -> Array:
    from sklearn.metrics import confusion_matrix

    return confusion_matrix(members, classes)


def _of_two(
    comparison: Comparison, numbered: Sample, dense: DenseModel, rows: Array
) -> tuple[Comparison, Contrast, Array]:
    """Hutton's line and the classifier, with each subject's held-out place and margin (s, 2)."""
    sample, can_classify = replace(numbered, signs=2.0 * numbered.signs - 1), _can_classify()
    contrast = Contrast(
        name=comparison.name,
        labels=comparison.labels,
        counts=comparison.counts,
        covariates=comparison.covariates,
        separation=(learn_separation if can_classify else line_separation)(sample).in_space_of(dense.axes),
        errors=None,
        landmark_errors=None,
        p_value=comparison.p_value,
    )
    if not can_classify:
        return comparison, contrast, np.full((len(sample.signs), 2), np.nan)
    errors, scores = _tested(sample)
    landmark_errors = None
    if len(dense.model.triangles) and dense.landmarks.shape[1] >= _POSING_POINTS:
        marks = generalised_procrustes(dense.landmarks[rows], dense.model.landmarks.points)
        landmark_errors = _tested(sample.with_shapes(marks.reshape(len(marks), -1)))[0]
    contrast = replace(
        contrast,
        errors=errors,
        landmark_errors=landmark_errors,
        covariate_error=covariate_error(sample) if sample.covariates.size else None,
    )
    confusion = _confusion(numbered.signs, (scores[:, 1] > 0).astype(int))
    return replace(comparison, confusion=confusion, errors=errors), contrast, scores


def _tested(sample: Sample) -> tuple[Errors, Array]:
    """Also the held-out places and margins, averaged over the splits."""
    scores = cross_validated(sample)
    line, classifier = (scores * sample.signs[:, None] <= 0).mean(axis=(0, 1)).tolist()
    return Errors(line, classifier), scores.mean(axis=0)
