"""Smooth displacement fields that take a fit beyond the span of its model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..geometry.cloud import Cloud, search_tree
from ..geometry.vectors import Array, dot
from ..models.shape_model import Matches
from .loop import Deformer

_NEIGHBOURS = 7
_APART_MM = 1000.0


@dataclass(frozen=True)
class Level:
    """One scale of displacement: control points `spacing` mm apart that each move by about `sd` mm."""

    spacing: float
    sd: float
    sided: bool = False  # whether the two sides of a sheet may move apart
    shared: bool = False  # whether neighbouring parts move as one


class FreeForm:
    """A Gaussian process with a sparse basis. Each level, finest first, moves the one before it."""

    def __init__(
        self, reference: Cloud, parts: Array, levels: Sequence[Level], moving: Array | None = None
    ) -> None:
        """A point given a zero normal has no side: what lies near it moves with it, as in an ear."""
        self._blends, self._sds = [], [level.sd for level in levels]
        if moving is not None:
            reference, parts = reference[moving], parts[moving]
        for level in levels:
            sides = reference.normals * level.sided
            groups = np.zeros_like(parts) if level.shared else parts
            members = (np.flatnonzero(groups == group) for group in np.unique(groups))
            nodes = np.concatenate(
                [m[Cloud(reference.points[m], sides[m]).spread(level.spacing)] for m in members]
            )
            features = np.column_stack([reference.points, 0.7 * level.spacing * sides, _APART_MM * groups])
            self._blends.append(blend_matrix(features[nodes], features))
            reference, parts = reference[nodes], parts[nodes]
        if moving is not None:
            self._blends[0] = sparse.eye_array(len(moving), format="csr")[:, moving] @ self._blends[0]
        self._gathers = [sparse.csr_array(blend.T) for blend in self._blends]
        self._splits = np.cumsum([blend.shape[1] for blend in self._blends])

    def starting_from(self, rest: Array) -> Deformer:
        controls = None

        def step(matches: Matches, shape: Array) -> Array:
            nonlocal controls
            controls = self._solve(matches, rest, controls)
            return rest + self._displacements(controls)

        return step

    def _solve(self, matches: Matches, points: Array, start: Array | None) -> Array:
        """The likeliest control values that take `points` to the matches, by conjugate gradients."""
        weights, directions = 1 / matches.variances, matches.directions
        count = len(weights)
        scatter = sparse.csr_array((weights, (matches.vertices, np.arange(count))), (len(points), count))

        def pull(gaps: Array) -> Array:
            return self._transposed(scatter @ (directions * gaps[:, None])).ravel()

        def stiffness(values: Array) -> Array:
            moved = self._displacements(values).take(matches.vertices, axis=0)
            return values + pull(dot(moved, directions))

        diagonal = 1 + 0.25 * self._transposed(scatter @ directions**2, power=2).ravel()
        shape = (diagonal.size,) * 2
        return cg(
            LinearOperator(shape, stiffness, dtype=float),
            pull(matches.gaps(points)),
            x0=start,
            M=LinearOperator(shape, lambda residual: residual / diagonal, dtype=float),
            maxiter=20,
            rtol=1e-3,
        )[0]

    def _displacements(self, values: Array) -> Array:
        field: Array | float = 0.0
        by_level = np.split(values.reshape(-1, 3), self._splits[:-1])
        for blend, sd, own in reversed(list(zip(self._blends, self._sds, by_level, strict=True))):
            field = blend @ (field + sd * own)
        return np.asarray(field)

    def _transposed(self, forces: Array, power: int = 1) -> Array:
        by_level = []
        for gather, sd in zip(self._gathers, self._sds, strict=True):
            forces = gather @ forces
            by_level.append(sd**power * forces)
        return np.vstack(by_level)


def blend_matrix(nodes: Array, points: Array, neighbours: int = _NEIGHBOURS) -> sparse.csr_array:
    """Carries values from nodes to points, by weights that fade to zero at the first node left out."""
    count = min(neighbours, len(nodes) - 1)
    distances, nearest = search_tree(nodes).query(points, count + 1)
    weights = np.square(1 - np.square(distances[:, :-1] / (distances[:, -1:] + 1e-6)))
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.arange(len(points) + 1) * count
    return sparse.csr_array((weights.ravel(), nearest[:, :-1].ravel(), rows), (len(points), len(nodes)))
