"""The jaw can close only until the teeth meet. Teeth are dark in MR, so nothing in the image says so."""

import numpy as np

from ..geometry.cloud import Cloud, search_tree
from ..geometry.vectors import dot, unit
from ..models.head.anatomy import Part
from ..models.head.prior import HeadPrior
from ..models.shape_model import Matches

_FACING_MM = 9.0
_VARIANCE = 0.15


class BiteSource:
    """Matches that part the upper and lower teeth where they overlap."""

    def __init__(self, prior: HeadPrior) -> None:
        mean, parts = prior.mean_cloud, prior.anatomy.parts
        marks = prior.anatomy.landmarks(mean.points)
        in_mouth = mean.points[:, 1] > marks["skull_gonion_left"][1] + 25
        in_mouth &= mean.points[:, 2] < marks["skull_subspinale"][2]
        upper = np.flatnonzero(in_mouth & (parts == Part.CRANIUM) & (mean.normals[:, 2] < -0.6))
        lower = np.flatnonzero(in_mouth & (parts == Part.MANDIBLE) & (mean.normals[:, 2] > 0.6))
        gaps, nearest = search_tree(mean.points[upper]).query(mean.points[lower])
        self.vertices = np.concatenate([lower[gaps < _FACING_MM], upper[nearest[gaps < _FACING_MM]]])

    def __call__(self, probes: Cloud, reach: float) -> Matches:
        (lower, upper) = np.split(probes.points, 2)
        (lower_normals, upper_normals) = np.split(probes.normals, 2)
        up = unit((lower_normals - upper_normals).sum(axis=0))
        gaps = np.tile(dot(upper - lower, up), 2)
        # Teeth that merely touch are held too, or they would cross again in the next step.
        held = np.flatnonzero(gaps < 0.5)
        away = np.where(held < len(lower), -1, 1)[:, None] * up
        targets = probes.points[held] + away * np.maximum(-gaps[held], 0)[:, None] / 2
        return Matches(held, targets, away, np.full(len(held), _VARIANCE))
