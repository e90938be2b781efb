"""The default predictor's map: a regression for each feature of the face, blended with one for the whole."""

from collections.abc import Callable

import numpy as np

from ...geometry.vectors import Array, length
from ...models.head.link import LinearMap, Subspace, weighted
from ...models.head.prior import HeadPrior
from .linear_maps import Examples, inverted, ridge

_FEATURES = ("pronasale", "labrale_inferius", "pogonion", "glabella", "cheilion", "exocanthion")
_CHEEK_FROM_LIPS = np.array([23.0, -17, 8])
_FEATURE_MM, _BONE_MM = 25.0, 50.0  # how far a feature extends, and how far off bone still tells of it
# Both are per person. They were chosen with the shape models rebuilt in each fold: inside one training run
# the modes already know every face, which makes too little restraint look best.
_LOCAL_RESTRAINT, _WHOLE_RESTRAINT = 17.0, 45.0
_LOCAL_SHARE = 0.85


def blend_learner(prior: HeadPrior, face: Subspace, skull: Subspace) -> Callable[[Examples], LinearMap]:
    mean, marks = prior.shape.mean, prior.anatomy.landmarks(prior.shape.mean)
    centres = np.array(
        [
            point + ("cheilion" in name) * _CHEEK_FROM_LIPS * [np.sign(point[0]), 1, 1]
            for name, point in zip(marks.names, marks.points, strict=True)
            if name.startswith("skin_") and any(feature in name for feature in _FEATURES)
        ]
    )
    shares = np.exp(-np.square(length(mean[face.vertices] - centres[:, None]) / _FEATURE_MM))
    shares *= _LOCAL_SHARE / (shares.sum(axis=0) + 0.02)
    own = np.moveaxis(prior.shape.basis[face.vertices] @ face.mixing, 2, 0)
    modes = weighted(prior, face.vertices, face.weights, own) / face.sds[:, None]
    # Each takes face coefficients to those of the same face within one feature, and of the mean elsewhere.
    windows = [(modes * share.repeat(3)) @ modes.T * face.sds / face.sds[:, None] for share in shares]
    bone = prior.shape.basis[skull.vertices] @ skull.mixing
    penalties = [_penalty(bone, length(mean[skull.vertices] - centre)) for centre in centres]
    evenly = np.diag(np.mean(skull.sds**2) / skull.sds**2)  # the same in mm for each mode, so faint ones fade

    def learn(pairs: Examples) -> LinearMap:
        count = len(set(pairs.people))
        parts = [
            (w, ridge(pairs, _LOCAL_RESTRAINT / count * p)) for w, p in zip(windows, penalties, strict=True)
        ]
        parts.append((np.eye(len(face.sds)) - sum(windows), _whole(pairs, _WHOLE_RESTRAINT / count * evenly)))
        return pairs.through_means(np.sum([window @ part.matrix for window, part in parts], axis=0))

    return learn


def _penalty(modes: Array, distances: Array) -> Array:
    """It is small for the mixtures of modes (v, 3, k) that move the bone nearby."""
    near = (modes * (0.02 + np.exp(-np.square(distances / _BONE_MM)))[:, None, None]).reshape(
        -1, modes.shape[2]
    )
    gram = near.T @ near
    return np.linalg.inv(gram / np.mean(np.diag(gram)) + 1e-9 * np.eye(len(gram)))


def _whole(pairs: Examples, noise: Array) -> LinearMap:
    """Paysan's first and last terms, with the skull's misfit weighed by what a face leaves unexplained."""
    forward = ridge(pairs.swapped(), 1e-3 * np.eye(pairs.outputs.shape[1]))
    missed = Examples(
        pairs.inputs - forward(pairs.outputs), pairs.outputs, pairs.weights, pairs.people
    ).centred()[0]
    return inverted(pairs, forward, np.linalg.inv(missed.T @ missed + noise))
