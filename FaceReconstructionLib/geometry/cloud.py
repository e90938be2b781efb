"""Points on a surface with their outward normals: the form in which data meets the model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ..threads import thread_count
from .vectors import Array, one_per_cell

_NORMAL_MM = 4.0
_WORTH_THREADS = 1500


class _Tree(cKDTree):
    def query(self, points: Array, *arguments: Any, **options: Any) -> Any:
        workers = thread_count() if len(points) > _WORTH_THREADS else 1
        return super().query(points, *arguments, workers=workers, **options)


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
