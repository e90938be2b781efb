"""Exact closest points on a triangle mesh, for many queries at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .cloud import search_tree
from .surface import Surface
from .vectors import Array, dot, length

_PAIRS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class ClosestPoints:
    surface: Surface
    triangles: Array  # (n,) the triangle that each point lies in
    weights: Array  # (n, 3) barycentric
    distances: Array

    def interpolate(self, per_vertex: Array) -> Array:
        return self.interpolation() @ per_vertex

    def interpolation(self) -> sparse.csr_array:
        """The sparse matrix that carries per-vertex values to the closest points."""
        count = len(self.triangles)
        columns = self.surface.triangles[self.triangles].ravel()
        shape = (count, len(self.surface.vertices))
        return sparse.csr_array((self.weights.ravel(), columns, np.arange(count + 1) * 3), shape=shape)

    @property
    def points(self) -> Array:
        return self.interpolate(self.surface.vertices)


def closest_points(surface: Surface, queries: Array) -> ClosestPoints:
    centres = surface.corners.mean(axis=1)
    radii = length(surface.corners - centres[:, None]).max(axis=1)
    found = ClosestPoints(
        surface, np.zeros(len(queries), int), np.zeros((len(queries), 3)), np.full(len(queries), np.inf)
    )
    # Triangles are searched in classes of like size, so a few large ones do not widen every search.
    size_class = np.floor(np.log2(np.maximum(radii / max(np.median(radii), 1e-9), 1) * 1.3))
    for size in np.unique(size_class):
        members = np.flatnonzero(size_class == size)
        tree, radius = search_tree(centres[members]), radii[members].max()
        pending, tried, count = np.arange(len(queries)), 0, 4
        while len(pending) and tried < len(members):
            count = min(count, len(members))
            unsettled = []
            for batch in np.array_split(pending, len(pending) * count // _PAIRS_AT_ONCE + 1):
                gaps, nearest = tree.query(queries[batch], k=np.arange(tried, count) + 1)
                rows, columns = np.nonzero(gaps - radii[members[nearest]] < found.distances[batch, None])
                _keep_nearer(found, queries, batch[rows], members[nearest[rows, columns]])
                unsettled.append(batch[gaps[:, -1] - radius < found.distances[batch]])
            pending, tried, count = np.concatenate(unsettled), count, count * 3
    return found


def _keep_nearer(found: ClosestPoints, queries: Array, asked: Array, triangles: Array) -> None:
    corners = found.surface.corners[triangles] - queries[asked, None]
    weights = _nearest_to_origin(corners)
    distances = length(np.einsum("nc,nci->ni", weights, corners))
    np.minimum.at(found.distances, asked, distances)
    best = distances == found.distances[asked]
    found.triangles[asked[best]] = triangles[best]
    found.weights[asked[best]] = weights[best]


def _nearest_to_origin(corners: Array) -> Array:
    """Barycentric weights of each triangle's point nearest to the origin."""
    rows = np.arange(len(corners))
    following = np.roll(corners, -1, axis=1)
    sides = following - corners
    along = np.clip(-dot(corners, sides) / np.maximum(dot(sides, sides), 1e-30), 0, 1)
    side = length(corners + along[..., None] * sides).argmin(axis=1)
    weights = np.zeros((len(corners), 3))
    weights[rows, side] = 1 - along[rows, side]
    weights[rows, (side + 1) % 3] = along[rows, side]

    normal = np.cross(sides[:, 0], sides[:, 1])
    areas = np.roll(dot(np.cross(corners, following), normal[:, None]), -1, axis=1)
    inside = (areas > 0).all(axis=1)
    weights[inside] = areas[inside] / areas[inside].sum(axis=1, keepdims=True)
    return weights
