"""What the vertices of a head model mean."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from ...geometry.landmarks import Landmarks
from ...geometry.surface import Surface
from ...geometry.vectors import Array


class Part(IntEnum):
    SKIN = 0
    CRANIUM = 1
    MANDIBLE = 2


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The mesh that every head shares: three closed surfaces, with the vertices in the order of `Part`."""

    triangles: Array
    parts: Array  # (n,) the Part of each vertex
    cavity_triangles: Array  # the inner table, with its openings closed: the intracranial space
    opposite: Array  # (n,) the vertex across the bone; the vertex itself where there is none
    face: Array  # (n,) bool: forehead to chin, cheek to cheek
    neck_cut: Array  # (n,) bool: closes the skin at the neck, and is not skin
    creases: Array  # (n,) bool: skin in nostrils and the folds of lips and ears, which scans blur shut
    vault: Array  # (n,) bool: outer table with only scalp above it and only brain below
    landmark_names: tuple[str, ...]
    landmark_vertices: Array  # (l, 3)
    landmark_weights: Array  # (l, 3)

    @cached_property
    def skin(self) -> slice:
        return slice(0, int(np.count_nonzero(self.parts == Part.SKIN)))

    @cached_property
    def skull(self) -> slice:
        return slice(self.skin.stop, len(self.parts))

    def surface(self, vertices: Array, *parts: Part) -> Surface:
        """Some adjoining parts of a whole head's vertices."""
        first, end = np.searchsorted(self.parts, [min(parts), max(parts) + 1])
        corner = self.triangles[:, 0]
        return Surface(vertices[first:end], self.triangles[(corner >= first) & (corner < end)] - first)

    def skin_surface(self, vertices: Array) -> Surface:
        return self.surface(vertices, Part.SKIN)

    def skull_surface(self, vertices: Array) -> Surface:
        return self.surface(vertices, Part.CRANIUM, Part.MANDIBLE)

    def landmarks(self, vertices: Array) -> Landmarks:
        points = np.einsum("lc,lci->li", self.landmark_weights, vertices[self.landmark_vertices])
        return Landmarks(self.landmark_names, points)
