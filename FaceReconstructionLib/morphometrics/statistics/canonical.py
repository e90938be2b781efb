"""Canonical variates of any number of groups.

As in `separation`, the covariates are fitted alone and all else is learnt from what they leave, so that they
cannot leak. Here nothing is given back: what goes with the covariates does not count for the groups.
"""

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import cdist

from ...geometry.vectors import Array
from ...models.comparison import Discriminant
from .folds import balanced_folds, principal_axes
from .permutation import averaging_matrix
from .regression import slopes
from .separation import FOLDS, MOST_MODES, Sample

_LEAST_SPREAD = 1e-6  # of the whole variance, for groups whose members are all alike


def learn_discriminant(sample: Sample, count: int) -> Discriminant:
    """The sample's `signs` number its `count` groups from zero."""
    from sklearn.covariance import oas

    sample = sample.averaged()
    mean, covariate_means = sample.shapes.mean(axis=0), sample.covariates.mean(axis=0)
    covariate_slopes = slopes(sample.shapes, sample.covariates)
    residuals = sample.shapes - mean - (sample.covariates - covariate_means) @ covariate_slopes
    modes = principal_axes(residuals)[1][:, :MOST_MODES]
    scores = residuals @ modes
    means = (sample.signs == np.arange(count)[:, None]) @ scores
    means /= np.maximum(np.bincount(sample.signs, minlength=count), 1)[:, None]
    # With more modes than subjects in a group, the plain covariance would find any groups far apart.
    within = oas(scores - means[sample.signs], assume_centered=True)[0]
    variances, turn = np.linalg.eigh(within)
    whitening = turn / np.sqrt(variances.clip(0) + _LEAST_SPREAD * scores.var(axis=0).sum())
    directions = np.linalg.svd((means - means.mean(axis=0)) @ whitening, full_matrices=False)[2]
    canonical = whitening @ directions[: count - 1].T
    canonical = np.pad(canonical, ((0, 0), (0, count - 1 - canonical.shape[1])))
    return Discriminant(mean, covariate_means, covariate_slopes, modes @ canonical, means @ canonical)


def held_out_variates(sample: Sample, whole: Discriminant) -> tuple[Array, Array, Array]:
    """Each subject's variates (s, groups - 1), its class, and its nearest mean, by folds that never saw it.

    Each fold has its own axes, which are turned to match those of the `whole`.
    """
    count = len(whole.centres)
    variates = np.zeros((len(sample.signs), count - 1))
    classes, nearest = np.zeros((2, len(sample.signs)), int)
    for train, test in balanced_folds(sample.persons, FOLDS, sample.signs, 0):
        taught, held_out = sample[train], sample[test]
        own = learn_discriminant(taught, count)
        found = own.variates(held_out.shapes, held_out.covariates)
        classes[test] = own.nearest(found)
        variates[test] = found @ orthogonal_procrustes(own.centres, whole.centres)[0]
        present, owner = np.unique(taught.signs, return_inverse=True)
        means = averaging_matrix(owner) @ own.adjusted(taught.shapes, taught.covariates)
        distances = cdist(own.adjusted(held_out.shapes, held_out.covariates), means)
        nearest[test] = present[distances.argmin(axis=1)]
    return variates, classes, nearest
