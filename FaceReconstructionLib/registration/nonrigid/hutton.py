"""Dense correspondence from a few landmarks (Hutton, Buxton and Hammond 2001)."""

import numpy as np

from ...errors import InputError
from ...geometry.closest import closest_points
from ...geometry.cloud import Cloud
from ...geometry.meshing.repair import repair_mesh
from ...geometry.spline import ThinPlateSpline, spans_space
from ...geometry.surface import Surface
from ...geometry.vectors import Array, dot
from .projection import Registration, lies_over

_TRIM_MM = 20.0
_HUMAN_RADII_MM = (55.0, 110.0)  # from a face alone to a head with its neck


def trim_distance(radius: float) -> float:
    """Hutton's 20 mm for a human face or head, and in proportion for anything smaller or larger."""
    return _TRIM_MM * radius / float(np.clip(radius, *_HUMAN_RADII_MM))


class HuttonWarp:
    def __init__(self, base: Surface, mean_landmarks: Array) -> None:
        """`base` is the template, already warped onto the mean landmarks."""
        whole, twins = repair_mesh(base)
        self._base, self._mean = Cloud(base.vertices, whole.normals[twins]), mean_landmarks
        self._limit = trim_distance(whole.radius)

    def __call__(self, scan: Surface, marks: Array) -> Registration:
        if not spans_space(marks):
            raise InputError("Hutton's method needs at least 4 shared landmarks that are not in one plane.")
        scan, placed = repair_mesh(scan)[0], np.isfinite(marks[:, 0])
        warped = scan.moved_to(ThinPlateSpline(marks[placed], self._mean[placed])(scan.vertices))
        nearest = closest_points(warped, self._base.points)
        # The nearest point of a thin bone is as often on its other side.
        sides = np.where(dot(nearest.normals, self._base.normals) < 0, -1, 1)[:, None]
        probes = Cloud(self._base.points, sides * self._base.normals)
        covered = lies_over(probes, nearest, self._limit, self._limit / 20)
        # The same place in the same triangle of the original is the exact inverse of the warp.
        vertices = nearest.interpolate(scan.vertices)
        vertices[~covered] = ThinPlateSpline(self._mean[placed], marks[placed])(self._base.points[~covered])
        return Registration(vertices.astype(np.float32), covered, nearest.distances.astype(np.float32))
