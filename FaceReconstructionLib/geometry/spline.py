"""Thin-plate splines."""

import numpy as np
from scipy.interpolate import RBFInterpolator

from .vectors import Array

_FEWEST_POINTS = 4  # to span space


class ThinPlateSpline:
    """The warp of least bending that takes `source` (n, 3) to `target` (Bookstein 1989).

    With `stiffness` (mm) above zero it only approaches the targets, and tends to an affine map.
    """

    def __init__(self, source: Array, target: Array, stiffness: float = 0.0) -> None:
        # In three dimensions the thin-plate kernel is r, which SciPy calls linear.
        self._warp = RBFInterpolator(source, target, kernel="linear", degree=1, smoothing=stiffness)

    def __call__(self, points: Array) -> Array:
        return self._warp(points)


def spans_space(points: Array) -> bool:
    """Whether the placed points are enough for a spline: four, not in one plane."""
    placed = points[np.isfinite(points[:, 0])]
    if len(placed) < _FEWEST_POINTS:
        return False
    return bool(np.linalg.matrix_rank(placed - placed.mean(axis=0), 1e-3 * np.ptp(placed, axis=0).max()) == 3)
