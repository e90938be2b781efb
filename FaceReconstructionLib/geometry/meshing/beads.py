"""Landmarks as a surface, so that a model of landmarks alone can be drawn like any other."""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from ..surface import Surface, joined
from ..vectors import Array, at_most, length, radius_of, tangents, unit

_CORNERS = np.vstack([np.eye(3), -np.eye(3)])
_FACES = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])
_NEIGHBOURS = 3  # that each landmark is joined to
_MOST_JOINED = 500  # points; more would hide each other, and an imported cloud may have far more
_WIRE, _VECTOR = 0.006, 0.014  # the rods' radii, as shares of the shape's


def drawable(surface: Surface) -> Surface:
    """A mesh as it is; vertices with no triangles as an octahedron each."""
    if len(surface.triangles):
        return surface
    points = surface.vertices
    corners = points[:, None] + 0.04 * radius_of(points) * _CORNERS
    return Surface(
        corners.reshape(-1, 3), (_FACES + 6 * np.arange(len(points))[:, None, None]).reshape(-1, 3)
    )


def drawn_values(surface: Surface, per_vertex: Array) -> Array:
    return per_vertex if len(surface.triangles) else per_vertex.repeat(len(_CORNERS), axis=0)


def wireframe(points: Array, origins: Array) -> tuple[Surface, Array]:
    """Rods between points whose origins are neighbours, and from each origin to its point.

    Also which vertices are of those last rods, the vectors.
    """
    shown = at_most(_MOST_JOINED, len(points))
    points, origins = points[shown], origins[shown]
    distances, radius = cdist(origins, origins), radius_of(origins)
    linked = minimum_spanning_tree(distances).toarray() > 0  # so that no cluster floats free
    np.put_along_axis(linked, distances.argsort(axis=1)[:, 1 : _NEIGHBOURS + 1], True, axis=1)
    first, second = np.nonzero(np.triu(linked | linked.T, 1))
    wires = rods(points[first], points[second], _WIRE * radius)
    moved = length(points - origins) > _WIRE * radius
    whole = joined(wires, rods(origins[moved], points[moved], _VECTOR * radius)) if moved.any() else wires
    return whole, np.arange(len(whole.vertices)) >= len(wires.vertices)


def rods(starts: Array, ends: Array, radius: float, sides: int = 8) -> Surface:
    """A closed cylinder from each start to its end."""
    first, second = tangents(unit(ends - starts))
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None, None]
    rings = radius * (np.cos(angles) * first + np.sin(angles) * second)
    this, following = np.arange(sides), np.roll(np.arange(sides), -1)
    walls = np.hstack([[this, following, following + sides], [this, following + sides, this + sides]]).T
    tube = np.concatenate([starts + rings, ends + rings]).swapaxes(0, 1)
    return joined(*(Surface(vertices, walls) for vertices in tube)).capped()
