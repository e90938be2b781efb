"""Points on a surface with their outward normals: the form in which data meets the model."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ..threads import thread_count, together
from .vectors import Array, one_per_cell

_NORMAL_MM = 4.0
_WORTH_THREADS, _POINTS_AT_ONCE = 1500, 5000


class _Tree(cKDTree):
    def query(self, points: Array, *arguments: Any, **options: Any) -> Any:
        search = super().query
        if len(points) <= _WORTH_THREADS or thread_count() == 1:
            return search(points, *arguments, **options)
        parts = np.array_split(points, max(thread_count(), len(points) // _POINTS_AT_ONCE))
        found = together(*(partial(search, part, *arguments, **options) for part in parts))
        return tuple(map(np.concatenate, zip(*found, strict=True)))


def search_tree(points: Array) -> cKDTree:
    # Unbalanced trees build several times faster, and search surfaces as quickly.
    return _Tree(points, balanced_tree=False, compact_nodes=False)


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Array  # (n, 3)
    normals: Array  # (n, 3), unit length

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Any) -> "Cloud":
        if isinstance(chosen, np.ndarray) and chosen.ndim == 1:  # `take` is several times quicker for rows
            chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
            return Cloud(self.points.take(chosen, axis=0), self.normals.take(chosen, axis=0))
        return Cloud(self.points[chosen], self.normals[chosen])

    @cached_property
    def features(self) -> Array:
        """Position and normal as one point (n, 6), in which the two sides of thin bone lie far apart."""
        return np.hstack([self.points, _NORMAL_MM * self.normals])

    @cached_property
    def tree(self) -> cKDTree:
        return search_tree(self.features)

    def spread(self, spacing: float) -> Array:
        """Indices of points about `spacing` apart, on both sides of a thin sheet."""
        if not len(self):
            return np.zeros(0, int)
        main_axis = np.abs(self.normals).argmax(axis=1)
        side = self.normals[np.arange(len(self)), main_axis] > 0
        return one_per_cell(np.column_stack([self.points, side * 1.5 * spacing]), spacing)

    def thinned(self, spacing: float) -> "Cloud":
        return self[self.spread(spacing)]
