"""A predicted face against the true one."""

import numpy as np

from ..errors import InputError
from ..geometry.closest import closest_points
from ..geometry.cloud import search_tree
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length
from ..io.frames import LPS_FLIP
from ..verdict import Quality, Verdict

_REACH_MM = 25.0
_LEAST_NEAR = 0.25  # of the face; with less, the two are not in one frame
_ASIDE_MM, _ASIDE_SHARE = 0.3, 0.5  # a nearest point further to the side is on the rim of a hole
_FURTHEST_MM = 7.0  # on average: beyond the worst prediction for a real head, and about the mean face's worst
_CLEARLY_NEARER = 0.6
_FRAMES = "Both must be in one frame (RAS or LPS), in millimetres."


def normal_errors(predicted: Surface, truth: Surface, face: Array) -> Array:
    """How far outside the truth each vertex lies, along its normal. NaN where the truth has nothing there."""
    points = predicted.vertices
    near = np.isfinite(
        search_tree(truth.sample(30_000).points).query(points, distance_upper_bound=_REACH_MM)[0]
    )
    if near[face].mean() < _LEAST_NEAR:
        raise InputError(f"The true face does not lie over this skull. {_FRAMES}")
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


def judge_true_face(predicted: Array, truth: Surface, mean_error: float) -> Verdict:
    """Whether the error from these points of the predicted face is that of the prediction at all."""
    tree = search_tree(truth.sample(30_000).points)
    given, turned = (
        np.minimum(tree.query(points, distance_upper_bound=_REACH_MM)[0], _REACH_MM).mean()
        for points in (predicted[::5], predicted[::5] * LPS_FLIP)
    )
    if turned < _CLEARLY_NEARER * given:
        cause = "fits this skull far better in the other frame"
    elif mean_error > _FURTHEST_MM:
        cause = f"lies {mean_error:.0f} mm from the predicted one, which is more than predictions err"
    else:
        return Verdict()
    return Verdict(Quality.CHECK, (f"The true face {cause}, so its error means nothing. {_FRAMES}",))
