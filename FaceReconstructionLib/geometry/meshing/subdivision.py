"""A mesh made finer in places, with no cracks."""

import numpy as np
from scipy import sparse

from ..vectors import Array


def subdivided(triangles: Array, chosen: Array) -> tuple[Array, Array]:
    """Split each edge between two `chosen` vertices (booleans).

    Gives the triangles, and the two ends (k, 2) of the edge of each new vertex. The old keep their numbers.
    """
    count = len(chosen)
    touched = chosen[triangles].sum(axis=1) > 1
    old = triangles[touched].astype(np.int64)
    following = np.roll(old, -1, axis=1)
    is_split = chosen[old] & chosen[following]
    keys = np.minimum(old, following) * count + np.maximum(old, following)
    edges, numbers = np.unique(keys[is_split], return_inverse=True)
    middles = np.zeros_like(old)
    middles[is_split] = count + numbers

    in_four = is_split.all(axis=1)
    quarters = np.hstack([old, middles])[in_four][:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]]
    rows, sides = np.nonzero(is_split & ~in_four[:, None])
    middle, opposite = middles[rows, sides], old[rows, sides - 1]
    halves = np.column_stack([old[rows, sides], middle, opposite, middle, following[rows, sides], opposite])
    parts = triangles[~touched], quarters.reshape(-1, 3), halves.reshape(-1, 3)
    return np.vstack(parts), np.column_stack(np.divmod(edges, count))


def with_middles(values: sparse.csr_array, ends: Array) -> sparse.csr_array:
    """With a row for each new vertex: the mean of those of its edge's ends."""
    return sparse.csr_array(sparse.vstack([values, (values[ends[:, 0]] + values[ends[:, 1]]) / 2]))
