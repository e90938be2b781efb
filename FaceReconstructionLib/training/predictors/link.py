"""Learning face from skull on pairs of the two."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...geometry.cloud import search_tree
from ...geometry.vectors import Array
from ...models.head.link import LinearMap, Link, Subspace, weighted
from ...models.head.prior import HeadPrior
from .linear_maps import Examples, Learner, best_of, canonical, held_out, inverted, leave_one_out_ridge, ridge

_FACE_MODES = 90
_SKULL_MODES = 100
_CT_WEIGHT = 0.5  # in the blend, since their bone is coarse and many have an open mouth
_MIN_CT_PEOPLE = 10
_BORROWED = 0.1  # of the joint model's variance, so that a few people still give every mode


def learn_subspaces(prior: HeadPrior, faces: Array, skulls: Array) -> tuple[Subspace, Subspace]:
    """Principal components of the skin of some heads and the skull of others, weighted towards the face."""
    face = search_tree(prior.shape.mean[prior.anatomy.face])
    subspaces = []
    for region, count, heads in ((prior.on_skin, _FACE_MODES, faces), (prior.on_skull, _SKULL_MODES, skulls)):
        vertices = prior.spread(region, 5.0)
        weights = 0.2 + np.exp(-np.square(face.query(prior.shape.mean[vertices])[0] / 20))
        modes = weighted(prior, vertices, weights, np.moveaxis(prior.shape.basis[vertices], 2, 0))
        mixing, sds, axes = np.linalg.svd(modes, full_matrices=False)
        kept = slice(min(count, int(np.count_nonzero(sds > 1e-3 * sds[0]))))
        scores = (
            weighted(prior, vertices, weights, heads[:, vertices] - prior.shape.mean[vertices]) @ axes[kept].T
        )
        covariance = (1 - _BORROWED) * scores.T @ scores / len(scores) + _BORROWED * np.diag(sds[kept] ** 2)
        turn, variances, _ = np.linalg.svd(covariance)
        mixing = (mixing[:, kept] / sds[kept]) @ turn * np.sqrt(variances)
        subspaces.append(
            Subspace(vertices.astype(np.int32), weights, mixing.astype(np.float32), np.sqrt(variances))
        )
    return subspaces[0], subspaces[1]


def trusted(pairs: Examples, from_ct: Array) -> Array:
    """The rows whose skull owes nothing to the skin, or all of them if those are too few."""
    return from_ct if len(set(pairs.people[from_ct])) >= _MIN_CT_PEOPLE else np.ones(len(from_ct), bool)


def learn_link(
    face: Subspace,
    skull: Subspace,
    pairs: Examples,
    from_ct: Array,
    blend: Learner,
    adjusted: Examples | None = None,
) -> Link:
    """`pairs` take skull to face. `blend` alone learns from them as `adjusted` for confounders."""
    to_skull = leave_one_out_ridge(pairs.swapped(), skull.sds)

    def paysan(regularisation: float, some: Examples) -> LinearMap:
        forward = ridge(some.swapped(), 0.1 * np.eye(len(face.sds)))
        return inverted(some, forward, np.eye(len(skull.sds)) / regularisation)

    regularisation = min(
        (0.03, 0.1, 0.3, 1.0, 3.0), key=lambda r: pairs.error(held_out(pairs, partial(paysan, r)), face.sds)
    )
    correlations = (partial(canonical, shrinkage=s, count=n) for s in (0.1, 0.3, 1.0) for n in (10, 30, 60))
    blended = replace(adjusted or pairs, weights=pairs.weights * np.where(from_ct, _CT_WEIGHT, 1))
    missed = (blended.outputs - held_out(blended, blend))[trusted(pairs, from_ct)]
    both = np.hstack([pairs.outputs, pairs.inputs])
    return Link(
        face,
        skull,
        _compact(to_skull),
        _compact(leave_one_out_ridge(pairs, face.sds)),
        regularisation,
        _compact(best_of(pairs, correlations, face.sds)(pairs)),
        _compact(blend(blended)),
        _root(missed.T @ missed / len(missed)).astype(np.float32),
        np.average(both, axis=0, weights=pairs.weights),
        _root(np.cov(both.T, aweights=pairs.weights)).astype(np.float16),
    )


def _compact(linear: LinearMap) -> LinearMap:
    return LinearMap(linear.matrix.astype(np.float32), linear.offset)


def _root(covariance: Array) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(values.clip(0))) @ vectors.T
