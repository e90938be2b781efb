"""Gaussian models of corresponding points."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..errors import InputError, check_type, wrong_type
from ..geometry.vectors import Array, dot
from ..threads import in_chunks

_MATCHES_AT_ONCE = 1500  # whose rows stay in the cache


@dataclass(frozen=True, eq=False)
class Matches:
    """Evidence for `ShapeModel.posterior`: each match says that a vertex lies on a plane, give or take.

    Attributes:
        vertices: (m,) indices of the model's vertices. One may come several times.
        targets: (m, 3) a point of each plane, in the model's frame, in millimetres.
        directions: (m, 3) each plane's unit normal.
        variances: (m,) of the distance from the plane, in mm².

    Raises:
        InputError: The arrays do not have these shapes.

    Example:
        ```python
        shape = model.posterior(fr.Matches.of_points([12], [[0, 130, 5]], variance=1.0)).mean
        ```
    """

    vertices: Array
    targets: Array
    directions: Array
    variances: Array

    def __post_init__(self) -> None:
        names = ("vertices", "targets", "directions", "variances")
        for name in names:
            object.__setattr__(self, name, _numbers(getattr(self, name), name))
        count, shapes = self.vertices.size, [getattr(self, name).shape for name in names]
        if shapes != [(count,), (count, 3), (count, 3), (count,)]:
            raise InputError(
                f"Matches need arrays of shapes (m,), (m, 3), (m, 3) and (m,), but got {shapes}."
            )

    def __repr__(self) -> str:
        return f"<Matches: {len(self.vertices):,} planes for {len(np.unique(self.vertices)):,} vertices>"

    @classmethod
    def of_points(cls, vertices: ArrayLike, targets: ArrayLike, variance: float) -> "Matches":
        """Vertices (p,) whose whole positions (p, 3) are known, with this variance in mm² along each axis."""
        indices, points = _numbers(vertices, "vertices"), _numbers(targets, "targets")
        directions = np.tile(np.eye(3), (indices.size, 1))
        return cls(
            indices.repeat(3), points.repeat(3, axis=0), directions, np.full(len(directions), variance)
        )

    @classmethod
    def joined(cls, several: Iterable["Matches"]) -> "Matches":
        """All of them as one."""
        columns = zip(*((m.vertices, m.targets, m.directions, m.variances) for m in several), strict=True)
        return cls(*map(np.concatenate, columns))

    def gaps(self, points: Array) -> Array:
        """(m,) how far in mm each matched vertex of `points` (n, 3) must move along its direction."""
        return dot(self.targets - np.take(points, self.vertices, axis=0), self.directions)


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Shapes `mean + basis @ coefficients`, with standard normal coefficients.

    A head model's is `model.prior.shape`, and a built model's is `model.shape`. It never changes: each method
    gives a new one.

    Attributes:
        mean: (n, 3), in millimetres.
        basis: (n, 3, k): each mode scaled by its standard deviation, in millimetres. Modes are orthogonal
            in a model from `from_shapes` or `principal`; nothing else relies on that.

    Raises:
        InputError: The arrays do not have these shapes.

    Example:
        ```python
        model = fr.ShapeModel.from_shapes(aligned).truncate(10)
        nearest = model.instance(model.coefficients(aligned[0]))
        ```
    """

    mean: Array
    basis: Array

    def __post_init__(self) -> None:
        for name in ("mean", "basis"):
            object.__setattr__(self, name, _numbers(getattr(self, name), name))
        if self.mean.ndim != 2 or self.mean.shape[1] != 3 or self.basis.shape[:-1] != self.mean.shape:
            raise InputError(
                f"A shape model needs a mean (n, 3) and a basis (n, 3, k), but got {self.mean.shape} "
                f"and {self.basis.shape}."
            )

    def __repr__(self) -> str:
        return f"<ShapeModel: {len(self.mean):,} vertices, {self.mode_count} modes>"

    @classmethod
    def from_shapes(cls, shapes: ArrayLike, weights: Array | None = None) -> "ShapeModel":
        """Principal components of two or more aligned shapes (s, n, 3), each counting by its weight (s,)."""
        shapes = _numbers(shapes, "shapes")
        shapes = shapes.astype(np.promote_types(shapes.dtype, np.float32), copy=False)
        if shapes.ndim != 3 or len(shapes) < 2:
            raise InputError(f"A shape model needs two or more shapes (s, n, 3), but got {shapes.shape}.")
        share = np.full(len(shapes), 1 / len(shapes)) if weights is None else weights / weights.sum()
        mean = np.tensordot(share.astype(shapes.dtype), shapes, 1)
        deviations = shapes - mean
        deviations *= np.sqrt(share / (1 - share @ share))[:, None, None]
        return cls(mean, np.moveaxis(deviations, 0, -1)).principal().truncate(len(shapes) - 1)

    @property
    def mode_count(self) -> int:
        """The number of modes, k."""
        return self.basis.shape[2]

    @property
    def variances(self) -> Array:
        """(k,) each mode's, summed over the vertices, in mm²."""
        return np.einsum("nik,nik->k", self.basis, self.basis, dtype=float)

    @property
    def _float_type(self) -> np.dtype[Any]:
        """That of the basis, which is then never copied; but whole numbers would round every product."""
        return np.promote_types(self.basis.dtype, np.float32)

    @property
    def _matrix(self) -> Array:
        return self.basis.reshape(self.mean.size, self.mode_count)

    def instance(self, coefficients: ArrayLike) -> Array:
        """The shape (n, 3) at these coefficients (k,), which are in standard deviations."""
        values = _numbers(coefficients, "coefficients")
        if values.shape != (self.mode_count,):
            raise InputError(f"The model has {self.mode_count} modes, but got coefficients {values.shape}.")
        return self.mean + (self._matrix @ values.astype(self._float_type)).reshape(-1, 3)

    def coefficients(self, points: ArrayLike, variance: float = 1e-6) -> Array:
        """Those (k,) of the likeliest shape, given every vertex (n, 3) with noise of this variance in mm²."""
        points = _numbers(points, "points")
        if points.shape != self.mean.shape:
            raise InputError(f"The model needs points {self.mean.shape}, but got {points.shape}.")
        gram = (self._matrix.T @ self._matrix).astype(float) + variance * np.eye(self.mode_count)
        return np.linalg.solve(gram, (points - self.mean).ravel().astype(self._float_type) @ self._matrix)

    def sample(self, random: np.random.Generator | int) -> Array:
        """A random shape (n, 3), from a generator or a seed."""
        check_type(random, np.random.Generator | Integral, "random", "a numpy Generator or a seed")
        return self.instance(np.random.default_rng(random).standard_normal(self.mode_count))

    def infer(self, matches: Matches, more_modes: Array | None = None) -> tuple[Array, Array]:
        """The mean (k,) and the precision matrix (k, k) of the coefficients, given the matches.

        `more_modes` (n, 3, j) are solved for with them, and their coefficients come last.
        """
        check_type(matches, Matches, "matches", "Matches")
        if len(matches.vertices) and not 0 <= matches.vertices.min() <= matches.vertices.max() < len(
            self.mean
        ):
            raise InputError(f"The matches must be of vertices 0 to {len(self.mean) - 1}.")
        trust = 1 / np.sqrt(matches.variances)
        scaled = (matches.directions * trust[:, None]).astype(self._float_type)
        gaps = matches.gaps(self.mean) * trust
        bases = [self._matrix, *([] if more_modes is None else [more_modes.reshape(self.mean.size, -1)])]

        def products(some: slice) -> Array:
            """Of every pair among the modes and the gaps, over some of the matches."""
            # A sparse product reads each row of the basis where it lies, instead of copying it out first.
            columns = (3 * matches.vertices[some, None] + np.arange(3)).ravel()
            starts = np.arange(0, len(columns) + 1, 3)
            along = sparse.csr_array(
                (scaled[some].ravel(), columns, starts), (len(starts) - 1, self.mean.size)
            )
            rows = np.hstack([*(along @ basis for basis in bases), gaps[some, None]], dtype=float)
            return (rows.T @ rows)[None]

        sums = in_chunks(products, len(gaps), max(_MATCHES_AT_ONCE, 10 * self.mode_count)).sum(axis=0)
        precision = sums[:-1, :-1] + np.eye(len(sums) - 1)
        return np.linalg.solve(precision, sums[:-1, -1]), precision

    def posterior(self, matches: Matches) -> "ShapeModel":
        """The shapes that remain likely, given the matches (Albrecht et al. 2013)."""
        coefficients, precision = self.infer(matches)
        values, vectors = np.linalg.eigh(precision)
        return ShapeModel(self.instance(coefficients), self._mixed(vectors / np.sqrt(values)))

    def marginal(self, vertices: Array | slice) -> "ShapeModel":
        """The model of some vertices alone, with the same coefficients."""
        return ShapeModel(self.mean[vertices], self.basis[vertices])

    def truncate(self, mode_count: int) -> "ShapeModel":
        """With only so many of the first modes."""
        return ShapeModel(self.mean, np.ascontiguousarray(self.basis[..., :mode_count]))

    def with_modes(self, *bases: Array) -> "ShapeModel":
        """With more modes (n, 3, j) after its own."""
        return ShapeModel(self.mean, np.concatenate([self.basis, *bases], axis=2, dtype=self._float_type))

    def principal(self) -> "ShapeModel":
        """The same distribution in orthogonal modes, largest first."""
        vectors = np.linalg.eigh((self._matrix.T @ self._matrix).astype(float))[1]
        return ShapeModel(self.mean, self._mixed(vectors[:, ::-1]))

    def _mixed(self, mixing: Array) -> Array:
        return (self._matrix @ mixing.astype(self._float_type)).reshape(len(self.mean), 3, -1)


def _numbers(given: ArrayLike, name: str) -> Array:
    with suppress(ValueError):  # rows of unequal length
        values = np.asarray(given)
        if np.issubdtype(values.dtype, np.number):
            return values
    raise wrong_type(name, "an array of numbers", given)


def rigid_modes(points: Array, centre: Array) -> Array:
    """How points move (n, 3, 6) per radian about `centre` and per mm along each axis."""
    # Each is linear in a point's offset and a constant.
    modes = np.zeros((4, 3, 6))
    modes[:3, :, :3] = np.cross(np.eye(3), np.eye(3)[:, None]).swapaxes(1, 2)
    modes[3, :, 3:] = np.eye(3)
    return (np.column_stack([points - centre, np.ones(len(points))]) @ modes.reshape(4, -1)).reshape(-1, 3, 6)
