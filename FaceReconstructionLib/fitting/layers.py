"""Keeping the layers of a head in order: inner table, outer table, skin."""

import numpy as np

from ..geometry.closest import closest_points
from ..geometry.cloud import search_tree
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length, unit
from ..models.anatomy import Anatomy

MIN_TISSUE_MM = 1.0
_MIN_BONE_MM = 1.2
_MARGIN_MM = 0.3
_PASSES = 8


def with_thick_bone(anatomy: Anatomy, vertices: Array, reference: Array) -> Array:
    """The head with the two sides of every bone moved apart where they have met or crossed."""
    normals = Surface(reference, anatomy.triangles).normals
    paired = np.flatnonzero(anatomy.opposite != np.arange(len(vertices)))
    across = anatomy.opposite[paired]
    direction = unit(normals[paired] - normals[across])
    vertices = vertices.copy()
    for _ in range(3):
        lacking = np.maximum(_MIN_BONE_MM - dot(vertices[paired] - vertices[across], direction), 0)
        vertices[paired] += direction * lacking[:, None] / 2
    return vertices


def with_skull_inside(anatomy: Anatomy, vertices: Array) -> Array:
    """The head with bone drawn back wherever it is within `MIN_TISSUE_MM` of the measured skin."""
    skin, skull = anatomy.skin_surface(vertices), anatomy.skull_surface(vertices)
    points, suspects = skull.vertices.copy(), _near_skin(skin, skull.vertices)
    for _ in range(_PASSES):
        lacking, outward, _ = _shortfall(skin, points[suspects])
        if not lacking.any():
            break
        pushes = np.zeros_like(points)
        pushes[suspects] = -outward * lacking[:, None]
        points += _feathered(skull, pushes)
    return np.vstack([skin.vertices, points])


def with_skin_outside(anatomy: Anatomy, vertices: Array) -> Array:
    """The head with skin lifted wherever it is within `MIN_TISSUE_MM` of the measured bone."""
    skin, bone = anatomy.skin_surface(vertices), vertices[anatomy.skull]
    suspects = bone[_near_skin(skin, bone)]
    for _ in range(_PASSES):
        lacking, _, corners = _shortfall(skin, suspects)
        if not lacking.any():
            break
        lifts = np.zeros(len(skin.vertices))
        np.maximum.at(lifts, corners, lacking[:, None])
        skin = skin.moved_to(skin.vertices + _feathered(skin, skin.normals * lifts[:, None]))
    return np.vstack([skin.vertices, bone])


def _near_skin(skin: Surface, points: Array) -> Array:
    """A quick choice of the points that may be outside the skin or just under it."""
    nearest = search_tree(skin.vertices).query(points, eps=0.5)[1]
    return np.flatnonzero(dot(points - skin.vertices[nearest], skin.normals[nearest]) > -3 * MIN_TISSUE_MM)


def _shortfall(skin: Surface, points: Array) -> tuple[Array, Array, Array]:
    """How much deeper each point should lie, the way out, and the skin vertices over it."""
    over = closest_points(skin, points)
    outward = unit(over.interpolate(skin.normals))
    depths = over.distances * np.sign(dot(over.points - points, outward))
    lacking = np.where(depths < MIN_TISSUE_MM, MIN_TISSUE_MM + _MARGIN_MM - depths, 0)
    return lacking, outward, skin.triangles[over.triangles]


def _feathered(surface: Surface, pushes: Array) -> Array:
    """Pushes that fade out over the neighbours instead of leaving a step."""
    for _ in range(4):
        blurred = surface.neighbour_mean @ pushes
        pushes = np.where((length(blurred) > length(pushes))[:, None], blurred, pushes)
    return pushes
