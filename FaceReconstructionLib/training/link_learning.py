"""Learning face from skull on pairs of the two."""

from dataclasses import dataclass

import numpy as np

from ..geometry.cloud import search_tree
from ..geometry.vectors import Array
from ..models.head_prior import HeadPrior
from ..models.link import Link, Subspace, weighted
from ..reconstruction.paysan import FaceEnergy

_FACE_MODES = 90
_SKULL_MODES = 100
_RIDGE = 1e-3
_NOISE_LEVELS = (0.01, 0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True, eq=False)
class Pairs:
    faces: Array  # (s, face modes)
    skulls: Array  # (s, skull modes)
    weights: Array
    folds: Array

    def __getitem__(self, chosen: Array) -> "Pairs":
        return Pairs(self.faces[chosen], self.skulls[chosen], self.weights[chosen], self.folds[chosen])


def learn_subspaces(prior: HeadPrior) -> tuple[Subspace, Subspace]:
    """Separate models of skin and skull, each weighted towards the face."""
    face = search_tree(prior.shape.mean[prior.anatomy.face])
    subspaces = []
    for region, count in ((prior.on_skin, _FACE_MODES), (prior.on_skull, _SKULL_MODES)):
        vertices = prior.spread(region, 5.0)
        weights = 0.2 + np.exp(-np.square(face.query(prior.shape.mean[vertices])[0] / 20))
        modes = weighted(prior, vertices, weights, np.moveaxis(prior.shape.basis[vertices], 2, 0))
        mixing, sds, _ = np.linalg.svd(modes, full_matrices=False)
        count = min(count, int(np.count_nonzero(sds > 1e-3 * sds[0])))
        subspaces.append(Subspace(vertices.astype(np.int32), weights, mixing[:, :count], sds[:count]))
    return subspaces[0], subspaces[1]


def learn_link(face: Subspace, skull: Subspace, pairs: Pairs) -> Link:
    """The ridge map, with the allowance for noise in a skull chosen by cross-validation."""

    def error(noise: float) -> float:
        total = 0.0
        for fold in np.unique(pairs.folds):
            link = _ridge_link(face, skull, pairs[pairs.folds != fold], noise)
            tested = pairs[pairs.folds == fold]
            predicted = np.array([FaceEnergy(link, coefficients).minimum() for coefficients in tested.skulls])
            total += tested.weights @ np.linalg.norm((predicted - tested.faces) * face.sds, axis=1)
        return total

    return _ridge_link(face, skull, pairs, min(_NOISE_LEVELS, key=error))


def _ridge_link(face: Subspace, skull: Subspace, pairs: Pairs, noise: float) -> Link:
    share = pairs.weights / pairs.weights.sum()
    face_mean, skull_mean = share @ pairs.faces, share @ pairs.skulls
    faces, skulls = pairs.faces - face_mean, pairs.skulls - skull_mean
    gram = (faces.T * share) @ faces + _RIDGE * np.eye(len(face_mean))
    face_to_skull = np.linalg.solve(gram, (faces.T * share) @ skulls).T
    residuals = skulls - faces @ face_to_skull.T
    # The allowance is the same in mm for every mode, so that the faint ones count for little.
    covariance = (residuals.T * share) @ residuals + np.diag(noise * np.mean(skull.sds**2) / skull.sds**2)
    whitener = np.linalg.cholesky(np.linalg.inv(covariance)).T
    return Link(face, skull, face_to_skull, skull_mean - face_to_skull @ face_mean, whitener)
