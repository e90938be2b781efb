"""The skull as it is held in life: the jaw closed about its joint, and dentures in place of lost teeth."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ...fitting.quality.judging import SKULL, Comparison
from ...fitting.quality.measures import Problem
from ...fitting.quality.proportions import dentition
from ...geometry.cloud import search_tree
from ...geometry.vectors import Array, length, radius_of
from ...models.head.anatomy import Part
from ...models.head.prior import HeadPrior
from ...models.head.regions import Region
from ...models.shape_model import Matches
from .zones import ramp

_TURNS = np.radians(np.arange(-10.0, 45.0, 0.5))  # closing; a toothless jaw may have closed too far
_LEAST_TURN = np.radians(1.5)  # about 2.5 mm at the incisors, which people at rest keep between them
_TEETH_MM, _RIDGE_MM = 13.0, 22.0  # from the bite: what dentures replace, and where they end
_BITE_MM = 1.0  # between the fitted incisors of people whose mouths are closed
_BONE_VARIANCE = 8.0
_MOSTLY = 0.5


@dataclass(frozen=True, eq=False)
class RestingJaws:
    head: Array  # in the model's frame; only its skull is changed
    closed_by: float  # degrees; negative if it was opened
    is_toothless: bool
    has_dentures: bool

    @property
    def is_changed(self) -> bool:
        return bool(self.closed_by) or self.has_dentures


def at_rest(prior: HeadPrior, head: Array, seen: Array, dentures: bool) -> RestingJaws:
    """`head` is in the model's frame, and `seen` says which of its vertices the given bone had."""
    dental, is_toothless = _dental(prior), lacks_teeth(prior, head, seen)
    is_cranium = prior.anatomy.parts == Part.CRANIUM
    expected = _expected(prior, head, is_cranium & (dental == 0))
    closed, turn = _closed(prior, head, expected, is_toothless)
    has_dentures = is_toothless and dentures
    # Only dentures hold a jaw further open than it was found.
    head, turn = (closed, turn) if (abs(turn) if has_dentures else turn) > _LEAST_TURN else (head, 0.0)
    if has_dentures:
        head = head + dental[:, None] * (_expected(prior, head, prior.on_skull & (dental == 0)) - head)
    return RestingJaws(head, float(np.degrees(turn)), is_toothless, has_dentures)


def lacks_teeth(prior: HeadPrior, head: Array, seen: Array) -> bool:
    """As the verdict finds. Where the jaws themselves are missing, nothing is known of the teeth."""
    problems = Comparison.of(prior, SKULL, {Region.JAWS: dentition(prior, head, seen)}).problems()
    dental = _dental(prior)
    ridge = (dental > 0) & (dental < 1) & (prior.anatomy.parts == Part.CRANIUM)
    return Problem.TOOTHLESS in problems and bool(seen[ridge].mean() > _MOSTLY)


def _dental(prior: HeadPrior) -> Array:
    """For each vertex: 1 on the teeth, falling to 0 across the ridges that hold them."""
    biting = prior.shape.mean[np.concatenate(prior.regions.opposing_teeth)]
    from_bite = search_tree(biting).query(prior.shape.mean, distance_upper_bound=_RIDGE_MM)[0]
    return ramp(from_bite, _RIDGE_MM, _TEETH_MM) * prior.on_skull


def _expected(prior: HeadPrior, head: Array, known: Array) -> Array:
    some = prior.spread(known, 12.0)
    return prior.shape.instance(prior.shape.infer(Matches.of_points(some, head[some], _BONE_VARIANCE))[0])


def _closed(prior: HeadPrior, head: Array, expected: Array, is_toothless: bool) -> tuple[Array, float]:
    """Until the teeth meet or, with none, until the face is as tall as is usual for the cranium's size."""
    anatomy, (lower, upper) = prior.anatomy, prior.regions.opposing_teeth
    is_cranium = anatomy.parts == Part.CRANIUM
    front = prior.regions.incisors[lower]
    lower, upper = lower[front], upper[front]
    hinge, socket = (one[prior.regions.condyles].mean(axis=0) for one in (head, expected))
    marks, usual = anatomy.landmarks(head), anatomy.landmarks(prior.shape.mean)
    size = radius_of(head[is_cranium]) / radius_of(prior.shape.mean[is_cranium])
    ajar = np.median((prior.shape.mean[upper] - prior.shape.mean[lower])[:, 2]) - _BITE_MM  # the mean head is
    usual_height = size * (length(usual["skull_menton"] - usual["skull_nasion"]) - ajar)

    def turned(points: Array, turn: float) -> Array:
        """The condyles, which glide forward as a mouth opens, go back into their sockets."""
        return Rotation.from_rotvec([turn, 0, 0]).apply(points - hinge) + hinge + (socket - hinge) * [0, 1, 1]

    def miss(turn: float) -> float:
        if is_toothless:
            height = length(turned(marks["skull_menton"], turn) - marks["skull_nasion"])
            return float(abs(height - usual_height))
        return abs(np.median((head[upper] - turned(head[lower], turn))[:, 2]) - _BITE_MM)

    turn = min(_TURNS, key=miss)
    return np.where((anatomy.parts == Part.MANDIBLE)[:, None], turned(head, turn), head), turn
