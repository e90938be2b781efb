"""Signed distances to a fitted surface at every voxel, in one byte each."""

from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array
from ..labels import Label
from ..layout import FAR_MM, Layout, spread_over

_PER_MM = 10


@dataclass(frozen=True, eq=False)
class Distances:
    """They compare with millimetres, as in `to_skin < -2`, and are negative inside."""

    steps: Array  # tenths of a millimetre from `-FAR_MM`, rounded down

    @classmethod
    def to(cls, label: Label, layout: Layout) -> "Distances":
        steps = np.full(layout.grid.voxels.shape, _steps(FAR_MM), np.uint8)
        cells, box = layout.distance(label), layout.box(label, FAR_MM)
        if steps[box].size:
            spread_over(
                cells.holding((cells.voxels + FAR_MM) * _PER_MM), layout.grid.cropped(box), steps[box]
            )
        return cls(steps)

    def __getitem__(self, box: tuple[slice, ...]) -> "Distances":
        return Distances(self.steps[box])

    def __lt__(self, mm: float) -> Array:
        return self.steps < _steps(mm)

    def __ge__(self, mm: float) -> Array:
        return self.steps >= _steps(mm)

    def nearer_of(self, other: "Distances") -> "Distances":
        return Distances(np.minimum(self.steps, other.steps))

    def at(self, places: Array) -> Array:
        """In millimetres, at flat indices."""
        return self.steps.take(places) / np.float32(_PER_MM) - np.float32(FAR_MM)


def _steps(mm: float) -> int:
    return round((mm + FAR_MM) * _PER_MM)
