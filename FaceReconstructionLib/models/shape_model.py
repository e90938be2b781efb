"""Gaussian models of corresponding points."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..errors import InputError
from ..geometry.vectors import Array, dot


@dataclass(frozen=True, eq=False)
class Matches:
    """Each says that a vertex lies on the plane through `target` across `direction`, give or take."""

    vertices: Array  # (m,)
    targets: Array  # (m, 3)
    directions: Array  # (m, 3), unit length
    variances: Array  # (m,), mm²

    @classmethod
    def of_points(cls, vertices: Array, targets: Array, variance: float) -> "Matches":
        """Vertices whose whole position is known, as three planes each."""
        directions = np.tile(np.eye(3), (len(vertices), 1))
        return cls(
            vertices.repeat(3), targets.repeat(3, axis=0), directions, np.full(len(directions), variance)
        )

    @classmethod
    def joined(cls, several: Iterable["Matches"]) -> "Matches":
        columns = zip(*((m.vertices, m.targets, m.directions, m.variances) for m in several), strict=True)
        return cls(*map(np.concatenate, columns))

    def gaps(self, points: Array) -> Array:
        """How far each matched vertex of `points` must move along its direction."""
        return dot(self.targets - points[self.vertices], self.directions)


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Shapes `mean + basis @ coefficients`, with standard normal coefficients.

    Each mode is scaled by its standard deviation, in mm. Modes are orthogonal in a model from
    `from_shapes` or `principal`; nothing else relies on that.
    """

    mean: Array  # (n, 3)
    basis: Array  # (n, 3, k)

    def __post_init__(self) -> None:
        if self.mean.ndim != 2 or self.mean.shape[1] != 3 or self.basis.shape[:-1] != self.mean.shape:
            raise InputError(
                f"A shape model needs a mean (n, 3) and a basis (n, 3, k), but got {self.mean.shape} "
                f"and {self.basis.shape}."
            )

    @classmethod
    def from_shapes(cls, shapes: Array, weights: Array | None = None) -> "ShapeModel":
        """Principal components of aligned shapes (s, n, 3)."""
        share = np.full(len(shapes), 1 / len(shapes)) if weights is None else weights / weights.sum()
        mean = np.tensordot(share.astype(shapes.dtype), shapes, 1)
        deviations = shapes - mean
        deviations *= np.sqrt(share / (1 - share @ share))[:, None, None]
        return cls(mean, np.moveaxis(deviations, 0, -1)).principal().truncate(len(shapes) - 1)

    @property
    def mode_count(self) -> int:
        return self.basis.shape[2]

    @property
    def variances(self) -> Array:
        return np.einsum("nik,nik->k", self.basis, self.basis, dtype=float)

    @property
    def _matrix(self) -> Array:
        return self.basis.reshape(self.mean.size, self.mode_count)

    def instance(self, coefficients: Array) -> Array:
        return self.mean + (self._matrix @ coefficients.astype(self.basis.dtype)).reshape(-1, 3)

    def coefficients(self, points: Array, variance: float = 1e-6) -> Array:
        """Those of the likeliest shape, given every vertex with this much noise."""
        gram = (self._matrix.T @ self._matrix).astype(float) + variance * np.eye(self.mode_count)
        return np.linalg.solve(gram, (points - self.mean).ravel().astype(self.basis.dtype) @ self._matrix)

    def sample(self, random: np.random.Generator) -> Array:
        return self.instance(random.standard_normal(self.mode_count))

    def infer(self, matches: Matches, more_modes: Array | None = None) -> tuple[Array, Array]:
        """The mean and the precision matrix of the coefficients, given the matches."""
        trust = 1 / np.sqrt(matches.variances)
        scaled = (matches.directions * trust[:, None]).astype(self.basis.dtype)
        # A sparse product reads each row of the basis where it lies, instead of copying it out first.
        columns = (3 * matches.vertices[:, None] + np.arange(3)).ravel()
        along = sparse.csr_array(
            (scaled.ravel(), columns, 3 * np.arange(len(trust) + 1)), (len(trust), self.mean.size)
        )
        bases = (
            [self._matrix] if more_modes is None else [self._matrix, more_modes.reshape(self.mean.size, -1)]
        )
        rows = np.hstack([along @ basis for basis in bases], dtype=float)
        precision = rows.T @ rows + np.eye(rows.shape[1])
        return np.linalg.solve(precision, rows.T @ (matches.gaps(self.mean) * trust)), precision

    def posterior(self, matches: Matches) -> "ShapeModel":
        """The shapes that remain likely, given the matches (Albrecht et al. 2013)."""
        coefficients, precision = self.infer(matches)
        values, vectors = np.linalg.eigh(precision)
        return ShapeModel(self.instance(coefficients), self._mixed(vectors / np.sqrt(values)))

    def marginal(self, vertices: Array | slice) -> "ShapeModel":
        """The model of some vertices alone, with the same coefficients."""
        return ShapeModel(self.mean[vertices], self.basis[vertices])

    def truncate(self, mode_count: int) -> "ShapeModel":
        return ShapeModel(self.mean, np.ascontiguousarray(self.basis[..., :mode_count]))

    def with_modes(self, *bases: Array) -> "ShapeModel":
        return ShapeModel(self.mean, np.concatenate([self.basis, *bases], axis=2, dtype=self.basis.dtype))

    def principal(self) -> "ShapeModel":
        """The same distribution in orthogonal modes, largest first."""
        vectors = np.linalg.eigh((self._matrix.T @ self._matrix).astype(float))[1]
        return ShapeModel(self.mean, self._mixed(vectors[:, ::-1]))

    def _mixed(self, mixing: Array) -> Array:
        return (self._matrix @ mixing.astype(self.basis.dtype)).reshape(len(self.mean), 3, -1)


def rigid_modes(points: Array, centre: Array) -> Array:
    """How points move (n, 3, 6) per radian about `centre` and per mm along each axis."""
    turns = np.cross(np.eye(3), (points - centre)[:, None]).swapaxes(1, 2)
    return np.concatenate([turns, np.broadcast_to(np.eye(3), turns.shape)], axis=2)
