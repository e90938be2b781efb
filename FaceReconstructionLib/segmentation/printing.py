"""The bone of a segmentation as a smooth surface."""

import numpy as np

from ..errors import InputError
from ..geometry.surface import Surface
from ..geometry.trilinear import CHUNK
from ..geometry.vectors import Array
from ..geometry.volume import Volume, bounding_box
from ..imaging.modality import Levels, Modality
from ..parameters import public
from .labels import BONE
from .masks import among, touching
from .pieces import Pieces

_SPECK = 0.002  # of the surface of the largest piece
_EDGE_HU = 300.0
_SHARES = (0.15, 0.98)  # of the way out from a voxel of bone: a wall keeps some thickness
_FAINT_SHARE = 0.45  # for marrow, and walls too thin to show
# What share of the mesh's frequencies is kept. Labels alone have steps of a whole voxel to lose.
_PASSED_WITH_CT, _PASSED_WITHOUT = 0.07, 0.02
_FURTHEST_VOXELS = 0.4  # that smoothing moves a vertex; under a half, so that a thin wall cannot close up


@public
def printable_bone(labels: Volume, scan: Volume | None = None) -> Surface:
    """Cranium and mandible as a smooth, watertight surface, without specks.

    Args:
        labels: Numbered as a fit's `segmentation`.
        scan: What was labelled. If it is a CT, its values place the surface between the voxels.

    Returns:
        A mesh in RAS millimetres, closed also where the scan ends.

    Raises:
        InputError: The labels have no bone.

    Example:
        ```python
        fr.write_surface("skull.stl", fr.printable_bone(fr.FitOutputs.read("fitted").segmentation))
        ```
    """
    from ..geometry.meshing.polydata import isosurface, low_passed

    bone = among(labels.voxels, BONE)
    if not bone.any():
        raise InputError("The segmentation has no bone.")
    inner = labels.holding(bone).cropped(bounding_box(bone))
    # With empty voxels all round, the surface closes where the scan ends too.
    affine = inner.affine.copy()
    affine[:3, 3] = inner.to_world(np.full(3, -1))
    mask = inner.regridded(~_without_specks(~_without_specks(np.pad(inner.voxels, 1))), affine)
    mesh, passed = isosurface(mask, 0.5), _PASSED_WITHOUT
    levels = None if scan is None else Levels.of(scan)
    if scan is not None and levels is not None and levels.modality is Modality.CT:
        ct, parts = levels.in_hounsfield(scan), np.array_split(mesh.vertices, len(mesh.vertices) // CHUNK + 1)
        mesh = mesh.moved_to(np.concatenate([_on_edges(part, mask, ct) for part in parts]))
        passed = max(_PASSED_WITH_CT * mask.spacing.min() / mask.spacing.max(), _PASSED_WITHOUT)
    before, after = mask.to_index(mesh.vertices), mask.to_index(low_passed(mesh, passed))
    return mesh.moved_to(mask.to_world(before + (after - before).clip(-_FURTHEST_VOXELS, _FURTHEST_VOXELS)))


def _without_specks(mask: Array) -> Array:
    pieces = Pieces(mask)
    areas = pieces.overlaps(touching(~mask))
    return pieces.mask_of(areas >= _SPECK * areas.max())


def _on_edges(vertices: Array, mask: Volume, ct: Volume) -> Array:
    """Each vertex is half way between a voxel of bone and another. It slides to where the CT has the edge."""
    middles = mask.to_index(vertices)
    first, second = np.floor(middles + 0.25).astype(int), np.ceil(middles - 0.25).astype(int)
    is_bone = mask.voxels[tuple(first.T)][:, None]
    inner, outer = (mask.to_world(np.where(is_bone, *ends)) for ends in ((first, second), (second, first)))
    high, low = (np.nan_to_num(ct.sample(ends, 0)) for ends in (inner, outer))
    shares = np.where(high > _EDGE_HU, (high - _EDGE_HU) / np.maximum(high - low, 1), _FAINT_SHARE)
    return inner + (outer - inner) * shares.clip(*_SHARES)[:, None]
