"""Smooth displacement fields that take a fit beyond the span of its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..geometry.cloud import Cloud, search_tree
from ..geometry.vectors import Array
from ..models.shape_model import Matches
from ..threads import together
from .loop import Deformer

_NEIGHBOURS = 7
_APART_MM = 1000.0
_PARTS = 2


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
        # The finest blend is applied to the matched points alone, and the others to all three axes at once.
        self._coarse = [_for_each_axis(blend) for blend in self._blends[1:]]
        self._gathers = [blend.T for blend in self._coarse]
        self._splits = np.cumsum([3 * blend.shape[1] for blend in self._blends[:-1]], dtype=int)

    def starting_from(self, rest: Array, detail: float = 1.0) -> Deformer:
        """`detail` multiplies the SD of the finest level."""
        controls, sds = None, [float(detail * self._sds[0]), *self._sds[1:]]

        def step(matches: Matches, shape: Array) -> Array:
            nonlocal controls
            controls = self._solve(matches, rest, sds, controls)
            return rest + self._blends[0] @ self._at_finest(controls, sds).reshape(-1, 3)

        return step

    def _solve(self, matches: Matches, points: Array, sds: Sequence[float], start: Array | None) -> Array:
        """The likeliest control values that take `points` to the matches, by conjugate gradients."""
        trust, blend = 1 / np.sqrt(matches.variances), self._blends[0][matches.vertices]
        directions = matches.directions * trust[:, None]
        # In parts for the cores to share, and in the same ones on any machine, lest sums round differently.
        bounds = np.linspace(0, len(trust), _PARTS + 1).astype(int)
        parts = [slice(*pair) for pair in pairwise(bounds)]
        alongs = together(*(partial(_along, blend[part], directions[part]) for part in parts))
        backs = [along.T for along in alongs]

        def pull(part: int, field: Array) -> Array:
            return backs[part] @ (alongs[part] @ field)

        def stiffness(values: Array) -> Array:
            field = self._at_finest(values.astype(np.float32), sds)  # half the memory to read
            pulls = together(*(partial(pull, part, field) for part in range(len(parts))))
            return values + self._gathered(reduce(np.add, pulls), sds)

        gaps = trust * matches.gaps(points)
        diagonal = 1 + 0.25 * self._gathered((blend.T @ directions**2).ravel(), [sd**2 for sd in sds])
        shape = (diagonal.size,) * 2
        return cg(
            LinearOperator(shape, stiffness, dtype=float),
            self._gathered((blend.T @ (directions * gaps[:, None])).ravel(), sds),
            x0=start,
            M=LinearOperator(shape, lambda residual: residual / diagonal, dtype=float),
            maxiter=20,
            rtol=1e-3,
        )[0]

    def _at_finest(self, values: Array, sds: Sequence[float]) -> Array:
        """How all levels' control values move the finest level's control points."""
        by_level = np.split(values, self._splits)
        field = sds[-1] * by_level[-1]
        for level in reversed(range(len(self._coarse))):
            field = self._coarse[level] @ field + sds[level] * by_level[level]
        return field

    def _gathered(self, forces: Array, sds: Sequence[float]) -> Array:
        """The transpose of `_at_finest`."""
        by_level = [sds[0] * forces]
        for gather, sd in zip(self._gathers, sds[1:], strict=True):
            forces = gather @ forces
            by_level.append(sd * forces)
        return np.concatenate(by_level)


def _for_each_axis(blend: sparse.csr_array) -> sparse.csr_array:
    """The same blend of vectors (n, 3) that lie in one flat array."""
    return sparse.csr_array(sparse.kron(blend, sparse.eye_array(3), format="csr"), dtype=np.float32)


def _along(blend: sparse.csr_array, directions: Array) -> sparse.csr_array:
    """From such a flat array, each row's blended vector along that row's direction."""
    weights = directions.astype(np.float32).repeat(np.diff(blend.indptr), axis=0)
    weights *= blend.data.astype(np.float32)[:, None]
    columns = 3 * blend.indices[:, None] + np.arange(3, dtype=np.int32)
    shape = blend.shape[0], 3 * blend.shape[1]
    return sparse.csr_array((weights.ravel(), columns.ravel(), 3 * blend.indptr), shape)


def blend_matrix(nodes: Array, points: Array, neighbours: int = _NEIGHBOURS) -> sparse.csr_array:
    """Carries values from nodes to points, by weights that fade to zero at the first node left out."""
    count = min(neighbours, len(nodes) - 1)
    distances, nearest = search_tree(nodes).query(points, count + 1)
    weights = np.square(1 - np.square(distances[:, :-1] / (distances[:, -1:] + 1e-6)))
    weights /= weights.sum(axis=1, keepdims=True)
    rows, columns = np.arange(len(points) + 1, dtype=np.int32) * count, nearest[:, :-1].astype(np.int32)
    return sparse.csr_array((weights.ravel(), columns.ravel(), rows), (len(points), len(nodes)))
