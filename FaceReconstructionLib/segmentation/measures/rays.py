"""Lines through a mask."""

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume

STEP_MM = 0.25


def last_exits(mask: Volume, starts: Array, direction: Array, near: float, far: float) -> Array:
    """How far along each line it leaves the mask for the last time. NaN if it never is inside."""
    offsets = np.arange(far, near, -STEP_MM)
    inside = mask.profiles(starts, np.broadcast_to(direction, starts.shape), offsets) > 0.5
    return np.where(inside.any(axis=1), offsets[inside.argmax(axis=1)] + STEP_MM / 2, np.nan)


def first_exits(mask: Volume, starts: Array, direction: Array, near: float, far: float) -> Array:
    """Likewise for the first time. NaN if it starts outside, or does not leave."""
    offsets = np.arange(near, far, STEP_MM)
    steps = (mask.profiles(starts, np.broadcast_to(direction, starts.shape), offsets) > 0.5).argmin(axis=1)
    return np.where(steps > 0, offsets[steps] - STEP_MM / 2, np.nan)
