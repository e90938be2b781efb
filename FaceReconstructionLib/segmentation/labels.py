"""A fitted head as labels on a voxel grid."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np

from ..geometry.meshing.raster import voxelise
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models.head.anatomy import Anatomy, Part
from .masks import among


class Label(IntEnum):
    SOFT_TISSUE = 1
    CRANIUM = 2
    MANDIBLE = 3
    INTRACRANIAL = 4
    AIR = 5  # inside the head: sinuses, mastoid cells, ear canals, nose and throat
    SPINE = 6
    EYES = 7


BONE = Label.CRANIUM, Label.MANDIBLE  # of the skull; teeth count with their jaw
SEGMENTS: dict[int, tuple[str, tuple[int, int, int]]] = {
    Label.SOFT_TISSUE: ("Soft tissue", (177, 122, 101)),
    Label.CRANIUM: ("Cranium", (241, 214, 145)),
    Label.MANDIBLE: ("Mandible", (222, 154, 80)),
    Label.INTRACRANIAL: ("Intracranial space", (111, 184, 210)),
    Label.AIR: ("Air", (150, 110, 200)),
    Label.SPINE: ("Spine", (226, 202, 190)),
    Label.EYES: ("Eyes", (90, 200, 150)),
}


def fitted_surfaces(anatomy: Anatomy, vertices: Array) -> dict[Label, Surface]:
    """The closed surface around each label that has one, in the order of painting."""
    return {
        Label.SOFT_TISSUE: anatomy.skin_surface(vertices),
        Label.INTRACRANIAL: Surface(vertices, anatomy.cavity_triangles).compacted(),
        Label.CRANIUM: anatomy.surface(vertices, Part.CRANIUM),
        Label.MANDIBLE: anatomy.surface(vertices, Part.MANDIBLE),
    }


def box_around(grid: Volume, points: Array, margin: float = 0.0) -> tuple[slice, ...]:
    """The part of a grid that holds the points, with `margin` mm around them. It may be empty."""
    indices, reach = grid.to_index(points), margin / grid.spacing
    ends = [indices.min(axis=0) - reach, indices.max(axis=0) + reach + 2]
    return tuple(map(slice, *np.clip(ends, 0, grid.voxels.shape).astype(int).tolist()))


def segment(anatomy: Anatomy, vertices: Array, grid: Volume) -> Volume:
    """The surfaces filled in."""
    labels = Volume(np.zeros(grid.voxels.shape, np.uint8), grid.affine)
    for label, surface in fitted_surfaces(anatomy, vertices).items():
        window = labels.cropped(box_around(grid, surface.vertices))
        if window.voxels.size:
            np.copyto(window.voxels, np.uint8(label), where=voxelise(surface, window))
    return labels


def relabel(
    labels: Volume,
    around: Array,
    margin: float,
    which: Callable[[Array], Array],
    old: Sequence[int],
    new: int,
) -> None:
    """In place, near the points `around`: voxels with an `old` label whose positions `which` picks."""
    if not len(around):
        return
    window = labels.cropped(box_around(labels, around, margin))
    candidates = np.argwhere(among(window.voxels, old))
    if len(candidates):
        window.voxels[tuple(candidates[which(window.to_world(candidates))].T)] = new
