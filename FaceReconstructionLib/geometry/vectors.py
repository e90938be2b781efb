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


def one_per_cell(points: Array, size: float) -> Array:
    """Indices that thin points (n, d) to an even spread: the first in each grid cell of this size."""
    cells = np.floor((points - points.min(axis=0)) / size).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    return np.sort(np.unique(keys, return_index=True)[1])


def at_most(count: int, total: int) -> Array:
    """Up to `count` indices into `total` items, scattered, and the same on every call."""
    if total <= count:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, count, replace=False))
