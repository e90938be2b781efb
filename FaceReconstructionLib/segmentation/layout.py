"""Where a fit expects each tissue: the prior that the voxels of a CT or an MR are judged against."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from ..fitting.scan.findings import Findings
from ..geometry.meshing.raster import voxelise
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, unit
from ..geometry.volume import Volume
from ..models.head.prior import HeadPrior
from .labels import Label, box_around, fitted_surfaces, segment

_CELL_MM = 2.0  # the surfaces are smooth, so distances between cells interpolate well
FAR_MM = 12.0  # distances are cut off here
RIM_MM = 6.0  # of a scan, which may be left out when it is prepared
# The middles of the four triangles that one splits into: about a cell apart.
_SAMPLES = np.array([[2, 2, 2], [4, 1, 1], [1, 4, 1], [1, 1, 4]], np.float32) / 6


@dataclass(frozen=True, eq=False)
class Layout:
    """A fit laid over a voxel grid. Each part is worked out once, when it is first asked for."""

    prior: HeadPrior
    found: Findings
    grid: Volume
    _distances: dict[Label, Volume] = field(default_factory=dict)

    @cached_property
    def surfaces(self) -> dict[Label, Surface]:
        """Closed. That of soft tissue is the skin, and that of the intracranial space the inner table."""
        return fitted_surfaces(self.prior.anatomy, self.found.vertices)

    @cached_property
    def filled(self) -> Volume:
        """The surfaces filled in, on the whole grid. Copy it before changing it."""
        return segment(self.prior.anatomy, self.found.vertices, self.grid)

    def box(self, label: Label, margin: float = 0.0) -> tuple[slice, ...]:
        """The part of the grid that holds a surface, with `margin` mm around it."""
        return box_around(self.grid, self.surfaces[label].vertices, margin)

    def distance(self, label: Label) -> Volume:
        """Millimetres outside a surface, negative inside, within `FAR_MM`. In cells along the grid's axes."""
        if label not in self._distances:
            self._distances[label] = signed_distance(self.surfaces[label], self.grid)
        return self._distances[label]

    def distance_at(self, label: Label, points: Array) -> Array:
        return self.distance(label).sample(points, FAR_MM)

    def distance_in(self, label: Label, box: tuple[slice, ...]) -> Array:
        """At every voxel of `grid.cropped(box)`. Far quicker than `distance_at` for so many."""
        return spread_over(self.distance(label), self.grid.cropped(box))

    def in_head_frame(self, points: Array) -> Array:
        """Right, forward and up, as the fit's `shape` is."""
        return self.found.fit.pose.inverse()(points)


def signed_distance(surface: Surface, grid: Volume) -> Volume:
    """To the nearest cell far from the surface, and to the plane of a triangle close to it."""
    cells = _cells_around(surface.vertices, grid)
    inside = sitk.GetImageFromArray(voxelise(surface, cells).view(np.uint8))
    steps = sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(inside, squaredDistance=False))
    distances = (steps - np.float32(0.5)) * np.float32(_CELL_MM)  # the outermost cells inside are at zero
    corners = cells.to_index(surface.vertices).astype(np.float32)[surface.triangles]
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    normals = (normals * np.sign(np.linalg.det(cells.affine))).astype(np.float32).repeat(len(_SAMPLES), 0)
    points = (_SAMPLES @ corners).reshape(-1, 3)
    for offset in (0.9, -0.9, 0.0):  # the nearest last, so that it stands
        nearest = np.rint(points + np.float32(offset) * normals)
        distances[tuple(nearest.astype(np.intp).T)] = _CELL_MM * dot(nearest - points, normals)
    return cells.holding(distances.clip(-FAR_MM, FAR_MM))


def _cells_around(points: Array, grid: Volume) -> Volume:
    affine = grid.affine @ np.diag([*(_CELL_MM / grid.spacing), 1])
    indices, margin = Volume(grid.voxels, affine).to_index(points), FAR_MM / _CELL_MM + 1
    low, high = np.floor(indices.min(axis=0) - margin), np.ceil(indices.max(axis=0) + margin)
    affine[:3, 3] += affine[:3, :3] @ low
    return Volume(np.zeros((high - low + 1).astype(int), np.uint8), affine)


def spread_over(coarse: Volume, window: Volume) -> Array:
    """Linearly interpolated onto a grid with the same axes. Beyond `coarse`, its outermost values go on."""
    first, steps = coarse.to_index(window.affine[:3, 3]), window.spacing / coarse.spacing
    voxels = coarse.voxels
    for axis in (2, 1, 0):  # the largest pass is then the one that copies whole planes
        last = voxels.shape[axis] - 1
        at = np.clip(first[axis] + steps[axis] * np.arange(window.voxels.shape[axis]), 0, last)
        below = np.minimum(at.astype(int), max(last - 1, 0))
        share = (at - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        rises = np.diff(voxels, axis=axis, append=np.float32(0)).take(below, axis)
        rises *= share
        rises += voxels.take(below, axis)
        voxels = rises
    return voxels


@dataclass(frozen=True, eq=False)
class Overlay:
    """Where the cells of a working image lie on the grid that it was cut and binned from."""

    box: tuple[slice, ...]  # of that grid
    cells: tuple[Array, ...]  # for each axis, the cell of each voxel in the box

    @classmethod
    def of(cls, image: Volume, grid: Volume) -> "Overlay":
        """The outermost cells reach to the grid's edge if it is near: a scan is prepared without its rim."""
        first, steps = image.to_index(grid.affine[:3, 3]), grid.spacing / image.spacing
        box, cells = [], []
        for axis, size in enumerate(image.voxels.shape):
            at = np.floor(first[axis] + steps[axis] * np.arange(grid.voxels.shape[axis]) + 0.501).astype(int)
            rim = max(RIM_MM / image.spacing[axis], 2)
            start = 0 if at[0] >= -rim else int(np.searchsorted(at, 0))
            end = len(at) if at[-1] < size + rim else int(np.searchsorted(at, size))
            box.append(slice(start, end))
            cells.append(at[start:end].clip(0, size - 1))
        return cls(tuple(box), tuple(cells))

    def __call__(self, values: Array, planes: slice = slice(None)) -> Array:
        """The cells' values at the voxels of the box, or of some of its planes."""
        used, order = np.unique(self.cells[0][planes], return_inverse=True)
        return values[used].take(self.cells[2], 2).take(self.cells[1], 1)[order]
