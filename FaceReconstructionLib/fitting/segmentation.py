"""A fitted head as labels on a voxel grid."""

from enum import IntEnum

import numpy as np

from ..geometry.raster import voxelise
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models.anatomy import Anatomy, Part


class Label(IntEnum):
    SOFT_TISSUE = 1
    CRANIUM = 2
    MANDIBLE = 3
    INTRACRANIAL = 4


SEGMENTS: dict[int, tuple[str, tuple[int, int, int]]] = {
    Label.SOFT_TISSUE: ("Soft tissue", (177, 122, 101)),
    Label.CRANIUM: ("Cranium", (241, 214, 145)),
    Label.MANDIBLE: ("Mandible", (222, 154, 80)),
    Label.INTRACRANIAL: ("Intracranial space", (111, 184, 210)),
}


def segment(anatomy: Anatomy, vertices: Array, grid: Volume) -> Volume:
    labels = grid.holding(np.zeros(grid.voxels.shape, np.uint8))
    for label, surface in (
        (Label.SOFT_TISSUE, anatomy.skin_surface(vertices)),
        (Label.INTRACRANIAL, Surface(vertices, anatomy.cavity_triangles)),
        (Label.CRANIUM, anatomy.surface(vertices, Part.CRANIUM)),
        (Label.MANDIBLE, anatomy.surface(vertices, Part.MANDIBLE)),
    ):
        indices = grid.to_index(surface.vertices)
        low, high = np.clip([indices.min(axis=0), indices.max(axis=0) + 2], 0, grid.voxels.shape).astype(int)
        if (high > low).all():
            window = labels.cropped(tuple(map(slice, low, high)))
            np.copyto(window.voxels, np.uint8(label), where=voxelise(surface, window))
    return labels
