"""Row-wise arithmetic on arrays of 3D vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def length(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Array) -> Array:
    """Vectors of length one; a zero vector stays zero."""
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def tangents(normals: Array) -> tuple[Array, Array]:
    """Two unit vectors (n, 3) that make a right-handed frame with each unit normal."""
    first = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return first, np.cross(normals, first)


def one_per_cell(points: Array, size: float) -> Array:
    """Indices that thin points (n, d) to an even spread: the first in each grid cell of this size."""
    axes = np.ascontiguousarray(points.T)  # whose extremes are found many times quicker
    cells = np.floor((axes - axes.min(axis=1, keepdims=True)) / size).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys.take(order), prepend=-1))
    return np.sort(np.minimum.reduceat(order, starts))


def one_per_share(points: Array, count: int) -> Array:
    """Indices that thin points (n, d) to about `count` and keep their density: the middles of equal cells."""
    if len(points) <= 1.2 * count:
        return np.arange(len(points))
    order, cell, rank = np.arange(len(points)), np.zeros(len(points), int), np.arange(len(points))
    while True:
        ordered, starts = points.take(order, axis=0), np.flatnonzero(np.diff(cell, prepend=-1))
        sizes = np.diff(starts, append=len(points))
        if len(starts) >= count:
            break
        low = np.minimum.reduceat(ordered, starts)
        spans = np.maximum.reduceat(ordered, starts) - low
        axis = spans.argmax(axis=1)[cell]
        order = order[np.argsort(cell + (ordered[rank, axis] - low[cell, axis]) / (spans.max() + 1))]
        cell = 2 * cell + (rank - starts[cell] >= sizes[cell] // 2)
        cell = np.cumsum(np.diff(cell, prepend=cell[0]) > 0)
    middles = np.add.reduceat(ordered, starts) / sizes[:, None]
    return np.sort(order[np.lexsort((length(ordered - middles[cell]), cell))[starts]])


def radius_of(points: Array) -> float:
    """The root mean square distance from their centre."""
    return float(np.sqrt(points.var(axis=0, dtype=float).sum()))


def at_most(count: int, total: int) -> Array:
    """Up to `count` indices into `total` items, scattered, and the same on every call."""
    if total <= count:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, count, replace=False))
