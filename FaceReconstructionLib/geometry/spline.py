"""Thin-plate splines."""

from scipy.interpolate import RBFInterpolator

from .vectors import Array


class ThinPlateSpline:
    """The warp of least bending that takes `source` (n, 3) to `target` (Bookstein 1989).

    With `stiffness` (mm) above zero it only approaches the targets, and tends to an affine map.
    """

    def __init__(self, source: Array, target: Array, stiffness: float = 0.0) -> None:
        # In three dimensions the thin-plate kernel is r, which SciPy calls linear.
        self._warp = RBFInterpolator(source, target, kernel="linear", degree=1, smoothing=stiffness)

    def __call__(self, points: Array) -> Array:
        return self._warp(points)
