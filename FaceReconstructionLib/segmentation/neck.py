"""The body beyond the model's skin, which ends at the neck."""

import numpy as np

from ..geometry.vectors import Array
from .layout import Layout
from .masks import beyond_plane

_LOOSE_MM = 15.0  # so far above its end, the fitted skin need not lie on the neck


def below_the_head(layout: Layout) -> Array:
    """Which voxels of the grid lie past the end of the fitted skin, or nearly."""
    vertices = layout.found.fit.vertices
    cut = vertices[layout.prior.anatomy.neck_cut]
    middle = cut.mean(axis=0)
    down = np.linalg.svd(cut - middle, full_matrices=False)[2][2]
    down *= np.sign(down @ (middle - vertices.mean(axis=0)))
    return beyond_plane(layout.grid, middle - _LOOSE_MM * down, down)
