"""A fitted head as labels on a voxel grid."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np

from ..errors import InputError
from ..geometry.meshing.raster import voxelise
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume, bounding_box
from ..models.head.anatomy import Anatomy, Part


class Label(IntEnum):
    SOFT_TISSUE = 1
    CRANIUM = 2
    MANDIBLE = 3
    INTRACRANIAL = 4


BONE = Label.CRANIUM, Label.MANDIBLE
SEGMENTS: dict[int, tuple[str, tuple[int, int, int]]] = {
    Label.SOFT_TISSUE: ("Soft tissue", (177, 122, 101)),
    Label.CRANIUM: ("Cranium", (241, 214, 145)),
    Label.MANDIBLE: ("Mandible", (222, 154, 80)),
    Label.INTRACRANIAL: ("Intracranial space", (111, 184, 210)),
}


def segment(anatomy: Anatomy, vertices: Array, grid: Volume) -> Volume:
    labels = Volume(np.zeros(grid.voxels.shape, np.uint8), grid.affine)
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
    indices, reach = labels.to_index(around), margin / labels.spacing
    low, high = np.clip(
        [indices.min(axis=0) - reach, indices.max(axis=0) + reach + 1], 0, labels.voxels.shape
    ).astype(int)
    window = labels.cropped(tuple(map(slice, low, high)))
    candidates = np.argwhere(np.isin(window.voxels, old))
    if len(candidates):
        window.voxels[tuple(candidates[which(window.to_world(candidates))].T)] = new


def printable_bone(labels: Volume) -> Surface:
    """Cranium and mandible as a watertight surface, without specks.

    Args:
        labels: Numbered as a fit's `segmentation`.

    Returns:
        A mesh in RAS millimetres, closed also where the scan ends.

    Raises:
        InputError: The labels have no bone.

    Example:
        ```python
        fr.write_surface("skull.stl", fr.printable_bone(fr.FitOutputs.read("fitted").segmentation))
        ```
    """
    from ..geometry.meshing.polydata import isosurface

    bone = np.isin(labels.voxels, BONE)
    if not bone.any():
        raise InputError("The segmentation has no bone.")
    inner = labels.holding(bone).cropped(bounding_box(bone))
    # With empty voxels all round, the surface closes where the scan ends too.
    affine = inner.affine.copy()
    affine[:3, 3] = inner.to_world(np.full(3, -3))
    padded = inner.regridded(np.pad(inner.voxels, 3), affine)
    return isosurface(padded.blurred(0.5 * labels.spacing.min()), 0.437).large_pieces(0.002).compacted()
