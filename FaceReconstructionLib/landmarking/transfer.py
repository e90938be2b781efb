"""A template's landmarks, carried to the scans that it was registered to."""

import numpy as np

from ..geometry.closest import closest_points
from ..geometry.landmarks import Landmarks, Origin
from ..geometry.procrustes import similarity
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..registration.nonrigid.projection import Registration

_FLOATING = 0.03  # of the radius
_ON_SCAN = 0.3  # of a point's triangle; one corner is enough, as at the rim of an eye


class LandmarkTransfer:
    def __init__(self, template: Surface, landmarks: Landmarks) -> None:
        self._vertices = template.vertices
        nearest = closest_points(template, landmarks.points)
        self._carry = nearest.interpolation()
        # A point that floats well above the template, as in a foramen, floats above the scan too.
        floats = nearest.distances > _FLOATING * template.radius
        self._heights = np.where(floats[:, None], landmarks.points - nearest.points, 0.0)

    def __call__(
        self, registration: Registration, given: Landmarks, rest: Origin = Origin.AUTOMATIC
    ) -> Landmarks:
        """Given points stay.

        The others are marked as `rest`, or as estimated where the scan has no surface.
        """
        points = self._points(registration)
        on_scan = self._carry @ registration.covered.astype(float) > _ON_SCAN
        origins = (
            own if placed else rest if seen else Origin.ESTIMATED
            for own, placed, seen in zip(given.origins, given.placed, on_scan, strict=True)
        )
        return Landmarks(given.names, np.where(given.placed[:, None], given.points, points), tuple(origins))

    def _points(self, registration: Registration) -> Array:
        points = self._carry @ registration.vertices
        if self._heights.any():
            moved = similarity(self._vertices, registration.vertices)
            points += moved.scale * moved.pose.turn(self._heights)
        return points
