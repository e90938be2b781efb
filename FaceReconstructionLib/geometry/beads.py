"""Landmarks as a surface, so that a model of landmarks alone can be drawn like any other."""

import numpy as np

from .surface import Surface
from .vectors import Array, radius_of

_CORNERS = np.vstack([np.eye(3), -np.eye(3)])
_FACES = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])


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
