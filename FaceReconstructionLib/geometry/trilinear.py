"""Trilinear interpolation: what `scipy.ndimage.map_coordinates` gives at order 1, in a third of its time.

Fitting a head reads millions of such values, and SciPy's loop is general enough for any order and rank.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .vectors import Array

CHUNK = 24_000  # points whose temporaries stay in the processor's cache


class Trilinear:
    """Reads an array (i, j, k) where it lies, however it was cropped, flipped or transposed."""

    def __init__(self, voxels: Array) -> None:
        voxels = np.require(voxels, requirements="A")
        self._last = np.array(voxels.shape)[:, None] - 1
        self._steps = np.array(voxels.strides) // voxels.itemsize * (self._last[:, 0] > 0)
        spans = self._steps * self._last[:, 0]
        self._first = -spans[spans < 0].sum()
        ascending = np.flip(voxels, tuple(np.flatnonzero(spans < 0)))
        self._flat = as_strided(ascending, (np.abs(spans).sum() + 1,), (voxels.itemsize,), writeable=False)

    def __call__(self, indices: Array, outside: float) -> Array:
        """Float32 values (n,) at fractional indices (3, n). Beyond the outer centres they are `outside`."""
        indices = np.ascontiguousarray(indices)
        inside = ((indices >= 0) & (indices <= self._last)).all(axis=0)
        with np.errstate(invalid="ignore"):  # NaN is outside
            cells = np.floor(indices)
            np.minimum(cells, np.maximum(self._last - 1, 0), out=cells)
            shares = (indices - cells).astype(np.float32)
            corner = (self._steps @ cells + self._first).astype(np.intp)
            values = self._along(0, corner, shares)
        values[~inside] = outside
        return values

    def _along(self, axis: int, corner: Array, shares: Array) -> Array:
        if axis == len(shares):
            return self._flat.take(corner, mode="clip").astype(np.float32, copy=False)
        low, high = (self._along(axis + 1, at, shares) for at in (corner, corner + self._steps[axis]))
        high -= low
        high *= shares[axis]
        low += high
        return low
