"""Closest points on a triangle mesh, for many queries at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .cloud import Cloud, search_tree
from .surface import Surface
from .vectors import Array, length, unit

_PAIRS_AT_ONCE = 100_000
_FACING_CANDIDATES = 3


@dataclass(frozen=True, eq=False)
class ClosestPoints:
    surface: Surface
    triangles: Array  # (n,) the triangle that each point lies in
    weights: Array  # (n, 3) barycentric
    distances: Array

    @classmethod
    def none_yet(cls, surface: Surface, count: int) -> "ClosestPoints":
        return cls(surface, np.zeros(count, int), np.zeros((count, 3)), np.full(count, np.inf))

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

    @property
    def normals(self) -> Array:
        return unit(self.surface.area_vectors[self.triangles])


def closest_points(surface: Surface, queries: Array) -> ClosestPoints:
    """Exact."""
    centres, radii = _bounding_balls(surface)
    found = ClosestPoints.none_yet(surface, len(queries))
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


def facing_points(surface: Surface, queries: Cloud, normal_weight: float) -> ClosestPoints:
    """The closest point among a few near triangles that face as each query does: its own side of a sheet."""
    centres, radii = _bounding_balls(surface)
    # A large triangle stands at several places, or a small neighbour's centre would always be nearer.
    extra = np.arange(len(radii)).repeat(np.minimum(radii / (1.5 * np.median(radii)), 8).astype(int) ** 2 * 2)
    weights = np.random.default_rng(0).dirichlet(np.ones(3), len(extra))
    places = np.vstack([centres, np.einsum("nc,nci->ni", weights, surface.corners[extra])])
    owners = np.concatenate([np.arange(len(radii)), extra])
    tree = search_tree(np.hstack([places, normal_weight * unit(surface.area_vectors)[owners]]))
    features = np.hstack([queries.points, normal_weight * queries.normals])
    found = ClosestPoints.none_yet(surface, len(queries))
    for nearest in tree.query(features, np.arange(min(_FACING_CANDIDATES, len(owners))) + 1, eps=0.3)[1].T:
        _keep_nearer(found, queries.points, np.arange(len(queries)), owners[nearest])
    return found


def _bounding_balls(surface: Surface) -> tuple[Array, Array]:
    a, b, c = surface.corners.swapaxes(0, 1)
    centres = (a + b + c) / 3
    return centres, np.maximum.reduce([length(corner - centres) for corner in (a, b, c)])


def _keep_nearer(found: ClosestPoints, queries: Array, asked: Array, triangles: Array) -> None:
    corners = found.surface.corners.take(triangles, axis=0) - queries.take(asked, axis=0)[:, None]
    second, third, distances = _nearest_to_origin(*np.ascontiguousarray(corners.transpose(1, 2, 0), float))
    np.minimum.at(found.distances, asked, distances)
    best = np.flatnonzero(distances == found.distances[asked])
    found.triangles[asked[best]] = triangles[best]
    found.weights[asked[best]] = np.column_stack([1 - second - third, second, third])[best]


def _nearest_to_origin(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
    """For corners (3, n): the weights of `b` and `c` at each triangle's nearest point, and its distance."""
    u, v = b - a, c - a
    uu, uv, vv, au, av = (np.einsum("in,in->n", *pair) for pair in ((u, u), (u, v), (v, v), (a, u), (a, v)))

    def share(part: Array, whole: Array) -> Array:
        return np.clip(part / np.maximum(whole, 1e-60), 0, 1)

    # The candidates: the nearest point of each side, and the plane's if that lies inside.
    far_side, area = share(au - av + uu - uv, uu - 2 * uv + vv), uu * vv - uv**2
    inner = share(uv * av - vv * au, area)
    s = np.stack([share(-au, uu), 0 * uu, 1 - far_side, inner])
    t = np.stack([0 * uu, share(-av, vv), far_side, np.minimum(share(uv * au - uu * av, area), 1 - inner)])
    best = (s * (s * uu + 2 * (t * uv + au)) + t * (t * vv + 2 * av)).argmin(axis=0), np.arange(len(uu))
    return s[best], t[best], length((a + s[best] * u + t[best] * v).T)
