"""The jaw can close only until the teeth meet. Teeth are dark in MR, so nothing in the image says so."""

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.vectors import dot, unit
from ..models.head.prior import HeadPrior
from ..models.shape_model import Matches

_TOUCHING_MM = 0.5
_VARIANCE = 0.15


class BiteSource:
    """Matches that part the upper and lower teeth where they overlap."""

    def __init__(self, prior: HeadPrior) -> None:
        self.vertices = np.concatenate(prior.regions.opposing_teeth)

    def __call__(self, probes: Cloud, reach: float) -> Matches:
        (lower, upper) = np.split(probes.points, 2)
        (lower_normals, upper_normals) = np.split(probes.normals, 2)
        up = unit((lower_normals - upper_normals).sum(axis=0))
        gaps = np.tile(dot(upper - lower, up), 2)
        # Teeth that merely touch are held too, or they would cross again in the next step.
        held = np.flatnonzero(gaps < _TOUCHING_MM)
        away = np.where(held < len(lower), -1, 1)[:, None] * up
        targets = probes.points[held] + away * np.maximum(-gaps[held], 0)[:, None] / 2
        return Matches(held, targets, away, np.full(len(held), _VARIANCE))
