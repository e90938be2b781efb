"""Where rays from inside the head leave its layers."""

from collections.abc import Callable

import numpy as np

from ..geometry.vectors import Array
from ..geometry.volume import Volume

_RAYS_AT_ONCE = 512  # whose samples fit in the processor's cache


def shares_along(labels: Volume, wanted: Array, starts: Array, directions: Array, steps: Array) -> Array:
    """(n, steps): how much of each place lies in the voxels `wanted`, a mask on the labels' grid."""
    return np.nan_to_num(labels.holding(wanted.view(np.uint8)).profiles(starts, directions, steps))


def exits(
    way_out: Callable[[Array, Array], Array], mask: Volume, starts: Array, directions: Array, reach: float
) -> Array:
    """How far along each ray `first_exit` or `last_exit` leaves a mask, which goes on beyond its edge.

    The nearest voxels find the place, and only around it are they interpolated.
    """
    steps, size = np.arange(0, reach, dtype=np.float32), mask.voxels.shape
    origins = mask.to_index(starts).T.astype(np.float32) + np.float32(0.5)
    slopes = (mask.to_index(starts + directions) - mask.to_index(starts)).T.astype(np.float32)
    inside = np.empty((len(starts), len(steps)), np.int8)
    for first in range(0, len(starts), _RAYS_AT_ONCE):
        some = slice(first, first + _RAYS_AT_ONCE)
        i, j, k = (
            (origin[some, None] + slope[some, None] * steps).clip(0, count - 1).astype(np.int32)
            for origin, slope, count in zip(origins, slopes, size, strict=True)
        )
        inside[some] = mask.voxels.take((i * size[1] + j) * size[2] + k)
    rough = way_out(inside, steps)
    around = np.linspace(-1, 1, 5) * max(mask.spacing.max(), 1)
    shares = shares_along(mask, mask.voxels, starts + rough[:, None] * directions, directions, around)
    is_crossed = (shares[:, 0] >= 0.5) & (shares[:, -1] < 0.5)
    return np.clip(rough + is_crossed * way_out(shares, around), 0, steps[-1])


def first_exit(shares: Array, steps: Array) -> Array:
    """How far along each ray the share first falls below a half; the last step if it never does."""
    outside = shares < 0.5
    return _crossing(shares, steps, np.where(outside.any(axis=1), outside.argmax(axis=1), len(steps)))


def last_exit(shares: Array, steps: Array) -> Array:
    """How far along each ray the share falls below a half for good; the first step if it is never above."""
    inside = shares >= 0.5
    return _crossing(shares, steps, (len(steps) - inside[:, ::-1].argmax(axis=1)) * inside.any(axis=1))


def _crossing(shares: Array, steps: Array, after: Array) -> Array:
    rows, before, after = np.arange(len(shares)), np.maximum(after - 1, 0), np.minimum(after, len(steps) - 1)
    fall = np.maximum(shares[rows, before] - shares[rows, after], 1e-6)
    part = np.clip((shares[rows, before] - 0.5) / fall, 0, 1)
    return steps[before] + part * (steps[after] - steps[before])
