"""Triangles onto grids: the scan conversion behind both pictures and segmentations."""

from dataclasses import dataclass

import numpy as np

from ..surface import Surface
from ..vectors import Array
from ..volume import Volume

# Keeps vertices off exact pixel centres, where two triangles would both claim or both miss one.
_NUDGE = np.array([1.234567e-5, 2.718281e-5])


@dataclass(frozen=True, eq=False)
class Fragments:
    """Every meeting of a triangle with the ray through a pixel centre."""

    pixels: Array  # flat index into the 2D grid
    triangles: Array
    weights: Array  # (n, 3) barycentric
    depths: Array
    facing: Array  # +1 where the triangle is anticlockwise on the grid, else -1

    def nearest(self, pixel_count: int) -> Array:
        """Which fragments have the least depth at their pixel."""
        least = np.full(pixel_count, np.inf)
        np.minimum.at(least, self.pixels, self.depths)
        return self.depths == least[self.pixels]


def rasterise(corners: Array, shape: tuple[int, ...]) -> Fragments:
    """Scan-convert triangles (m, 3 corners, 3), given as row, column and depth."""
    a, b, c = (corners[:, corner, :2] + _NUDGE for corner in range(3))
    low = np.maximum(np.ceil(np.minimum(np.minimum(a, b), c)), 0).astype(np.int64)
    high = np.minimum(np.floor(np.maximum(np.maximum(a, b), c)), np.array(shape) - 1).astype(np.int64)
    heights, widths = np.maximum(high - low + 1, 0).T
    (ab_row, ab_column), (ac_row, ac_column) = (b - a).T, (c - a).T
    area = ab_row * ac_column - ab_column * ac_row
    counts = np.where(area == 0, 0, heights * widths)

    triangles = np.arange(len(corners)).repeat(counts)
    rank = np.arange(len(triangles)) - (np.cumsum(counts) - counts).repeat(counts)
    rows, columns = np.divmod(rank, widths.repeat(counts))
    rows += low[:, 0].repeat(counts)
    columns += low[:, 1].repeat(counts)
    down, across, areas = rows - a[:, 0].repeat(counts), columns - a[:, 1].repeat(counts), area.repeat(counts)
    second = (down * ac_column.repeat(counts) - across * ac_row.repeat(counts)) / areas
    third = (across * ab_row.repeat(counts) - down * ab_column.repeat(counts)) / areas

    hit = np.flatnonzero((second >= 0) & (third >= 0) & (second + third <= 1))
    triangles, second, third = triangles[hit], second[hit], third[hit]
    weights = np.column_stack([1 - second - third, second, third])
    depths = np.einsum("nc,nc->n", weights, corners[triangles, :, 2])
    return Fragments(rows[hit] * shape[1] + columns[hit], triangles, weights, depths, np.sign(areas[hit]))


def voxelise(surface: Surface, grid: Volume) -> Array:
    """Which voxel centres lie inside a closed surface. Shells that overlap or touch are merged."""
    depth, *plane = grid.voxels.shape
    corners = grid.to_index(surface.vertices)[:, [1, 2, 0]].take(surface.triangles, axis=0)
    hits = rasterise(corners, tuple(plane))
    entering = (-hits.facing * np.sign(np.linalg.det(grid.affine))).astype(np.int8)
    winding = np.zeros((depth + 1, plane[0] * plane[1]), np.int8)
    np.add.at(winding, (np.clip(np.ceil(hits.depths), 0, depth).astype(np.int64), hits.pixels), entering)
    for layer in range(1, depth):  # far quicker than cumsum down the first axis
        winding[layer] += winding[layer - 1]
    return (winding[:depth] > 0).reshape(grid.voxels.shape)


def visible_from(direction: Array, surface: Surface, points: Array, slack: float = 1.5) -> Array:
    """Which points a distant viewer in `direction` sees, with at most `slack` mm of `surface` before them."""
    frame = np.linalg.svd(direction[None])[2][[1, 2, 0]]
    frame[2] = -direction / np.linalg.norm(direction)
    seen = points @ frame.T
    origin = np.array([*seen.min(axis=0)[:2], 0])
    rows, columns = np.round(seen - origin)[:, :2].astype(int).T
    shape = (rows.max() + 1, columns.max() + 1)
    hits = rasterise(surface.corners @ frame.T - origin, shape)
    least = np.full(shape[0] * shape[1], np.inf)
    np.minimum.at(least, hits.pixels, hits.depths)
    return seen[:, 2] <= least[rows * shape[1] + columns] + slack
