"""Keeping the layers of a head in order: inner table, outer table, skin."""

import numpy as np

from ..geometry.closest import closest_points
from ..geometry.meshing.raster import voxelise
from ..geometry.meshing.smoothing import feathered
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, unit
from ..geometry.volume import Volume
from ..models.head.anatomy import Anatomy
from ..models.head.prior import HeadPrior
from ..threads import together

MIN_TISSUE_MM = 1.0
_MIN_BONE_MM = 1.2
_MARGIN_MM = 0.3
_GRID_MM = 1.1  # fine enough to tell the side of any point that is MIN_TISSUE_MM from the skin
_PASSES = 8
_WHOLLY_INSIDE = 0.99


def in_layers(prior: HeadPrior, shape: Array) -> Array:
    anatomy = prior.anatomy
    solid, thickened = together(
        lambda: _solid(anatomy.skin_surface(shape)), lambda: with_thick_bone(anatomy, shape, prior.shape.mean)
    )
    return with_skull_inside(anatomy, thickened, solid)


def with_thick_bone(anatomy: Anatomy, vertices: Array, reference: Array) -> Array:
    """The head with the two sides of every bone moved apart where they have met or crossed."""
    normals = Surface(reference, anatomy.triangles).normals
    paired = np.flatnonzero(anatomy.opposite != np.arange(len(vertices)))
    across = anatomy.opposite[paired]
    direction = unit(normals[paired] - normals[across])
    vertices = vertices.copy()
    for _ in range(_PASSES):
        lacking = np.maximum(_MIN_BONE_MM - dot(vertices[paired] - vertices[across], direction), 0)
        vertices[paired] += direction * lacking[:, None] / 2
    return vertices


def with_skull_inside(anatomy: Anatomy, vertices: Array, solid: Volume | None = None) -> Array:
    """The head with bone drawn back wherever it is within `MIN_TISSUE_MM` of the measured skin."""
    skin, skull = anatomy.skin_surface(vertices), anatomy.skull_surface(vertices)
    solid, points = solid or _solid(skin), skull.vertices.copy()
    suspects = _near_skin(solid, points)
    for _ in range(_PASSES):
        lacking = _shortfall(skin, solid, points[suspects])[0]
        if not lacking.any():
            break
        pushes = np.zeros(len(points))
        pushes[suspects] = lacking
        points -= _outward(points, skull) * feathered(skull, pushes)[:, None]
        suspects = suspects[lacking > 0]
    return np.vstack([skin.vertices, points])


def with_skin_outside(anatomy: Anatomy, vertices: Array) -> Array:
    """The head with skin lifted wherever it is within `MIN_TISSUE_MM` of the measured bone."""
    skin, skull = anatomy.skin_surface(vertices), anatomy.skull_surface(vertices)
    suspects = skull.vertices
    for _ in range(_PASSES):
        solid = _solid(skin)
        suspects = suspects[_near_skin(solid, suspects)]
        lacking, corners = _shortfall(skin, solid, suspects)
        if not lacking.any():
            break
        lifts = np.zeros(len(skin.vertices))
        np.maximum.at(lifts, corners, lacking[:, None])
        skin = skin.moved_to(skin.vertices + _outward(skin.vertices, skull) * feathered(skin, lifts)[:, None])
    return np.vstack([skin.vertices, skull.vertices])


def _outward(points: Array, skull: Surface) -> Array:
    """Away from the middle of the head. The skin's own normals point every way in ears and lips."""
    return unit(points - skull.vertices.mean(axis=0))


def _solid(skin: Surface) -> Volume:
    grid = Volume.around(skin.vertices, _GRID_MM, 2)
    return grid.holding(voxelise(skin, grid))


def _near_skin(solid: Volume, points: Array) -> Array:
    """A quick choice of the points that may be outside the skin or just under it."""
    around = points[:, None] + 2 * MIN_TISSUE_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    return np.flatnonzero((solid.sample(around, 0) < _WHOLLY_INSIDE).any(axis=1))


def _shortfall(skin: Surface, solid: Volume, points: Array) -> tuple[Array, Array]:
    """How much deeper each point should lie, and the skin vertices over it."""
    over = closest_points(skin, points)
    depths = np.where(solid.sample(points, 0) > 0.5, over.distances, -over.distances)
    return np.where(depths < MIN_TISSUE_MM, MIN_TISSUE_MM + _MARGIN_MM - depths, 0), skin.triangles[
        over.triangles
    ]
