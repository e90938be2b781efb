"""Where in a head each tissue is likely, and the warp that carries this to a fitted head."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from .anatomy import Anatomy, Part
from .detectors import Classifier

ATLAS_MM = 3.0
ATLAS_CORNER = np.array([0.0, -99.0, -114.0])  # only the right half is kept, and the left mirrors it
ATLAS_SHAPE = (30, 81, 88)
TOP_LEVEL = 15
_WARP_MM = 5.0
_WARP_MARGIN_MM = 30.0
_SKIN_WEIGHT = 0.05  # skin moves with fat, so it leads only where there is no bone


class Map(IntEnum):
    """The atlas's maps. Each is the share of people who have that tissue at a place."""

    AIR = 0
    BONE = 1  # of the skull
    SPINE = 2
    EYES = 3
    TEETH = 4
    MARROW = 5  # where there is bone
    CSF = 6
    WHITE_MATTER = 7


class AirSpace(IntEnum):
    FRONTAL_SINUS = 1
    ETHMOID_CELLS = 2
    SPHENOID_SINUS = 3
    MAXILLARY_SINUS = 4
    MASTOID_CELLS = 5  # with the middle ear and the ear canal
    NOSE = 6
    THROAT = 7  # with the mouth


@dataclass(frozen=True, eq=False)
class TissueAtlas:
    """In the frame of a mean head, whose axes are right, forward and up."""

    levels: Array  # (maps, *ATLAS_SHAPE) bytes: the root of each share, from 0 to TOP_LEVEL
    spaces: Array  # ATLAS_SHAPE bytes: the AirSpace that air there belongs to, or 0
    landmark_names: tuple[str, ...]
    landmarks: Array  # (l, 3): of that mean head's skull, by which a model with another mean finds its way

    @cached_property
    def fine_levels(self) -> Array:
        """Twice as fine, so that the nearest cell will do. A cell's eight maps are one 64-bit word."""
        levels = np.moveaxis(self.levels, 0, -1) * np.uint8(16)
        for axis in (2, 1, 0):
            rows = np.moveaxis(levels, axis, 0)
            doubled = rows.repeat(2, axis=0)
            doubled[1:-1:2] = rows[:-1] // 2 + rows[1:] // 2
            levels = np.moveaxis(doubled, 0, axis)
        return np.ascontiguousarray(levels).view(np.uint64).ravel()

    def roots_at(self, places: Array) -> Array:
        """The roots of the shares (maps, n) at places (3, n). Beyond the atlas its outermost values go on."""
        words = self.fine_levels.take(_cells(places, 2))
        return words.view(np.uint8).reshape(-1, len(Map)).T * np.float32(1 / (16 * TOP_LEVEL))

    def exceeds(self, places: Array, maps: Sequence[Map], root: float) -> Array:
        """Whether any of some maps has a greater root than this, at places (3, n)."""
        return (self.levels[list(maps)].max(axis=0) > root * TOP_LEVEL).take(_cells(places, 1))

    def spaces_at(self, places: Array) -> Array:
        return self.spaces.take(_cells(places, 1))

    def warp_from(self, anatomy: Anatomy, mean: Array, vertices: Array) -> "Warp":
        """From around a head's vertices, in any frame, to places in the atlas. `mean` is its model's."""
        marks = anatomy.landmarks(mean)
        own = np.array([marks[name] for name in self.landmark_names])
        return Warp.between(anatomy, vertices, _with_ones(mean) @ _affine_between(own, self.landmarks))


@dataclass(frozen=True, eq=False)
class TissueModel:
    atlas: TissueAtlas
    classifier: Classifier  # of an MR's voxels


@dataclass(frozen=True, eq=False)
class Warp:
    """Takes the space around one head to that around another: an affine map, and a smooth remainder."""

    matrix: Array  # (4, 3)
    remainders: tuple[Volume, ...]  # one for each axis

    @classmethod
    def between(cls, anatomy: Anatomy, source: Array, target: Array) -> "Warp":
        cranium = anatomy.parts == Part.CRANIUM
        matrix = _affine_between(source[cranium], target[cranium])
        grid = Volume.around(source, _WARP_MM, _WARP_MARGIN_MM)
        shape = grid.voxels.shape
        cells = np.ravel_multi_index(tuple(np.rint(grid.to_index(source)).astype(int).T), shape)
        weights = np.where(anatomy.parts == Part.SKIN, _SKIN_WEIGHT, 1) * ~anatomy.neck_cut
        narrow, wide = (
            [
                ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, truncate=reach)
                for size in shape
            ]
            for sigma, reach in ((0.8, 4), (3, 3))
        )

        def spread(values: Array) -> Array:
            """The nearest vertices count most, and the wider blur fills the gaps between bones."""
            sums = np.bincount(cells, weights * values, grid.voxels.size).reshape(shape).astype(np.float32)
            return _along_axes(sums, narrow) + 0.05 * _along_axes(sums, wide)

        total = spread(np.ones(len(source))) + 1e-4
        rest = target - _with_ones(source) @ matrix
        return cls(matrix, tuple(grid.holding(spread(column) / total) for column in rest.T))

    def __call__(self, points: Array) -> Array:
        """(3, n) from points (n, 3)."""
        rest = np.stack([one.sample(points, 0) for one in self.remainders])
        return ((_with_ones(points) @ self.matrix).T + rest).astype(np.float32)

    def of_grid(self, grid: Volume) -> Array:
        """(3, i, j, k), for a grid whose axes are those of the source's frame. Far quicker than by points."""
        nodes = self.remainders[0]
        firsts, steps, weights = nodes.to_index(grid.affine[:3, 3]), grid.spacing / _WARP_MM, []
        for first, step, size, count in zip(
            firsts, steps, grid.voxels.shape, nodes.voxels.shape, strict=True
        ):
            at = np.clip(first + step * np.arange(size), 0, count - 1)
            weights.append(np.maximum(1 - np.abs(np.arange(count)[:, None] - at), 0).astype(np.float32))
        places = np.empty((3, *grid.voxels.shape), np.float32)
        for axis, row in enumerate(self.matrix.T @ nodes.affine):
            ramps = np.ix_(*(slope * np.arange(n) for slope, n in zip(row, nodes.voxels.shape, strict=False)))
            field = self.remainders[axis].voxels + sum(ramps, row[3])
            places[axis] = _along_axes(field.astype(np.float32), weights)
        return places


def _along_axes(field: Array, matrices: Sequence[Array]) -> Array:
    """A linear map (from, to) applied along each axis."""
    for matrix in matrices:
        field = (field.reshape(len(field), -1).T @ matrix).reshape(*field.shape[1:], -1)  # now the last axis
    return field


def _with_ones(points: Array) -> Array:
    return np.column_stack([points, np.ones(len(points))])


def _affine_between(source: Array, target: Array) -> Array:
    return np.linalg.lstsq(_with_ones(source), target, rcond=None)[0]


def _cells(places: Array, fineness: int) -> Array:
    """The flat index of the nearest cell, in an atlas that is this many times as fine."""
    flat = np.zeros(places.shape[1], np.int32)
    for row, corner, size in zip((np.abs(places[0]), *places[1:]), ATLAS_CORNER, ATLAS_SHAPE, strict=True):
        at = (row - np.float32(corner)) * np.float32(fineness / ATLAS_MM) + np.float32(0.5)
        flat = flat * (fineness * size) + at.clip(0, fineness * size - 1).astype(np.int32)
    return flat
