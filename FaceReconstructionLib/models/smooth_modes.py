"""Modes that come from smoothness alone, for shapes that no training head had."""

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry.vectors import Array, one_per_cell


def gaussian_modes(points: Array, amplitudes: Array, width: float, count: int) -> Array:
    """The leading 3 x `count` modes (n, 3, 3 count) of a Gaussian process (Lüthi et al. 2018).

    `amplitudes` is the SD in mm at each point, and `width` the kernel's.
    """
    moving = points[amplitudes > 0]
    nodes = moving[one_per_cell(moving, width / 2)]

    def kernel(at: Array) -> Array:
        return np.exp(-0.5 * cdist(at, nodes, "sqeuclidean") / width**2)

    values, vectors = np.linalg.eigh(kernel(nodes))
    count = min(count, int((values > 1e-6 * values[-1]).sum()))
    leading = (vectors[:, -count:] / np.sqrt(values[-count:]))[:, ::-1]
    fields = (amplitudes[:, None] * (kernel(points) @ leading)).astype(np.float32)
    return np.einsum("nk,ij->nikj", fields, np.eye(3, dtype=np.float32)).reshape(len(points), 3, -1)
