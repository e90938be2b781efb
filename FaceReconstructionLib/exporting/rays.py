"""Where rays from inside the head leave its layers."""

import numpy as np

from ..geometry.vectors import Array
from ..geometry.volume import Volume


def shares_along(labels: Volume, wanted: Array, starts: Array, directions: Array, steps: Array) -> Array:
    """(n, steps): how much of each place lies in the voxels `wanted`, a mask on the labels' grid."""
    return np.nan_to_num(labels.holding(wanted.view(np.uint8)).profiles(starts, directions, steps))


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
