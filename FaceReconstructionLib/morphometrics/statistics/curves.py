"""How good a shape model is, by its number of modes (Styner et al. 2003).

Subjects come as coordinates in their own principal axes, scaled so that a length is the root mean square
distance between vertices. That loses nothing, and makes the cost independent of the mesh.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ...geometry.vectors import Array
from .folds import folds, principal_axes

_MOST_MODES = 50
_SAMPLES = 200
_FOLDS = 10
_MOST_ONE_BY_ONE = 40  # subjects; with so few, a fold's model would miss those that it leaves out


@dataclass(frozen=True, eq=False)
class Curves:
    """For 1, 2, 3 ... modes."""

    compactness: Array  # the share of the variance
    generalisation: Array  # mm from a held-out subject to the model's nearest shape
    specificity: Array  # mm from a random shape of the model to the nearest subject


def quality_curves(subjects: Array, persons: Array, mode_count: int) -> tuple[Curves, Array]:
    """Also what `mode_count` modes leave of each subject when it is held out."""
    variances = subjects.var(axis=0, ddof=1)
    count = min(len(variances), max(_MOST_MODES, mode_count))
    left, errors = np.zeros_like(subjects), np.zeros((len(subjects), count))
    for train, test in folds(persons, _FOLDS if len(subjects) > _MOST_ONE_BY_ONE else len(subjects)):
        mean, axes, _ = principal_axes(subjects[train if train.any() else test])
        offsets = subjects[test] - mean
        scores = offsets @ np.pad(axes, ((0, 0), (0, count)))[:, :count]
        errors[test] = np.square(offsets).sum(axis=1, keepdims=True) - np.cumsum(scores**2, axis=1)
        left[test] = offsets - (offsets @ axes[:, :mode_count]) @ axes[:, :mode_count].T
    samples = np.random.default_rng(0).standard_normal((_SAMPLES, count)) * np.sqrt(variances[:count])
    squares, specificity = np.square(subjects).sum(axis=1)[None].repeat(_SAMPLES, axis=0), []
    for mode in range(count):
        squares += cdist(samples[:, [mode]], subjects[:, [mode]], "sqeuclidean") - subjects[:, mode] ** 2
        specificity.append(np.sqrt(squares.min(axis=1).clip(0)).mean())
    compactness = np.cumsum(variances)[:count] / variances.sum()
    return Curves(compactness, np.sqrt(errors.clip(0)).mean(axis=0), np.array(specificity)), left
