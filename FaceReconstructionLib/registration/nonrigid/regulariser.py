"""The stiffness of non-rigid ICP: neighbours on the mesh move alike (Amberg, Romdhani and Vetter 2007).

Amberg gives each vertex an affine map. Here all share one similarity and each has only a displacement from
it, which needs a quarter of the unknowns. Stiffness is per edge, so a mesh bends most where it is finest.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ...geometry.cloud import search_tree
from ...geometry.procrustes import similarity
from ...geometry.surface import Surface
from ...geometry.vectors import Array, dot, length, one_per_share
from ...models.shape_model import Matches
from ..freeform import blend_matrix
from ..loop import Deformer

FINEST = 8192
"""The number of nodes for which the three weights below are stated."""
_STRETCH, _BEND, _RETURN = 0.5, 0.2, 0.002
_SIDEWAYS = 0.006  # how much a match also draws its vertex along the surface, towards the like normal
_NEAR_LINKS = 4  # tie the two sides of thin bone, and loose pieces, to what lies beside them
_SOLVER_STEPS = 18


class StiffnessRegulariser:
    """Moves about `node_count` of a mesh's vertices, and blends the rest between them."""

    def __init__(self, rest: Surface, node_count: int) -> None:
        features = np.hstack([rest.vertices, rest.normals])
        self.nodes = spread_vertices(rest, node_count)
        places, count = features[self.nodes], len(self.nodes)
        whole = count == len(features)
        self._blend = sparse.eye_array(count, format="csr") if whole else blend_matrix(places, features, 5)
        self._gather = sparse.csr_array(self._blend.T)
        laplacian, share = _laplacian(places, features, rest.edges), count / FINEST
        stiffness = _STRETCH * laplacian + _BEND * share * laplacian @ laplacian
        self._stiffness = sparse.csr_array(
            stiffness + _RETURN / share * sparse.eye_array(count), dtype=np.float32
        )

    def starting_from(self, rest: Array) -> Deformer:
        return partial(self._step, rest)

    def _step(self, rest: Array, matches: Matches, shape: Array) -> Array:
        base = similarity(rest[self.nodes], shape[self.nodes])(rest)
        displacements = (shape[self.nodes] - base[self.nodes]).astype(np.float32)
        springs, forces = self._at_nodes(matches, shape)
        diagonal = self._stiffness.diagonal()[:, None, None] * np.eye(3, dtype=np.float32)
        held = _block_diagonal(springs)

        def resistance(step: Array) -> Array:
            return held @ step + (self._stiffness @ step.reshape(-1, 3)).ravel()

        step = cg(
            LinearOperator(held.shape, resistance, dtype=np.float32),
            (forces - self._stiffness @ displacements).ravel(),
            M=_block_diagonal(np.linalg.inv(springs + diagonal)),
            maxiter=_SOLVER_STEPS,
            rtol=1e-3,
        )[0]
        return base + self._blend @ (displacements + step.reshape(-1, 3))

    def _at_nodes(self, matches: Matches, shape: Array) -> tuple[Array, Array]:
        """The matches as one spring (3, 3) and one force at each node."""
        directions, steps = matches.directions, matches.targets - shape.take(matches.vertices, axis=0)
        springs = directions[:, :, None] * directions[:, None] + _SIDEWAYS * np.eye(3)
        forces = directions * dot(directions, steps)[:, None] + _SIDEWAYS * steps
        count = len(steps)
        scatter = sparse.csc_array(
            (1 / matches.variances, matches.vertices, np.arange(count + 1)), (len(shape), count)
        )
        sums = (self._gather @ (scatter @ np.hstack([springs.reshape(-1, 9), forces]))).astype(np.float32)
        return sums[:, :9].reshape(-1, 3, 3), sums[:, 9:]


def spread_vertices(surface: Surface, count: int) -> Array:
    """About `count` vertices: most where the mesh is finest, and some everywhere."""
    by_density = one_per_share(np.hstack([surface.vertices, surface.normals]), count)
    gap = 1.5 * np.sqrt(length(surface.area_vectors).sum() / count)
    left_out = np.flatnonzero(
        search_tree(surface.vertices[by_density]).query(surface.vertices)[0] > 0.7 * gap
    )
    return np.union1d(by_density, left_out[surface.cloud[left_out].spread(gap)])


def _laplacian(nodes: Array, vertices: Array, edges: Array) -> sparse.csr_array:
    """Nodes are linked where the mesh joins their patches, and to their nearest. Short links are stiffer."""
    tree, count = search_tree(nodes), len(nodes)
    near = tree.query(nodes, np.arange(1, min(_NEAR_LINKS + 1, count)) + 1)[1]
    start, end = np.vstack(
        [
            tree.query(vertices)[1][edges],
            np.column_stack([np.arange(count).repeat(near.shape[1]), near.ravel()]),
        ]
    ).T
    keys = np.minimum(start, end) * count + np.maximum(start, end)
    start, end = np.divmod(np.unique(keys[start != end]), count)
    lengths = length(nodes[start] - nodes[end])
    links = sparse.csr_array(
        (1 / np.maximum(lengths / np.median(lengths), 0.2), (start, end)), (count, count)
    )
    links = links + links.T
    return sparse.csr_array(sparse.diags_array(links.sum(axis=1)) - links)


def _block_diagonal(blocks: Array) -> sparse.bsr_array:
    return sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1)))
