"""Raw scans made fit to match: joined at their seams, and with every triangle facing outward."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from ..surface import Surface
from ..vectors import Array, dot, length

_OWN_PART = 0.03  # of the area; smaller pieces, such as marrow spaces, may rightly face inward
_STRAY_EDGES = 50  # decimation folds a few triangles of a large mesh over, which does no harm
_TWO_SIDED = 0.25  # of the edges are repeats; half are when every triangle is there once for each side


def repair_mesh(surface: Surface) -> tuple[Surface, Array]:
    """The mended surface, and which of its vertices stands for each of the original's."""
    vertices = np.ascontiguousarray(surface.vertices, float)
    _, first, twin = np.unique(vertices.view("V24"), return_index=True, return_inverse=True)
    triangles = first[twin.ravel()][surface.triangles]
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    used = np.zeros(len(vertices), bool)
    used[triangles] = True
    # A vertex that no triangle uses has no place on the surface, and follows any other.
    renumbered = np.maximum(np.cumsum(used) - 1, 0)
    return _outward(surface.moved_to(vertices).of_vertices(used, renumbered[triangles])), renumbered[
        first[twin.ravel()]
    ]


def consistently_wound(surface: Surface) -> Surface:
    """With the same vertices. If its triangles are wound both ways, all are made to face outward."""
    # A number for each position joins the seams more quickly than comparing rows would.
    places, twin = np.unique(surface.vertices @ np.sqrt([1.0, 2.0, 3.0]), return_inverse=True)
    triangles, welded, count = surface.triangles, twin[surface.triangles], len(places)
    edges = np.sort((welded * count + np.roll(welded, -1, axis=1)).ravel())
    repeats = edges[1:][edges[1:] == edges[:-1]]
    returning = repeats % count * count + repeats // count
    # Where sheets meet, an edge is repeated both ways.
    clashes = np.count_nonzero(edges.take(np.searchsorted(edges, returning), mode="clip") != returning)
    if len(repeats) > _TWO_SIDED * len(edges):
        once = np.sort(np.unique(np.sort(welded, axis=1), axis=0, return_index=True)[1])
        triangles, welded = triangles[once], welded[once]
    elif clashes <= min(_STRAY_EDGES, len(edges) // 1000):
        return surface
    vertices = np.empty((count, 3))
    vertices[twin] = surface.vertices
    turned = (_outward(Surface(vertices, welded)).triangles != welded).any(axis=1)
    return replace(surface, triangles=np.where(turned[:, None], triangles[:, ::-1], triangles))


def _outward(surface: Surface) -> Surface:
    if not len(surface.triangles):
        return surface
    piece, turned = _consistent_pieces(surface)
    areas = length(surface.area_vectors)
    piece_areas = np.bincount(piece, areas)
    turned ^= (np.bincount(piece, areas * turned) > piece_areas / 2)[piece]
    centres = surface.corners.mean(axis=1)
    bulges = dot(centres - areas @ centres / areas.sum(), surface.area_vectors) * (1 - 2 * turned)
    inward = np.bincount(piece, bulges) < 0
    main = piece_areas.argmax()
    flipped = np.full(len(piece_areas), inward[main])
    low, high = centres[piece == main].min(axis=0), centres[piece == main].max(axis=0)
    for part in np.flatnonzero((piece_areas > _OWN_PART * areas.sum()) & (inward != flipped)):
        own = centres[piece == part]
        # Inside the main piece, it is a cavity's wall; an open patch may face any way.
        is_closed = (
            length(((1 - 2 * turned) * (piece == part)) @ surface.area_vectors) < 0.1 * piece_areas[part]
        )
        if is_closed and not ((own >= low) & (own <= high)).all():
            flipped[part] = inward[part]
    turned ^= flipped[piece]
    return surface.with_triangles(np.where(turned[:, None], surface.triangles[:, ::-1], surface.triangles))


def _consistent_pieces(surface: Surface) -> tuple[Array, Array]:
    """Each triangle's piece, and whether it is wound against the first triangle of that piece."""
    start, end = surface.edges.astype(np.int64).T
    keys = np.minimum(start, end) * len(surface.vertices) + np.maximum(start, end)
    order = np.argsort(keys)
    repeats = np.pad(np.diff(keys[order]) == 0, 1)
    pairs = np.flatnonzero(repeats[1:-1] & ~repeats[:-2] & ~repeats[2:])  # edges of just two triangles
    one, other, count = order[pairs], order[pairs + 1], len(surface.triangles)
    clashes = start[one] == start[other]
    once = np.unique(one // 3 * count + other // 3, return_index=True)[1]
    links = sparse.csr_array((1 + clashes[once], (one[once] // 3, other[once] // 3)), (count, count))
    piece = connected_components(links, directed=False)[1]
    if not clashes.any():
        return piece, np.zeros(count, bool)
    # Each triangle appears once as it is and once turned; a tree's two copies then never meet.
    tree = minimum_spanning_tree(links)
    sides = connected_components(
        sparse.bmat([[tree == 1, tree == 2], [tree == 2, tree == 1]]), directed=False
    )[1]
    return piece, sides[:count] > sides[count:]
