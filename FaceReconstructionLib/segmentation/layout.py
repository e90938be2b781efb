"""Where a fit expects each tissue: the prior that the voxels of a CT or an MR are judged against."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..fitting.scan.findings import Findings
from ..geometry.meshing.raster import voxelise
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, unit
from ..geometry.volume import Volume
from ..models.head.prior import HeadPrior
from .labels import Label, box_around, fitted_surfaces, segment
from .masks import shrunk

_CELL_MM = 2.0  # the surfaces are smooth, so distances between cells interpolate well
FAR_MM = 12.0  # distances are cut off here
_PLANES = 16  # at a time, so that they stay in the cache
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

    def in_head_frame(self, points: Array) -> Array:
        """Right, forward and up, as the fit's `shape` is."""
        return self.found.fit.pose.inverse()(points)


def signed_distance(surface: Surface, grid: Volume) -> Volume:
    """To the nearest cell far from the surface, and to the plane of a triangle close to it."""
    cells = _cells_around(surface.vertices, grid)
    inside = voxelise(surface, cells)
    squares = _squared_steps_to(inside & ~shrunk(inside, np.sqrt(3), np.ones(3)))
    distances = np.sqrt(squares, dtype=np.float32)
    distances *= 1 - 2 * inside.view(np.int8)
    distances -= 0.5  # the outermost cells inside are at zero
    distances *= _CELL_MM
    corners = cells.to_index(surface.vertices).astype(np.float32)[surface.triangles]
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    normals = (normals * np.sign(np.linalg.det(cells.affine))).astype(np.float32).repeat(len(_SAMPLES), 0)
    points = (_SAMPLES @ corners).reshape(-1, 3)
    for offset in (0.9, -0.9, 0.0):  # the nearest last, so that it stands
        nearest = np.rint(points + np.float32(offset) * normals)
        distances[tuple(nearest.astype(np.intp).T)] = _CELL_MM * dot(nearest - points, normals)
    return cells.holding(distances.clip(-FAR_MM, FAR_MM, out=distances))


def _squared_steps_to(mask: Array) -> Array:
    """Exact within `FAR_MM`, which fits in a byte and makes it far quicker than a whole distance transform.

    The rows run on into each other, so the mask must keep that far from the edges of its grid.
    """
    most = int(FAR_MM / _CELL_MM)
    squares = ~mask.ravel() * np.uint8((most + 1) ** 2)
    for stride in mask.strides:
        before = squares.copy()
        for step in range(1, most + 1):
            further, shift = before + np.uint8(step**2), step * stride
            np.minimum(squares[shift:], further[:-shift], out=squares[shift:])
            np.minimum(squares[:-shift], further[shift:], out=squares[:-shift])
    return squares.reshape(mask.shape)


def _cells_around(points: Array, grid: Volume) -> Volume:
    affine = grid.affine @ np.diag([*(_CELL_MM / grid.spacing), 1])
    indices, margin = Volume(grid.voxels, affine).to_index(points), FAR_MM / _CELL_MM + 1
    low, high = np.floor(indices.min(axis=0) - margin), np.ceil(indices.max(axis=0) + margin)
    affine[:3, 3] += affine[:3, :3] @ low
    return Volume(np.zeros((high - low + 1).astype(int), np.uint8), affine)


def spread_over(coarse: Volume, window: Volume, out: Array | None = None) -> Array:
    """Linearly interpolated onto a grid with the same axes. Beyond `coarse`, its outermost values go on.

    An `out` of whole numbers gets them rounded towards zero.
    """
    first, steps = coarse.to_index(window.affine[:3, 3]), window.spacing / coarse.spacing
    places = [
        np.clip(first[axis] + steps[axis] * np.arange(size), 0, coarse.voxels.shape[axis] - 1)
        for axis, size in enumerate(window.voxels.shape)
    ]
    out = np.empty(window.voxels.shape, np.float32) if out is None else out
    for start in range(0, len(out), _PLANES):
        at = places[0][start : start + _PLANES]
        voxels = coarse.voxels[int(at[0]) : int(at[-1]) + 2]
        # The largest pass is the one that copies whole planes.
        voxels = _along(_along(voxels, places[2], 2), places[1], 1)
        out[start : start + _PLANES] = _along(voxels, at - int(at[0]), 0)
    return out


def _along(voxels: Array, at: Array, axis: int) -> Array:
    below = at.astype(int)
    lower, upper = voxels.take(below, axis), voxels.take(below + 1, axis, mode="clip")
    upper -= lower
    upper *= (at - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
    upper += lower
    return upper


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

    def paint(self, values: Array, box: Array) -> None:
        """Give each voxel of the box its cell's value."""
        for cell in np.unique(self.cells[0]):
            planes = slice(*np.searchsorted(self.cells[0], [cell, cell + 1]))
            box[planes] = values[cell].take(self.cells[2], 1).take(self.cells[1], 0)
