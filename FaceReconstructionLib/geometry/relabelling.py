"""Which point is which in two like constellations, whatever their order says."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from .procrustes import similarity
from .vectors import Array, length, radius_of


def misfits(points: Array, reference: Array) -> Array:
    """How far each point lies from its own in `reference`, after aligning those that agree."""
    return length(_robustly_aligned(points, reference) - reference)


def best_order(points: Array, reference: Array) -> Array:
    """The order in which `points` fit `reference` best. Their own wins unless another is far better."""
    own = _settled(_robustly_aligned(points, reference), reference)
    own_misfit = misfits(points[own], reference).mean()
    if own_misfit < 0.05 * radius_of(reference):
        return own
    centred = _on_own_axes(points) * radius_of(reference) / radius_of(points)
    turns = Rotation.create_group("O").as_matrix()
    orders = [_settled(centred @ turn, _on_own_axes(reference)) for turn in turns]
    scores = [misfits(points[order], reference).mean() for order in orders]
    return orders[int(np.argmin(scores))] if min(scores) < 0.6 * own_misfit else own


def mirror_partners(points: Array) -> Array | None:
    """For each point, the one opposite it or itself; None if the points have no plane of symmetry."""
    centred = _on_own_axes(points)
    orders = [_settled(centred * signs, centred) for signs in 1 - 2 * np.eye(3)]
    scores = [misfits(centred[order] * [-1, 1, 1], centred).mean() for order in orders]
    best = orders[int(np.argmin(scores))]
    is_pairing = (best[best] == np.arange(len(best))).all()
    return best if is_pairing and min(scores) < 0.1 * radius_of(points) else None


def _robustly_aligned(points: Array, reference: Array) -> Array:
    weights = np.ones(len(points))
    for _ in range(6):
        aligned = similarity(points, reference, weights)(points)
        gaps = length(aligned - reference)
        weights = 1 / np.square(1 + np.square(gaps / (2 * np.median(gaps) + 1e-9)))
    return aligned


def _settled(points: Array, reference: Array) -> Array:
    from scipy.optimize import linear_sum_assignment

    for _ in range(3):
        order = linear_sum_assignment(cdist(reference, points))[1]
        points = similarity(points[order], reference)(points)
    return order


def _on_own_axes(points: Array) -> Array:
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    return centred @ axes * np.sign(np.linalg.det(axes))
