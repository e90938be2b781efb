"""Even, closed meshes of a chosen edge length from dense isosurfaces.

VTK's decimators leave slivers and can pinch thin bone; fitting needs neither to happen.
"""

import numpy as np

from ..closest import closest_points
from ..surface import Surface
from ..vectors import Array, dot, length, unit

_SETTLED = 0.998  # a pass that keeps this share of the vertices is the last
_SHORT = 0.72  # of the wanted length; merging such an edge leaves its neighbours near that length
_TURNED = 0.2  # the cosine between a triangle's normals before and after, below which it has folded


def remesh(dense: Surface, edge_lengths: Array) -> Surface:
    """Coarsen a closed surface towards a wanted edge length at each of its vertices."""
    surface = dense
    while True:
        coarser, edge_lengths = _collapse_short_edges(surface, edge_lengths)
        settled = len(coarser.vertices) > _SETTLED * len(surface.vertices)
        surface = _relaxed(coarser)
        if settled:
            break
    for _ in range(3):
        surface = surface.moved_to(closest_points(dense, _relaxed(surface).vertices).points)
    return surface


def _relaxed(surface: Surface) -> Surface:
    """Vertices slid half way to their neighbours' centre, less so over ridges, which would flatten."""
    pull = surface.neighbour_mean @ surface.vertices - surface.vertices
    pull -= surface.normals * dot(pull, surface.normals)[:, None]
    flatness = np.clip(dot(surface.neighbour_mean @ surface.normals, surface.normals), 0, 1)
    return surface.moved_to(surface.vertices + 0.5 * flatness[:, None] ** 4 * pull)


def _collapse_short_edges(surface: Surface, wanted: Array) -> tuple[Surface, Array]:
    """One pass that merges the ends of short edges, no two of them adjacent."""
    vertices, normals = surface.vertices.copy(), surface.normals
    start, end = surface.edges[surface.edges[:, 0] < surface.edges[:, 1]].T
    bend = length(normals[start] - normals[end])
    cost = length(vertices[start] - vertices[end]) * (1 + 0.6 * bend) / np.minimum(wanted[start], wanted[end])
    links = surface.neighbour_mean
    neighbours, bounds = links.indices.tolist(), links.indptr.tolist()
    locked: set[int] = set()
    merged_into = np.arange(len(vertices))
    short = np.argsort(cost)[: np.count_nonzero(cost < _SHORT)]
    for kept, dropped in zip(start[short].tolist(), end[short].tolist(), strict=True):
        if kept in locked or dropped in locked:
            continue
        own, other = (set(neighbours[bounds[one] : bounds[one + 1]]) for one in (kept, dropped))
        # The link condition: any third shared neighbour would pinch the surface.
        shared = own & other
        if len(shared) == 2 and all(bounds[corner + 1] - bounds[corner] > 3 for corner in shared):
            merged_into[dropped] = kept
            locked |= own | other

    while True:  # undo the merges that would turn a triangle over
        dropped = np.flatnonzero(merged_into != np.arange(len(vertices)))
        kept = merged_into[dropped]
        moved = vertices.copy()
        chord = vertices[kept] - vertices[dropped]
        bulge = dot(normals[kept] - normals[dropped], chord)[:, None] / 8
        moved[kept] += bulge * unit(normals[kept] + normals[dropped]) - chord / 2
        result = surface.moved_to(moved).with_triangles(merged_into[surface.triangles])
        alive = (result.triangles != np.roll(result.triangles, 1, axis=1)).all(axis=1)
        turned = alive & (dot(unit(result.area_vectors), unit(surface.area_vectors)) < _TURNED)
        undone = dropped[np.isin(kept, result.triangles[turned])]
        if not len(undone):
            result = result.with_triangles(result.triangles[alive])
            return result.compacted(), wanted[np.unique(result.triangles)]
        merged_into[undone] = undone
