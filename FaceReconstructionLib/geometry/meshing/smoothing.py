"""Displacements, or any values at the vertices, spread over a mesh."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..surface import Surface
from ..vectors import Array, length


def smoothed(
    mesh: Surface, values: Array, steps: int, holds: Array | float = 0.0, fading: float = 0.0
) -> Array:
    """Each step takes a vertex to its neighbours' mean, against which its own value weighs `holds`, and zero
    weighs `fading`."""
    pulls, weights = holds * values, 1 + holds + fading
    for _ in range(steps):
        values = (pulls + mesh.neighbour_mean @ values) / weights
    return values


def carried_in(mesh: Surface, values: Array, known: Array, fade_mm: float) -> Array:
    """Values (n, c) at the other vertices, where `smoothed` would end if the known ones were held fast."""
    missing = ~known
    if not len(mesh.triangles) or not missing.any():
        return np.zeros((missing.sum(), values.shape[1]))
    averaging = mesh.neighbour_mean[missing]
    edge = np.median(length(np.subtract(*mesh.vertices[mesh.edges[::10].T])))
    fading = (edge / fade_mm) ** 2 / 4
    system = (1 + fading) * sparse.eye_array(int(missing.sum())) - averaging[:, missing]
    return splu(sparse.csc_matrix(system)).solve(averaging[:, known] @ values[known])


def feathered(mesh: Surface, pushes: Array, steps: int = 6) -> Array:
    """Pushes that fade out over the neighbours instead of leaving a step. None gets smaller."""
    for _ in range(steps):
        pushes = np.maximum(pushes, smoothed(mesh, pushes, 1))
    return pushes
