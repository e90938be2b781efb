"""The lips of the mean portrait: where they meet, and how far their red reaches."""

import numpy as np

from ...geometry.landmarks import Landmarks
from ...geometry.vectors import Array, length
from .zones import ramp

_DEPTH_MM = 14.0  # behind the corners: skin further back is no part of the mouth
_NEAR_CORNERS_MM = 4.0  # above or below them, the lips meet
_STRIPS = 13
_LIFT_MM, _LIFTED_WITHIN_MM = 2.0, 21.0


def corner_lifts(skin: Array, marks: Landmarks) -> Array:
    """In mm for each point. Asleep, the corners droop, which looks glum in someone awake."""
    offsets = np.column_stack([np.abs(skin[:, 0]), skin[:, 1:]]) - marks["skin_cheilion_right"]
    return _LIFT_MM * ramp(length(offsets), _LIFTED_WITHIN_MM, 0)


class Mouth:
    def __init__(self, skin: Array, marks: Landmarks) -> None:
        """The lips meet along the deepest of the `skin`'s points between the corners."""
        self._top, self._bottom, self._corner = (
            marks[f"skin_{name}"] for name in ("labrale_superius", "labrale_inferius", "cheilion_right")
        )
        between = self._in_front(skin) & (np.abs(skin[:, 2] - self._corner[2]) < _NEAR_CORNERS_MM)
        points = skin[between & (self._across(skin) < 1)]
        strips = (self._across(points) * _STRIPS).astype(int)
        deepest = np.array([min(points[strips == one], key=lambda at: at[1]) for one in np.unique(strips)])
        self._meeting = np.polyfit(self._across(deepest) ** 2, deepest[:, 2], 2)

    def from_meeting(self, points: Array) -> Array:
        """In mm, as seen from the front."""
        beyond = np.maximum(self._across(points) - 1, 0) * self._corner[0]
        distances = np.hypot(beyond, points[:, 2] - self._meeting_at(points))
        return np.where(self._in_front(points), distances, np.inf)

    def line(self, points: Array) -> Array:
        """From 0 to 1: the dark between the lips, which pools in the corners."""
        width = 0.65 + 0.55 * ramp(self._across(points), 0.75, 1)
        return np.exp(-np.square(self.from_meeting(points) / width))

    def vermilion(self, points: Array) -> Array:
        """From 0 to 1."""
        across, meeting = self._across(points), self._meeting_at(points)
        taper = np.sqrt(np.maximum(1 - across**2, 0)) * (1 - 0.45 * across**2)
        bow = 1.1 * np.exp(-np.square(points[:, 0] / 2.8))
        upper, lower = (meeting + (mark[2] - self._meeting[-1]) * taper for mark in (self._top, self._bottom))
        inside = ramp(upper - bow - points[:, 2], -1.2, 0.4) * ramp(points[:, 2] - lower, -2.0, 0.6)
        return inside * ramp(across, 1.02, 0.88) * self._in_front(points)

    def _across(self, points: Array) -> Array:
        """0 in the midline, and 1 at the corners."""
        return np.abs(points[:, 0]) / self._corner[0]

    def _meeting_at(self, points: Array) -> Array:
        return np.polyval(self._meeting, np.minimum(self._across(points), 1) ** 2)

    def _in_front(self, points: Array) -> Array:
        return points[:, 1] > self._corner[1] - _DEPTH_MM
