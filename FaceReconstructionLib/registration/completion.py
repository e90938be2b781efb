"""The unknown part of a shape: the model's posterior, with the detail at the known part's edge carried in."""

from dataclasses import dataclass

import numpy as np

from ..geometry.meshing.smoothing import carried_in
from ..geometry.surface import Surface
from ..geometry.vectors import Array, at_most
from ..models.shape_model import Matches, ShapeModel

_MOST_MATCHES = 1000


@dataclass(frozen=True, eq=False)
class Completion:
    points: Array  # (n, 3): as given where known
    coefficients: Array  # (k,) the posterior's mean
    precision: Array  # (k, k)
    nearness: Array  # for each unknown vertex, from 1 at the edge of the known to 0 far from it


def matched_vertices(known: Array) -> Array:
    """Those of the known that the posterior is taken from."""
    seen = np.flatnonzero(known)
    return seen[at_most(_MOST_MATCHES, len(seen))]


def complete(
    model: ShapeModel, mesh: Surface, points: Array, known: Array, variance: float, fade_mm: float
) -> Completion:
    """`points` are in the model's frame, and `mesh` is its mean. `variance` is that of a known point."""
    seen = matched_vertices(known)
    coefficients, precision = model.infer(Matches.of_points(seen, points[seen], variance))
    likeliest = model.instance(coefficients)
    carried = carried_in(mesh, np.column_stack([points - likeliest, np.ones(len(points))]), known, fade_mm)
    completed = points.copy()
    completed[~known] = likeliest[~known] + carried[:, :3]
    return Completion(completed, coefficients, precision, carried[:, 3])
