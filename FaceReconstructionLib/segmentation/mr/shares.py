"""Each voxel's shares of eight classes, as the bytes of one 64-bit word, which is quick to look up."""

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume

FULL = 255
SLOTS = 8
_BATCH = 16_384  # voxels whose features fit in the processor's cache


def in_batches(voxels: Array) -> list[Array]:
    return np.split(voxels, range(_BATCH, len(voxels), _BATCH))


def certain(classes: Array) -> Array:
    """Shares (i, j, k, SLOTS) that give each voxel wholly to its class."""
    words = (FULL * np.eye(SLOTS, dtype=np.uint8)).view(np.uint64).ravel()
    return words[classes].view(np.uint8).reshape(*classes.shape, SLOTS)


def with_rows(classes: Array, voxels: Array, rows: Array) -> Array:
    """The same, but for the voxels at some flat indices, whose shares are the rows (SLOTS, n)."""
    shares = certain(classes)
    shares.view(np.uint64).ravel()[voxels] = np.ascontiguousarray(rows.T).view(np.uint64).ravel()
    return shares


def greatest(rows: Array) -> Array:
    """As `argmax(axis=0)`, which is slow down columns."""
    return (rows.astype(np.uint16) * SLOTS + np.arange(SLOTS, dtype=np.uint16)[:, None]).max(axis=0) % SLOTS


def interpolated(own: Volume, shares: Array, grid: Volume, voxels: Array) -> Array:
    """Trilinear values (n, 8) at some flat indices of a grid, of shares that lie on the grid of `own`."""
    matrix, size = (np.linalg.inv(own.affine) @ grid.affine).astype(np.float32), shares.shape[:3]
    indices = np.array(np.unravel_index(voxels, grid.voxels.shape), np.float32)
    at = (matrix[:3, :3] @ indices + matrix[:3, 3:]).clip(0, np.array(size, np.float32)[:, None] - 1.001)
    low = at.astype(np.int32)
    first, words = (low[0] * size[1] + low[1]) * size[2] + low[2], shares.view(np.uint64).ravel()
    corners = np.indices((2, 2, 2)).reshape(3, -1)
    values = words.take(first[:, None] + np.ravel_multi_index(tuple(corners), size)).view(np.uint8)
    rest = at - low.astype(np.float32)
    sides = np.stack([1 - rest, rest], axis=1)
    weights = sides[0, corners[0]] * sides[1, corners[1]] * sides[2, corners[2]]
    return (weights.T[:, None] @ values.reshape(-1, 8, SLOTS).astype(np.float32))[:, 0]
