"""A predicted face against the true one."""

import numpy as np

from ..errors import InputError
from ..geometry.closest import closest_points
from ..geometry.cloud import search_tree
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length

_REACH_MM = 25.0
_LEAST_NEAR = 0.25  # of the face; with less, the two are not in one frame
_ASIDE_MM, _ASIDE_SHARE = 0.3, 0.5  # a nearest point further to the side is on the rim of a hole


def normal_errors(predicted: Surface, truth: Surface, face: Array) -> Array:
    """How far outside the truth each vertex lies, along its normal. NaN where the truth has nothing there."""
    points = predicted.vertices
    near = np.isfinite(
        search_tree(truth.sample(30_000).points).query(points, distance_upper_bound=_REACH_MM)[0]
    )
    if near[face].mean() < _LEAST_NEAR:
        raise InputError(
            "The true face does not lie over this skull. Both must be in one frame, in millimetres."
        )
    found = closest_points(truth, points[near])
    steps = points[near] - found.points
    along = dot(steps, predicted.normals[near])
    # A closest point that lies aside is on the rim of the scan.
    beside = length(np.cross(steps, found.normals))
    errors = np.full(len(points), np.nan)
    errors[near] = np.where(
        beside < _ASIDE_MM + _ASIDE_SHARE * found.distances, np.copysign(found.distances, along), np.nan
    )
    return errors
