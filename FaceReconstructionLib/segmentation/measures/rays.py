"""Lines through some of the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ..labels import box_around
from ..masks import among

STEP_MM = 0.25


@dataclass(frozen=True, eq=False)
class Tissue:
    """A mask that is made only where it is read, since a fine scan's labels are large."""

    labels: Volume
    members: Sequence[int]

    @property
    def is_present(self) -> bool:
        return any(among(plane, self.members).any() for plane in self.labels.voxels)

    @property
    def ml(self) -> float:
        count = sum(np.count_nonzero(among(plane, self.members)) for plane in self.labels.voxels)
        return float(count * abs(np.linalg.det(self.labels.affine)) / 1000)

    def profiles(self, points: Array, directions: Array, offsets: Array) -> Array:
        """Its share (n, offsets) along a line through each point; NaN beyond the labels."""
        ends = np.vstack([points + offsets[0] * directions, points + offsets[-1] * directions])
        window = self.labels.cropped(box_around(self.labels, ends, STEP_MM)) if len(ends) else None
        if window is None or not window.voxels.size:
            return np.full((len(points), len(offsets)), np.nan)
        return window.holding(among(window.voxels, self.members)).profiles(points, directions, offsets)


def last_exits(mask: Tissue, starts: Array, direction: Array, near: float, far: float) -> Array:
    """How far along each line it leaves the mask for the last time. NaN if it never is inside."""
    offsets = np.arange(far, near, -STEP_MM)
    inside = mask.profiles(starts, np.broadcast_to(direction, starts.shape), offsets) > 0.5
    return np.where(inside.any(axis=1), offsets[inside.argmax(axis=1)] + STEP_MM / 2, np.nan)


def first_exits(mask: Tissue, starts: Array, direction: Array, near: float, far: float) -> Array:
    """Likewise for the first time. NaN if it starts outside, or does not leave."""
    offsets = np.arange(near, far, STEP_MM)
    steps = (mask.profiles(starts, np.broadcast_to(direction, starts.shape), offsets) > 0.5).argmin(axis=1)
    return np.where(steps > 0, offsets[steps] - STEP_MM / 2, np.nan)
