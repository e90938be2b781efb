"""What a scan lacks, from the model and from the edge of what it has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..geometry.procrustes import Similarity, procrustes, similarity
from ..geometry.surface import Surface
from ..geometry.vectors import Array, at_most, length, radius_of
from ..models.shape_model import Matches, ShapeModel, rigid_modes
from ..models.smooth_modes import gaussian_modes

_MOST_MATCHES = 1000
# Neighbours err together, so however many vertices were seen, they count as this many.
_INDEPENDENT_POINTS = 15
_SMOOTH_FIELDS = 20
_FADE = 0.25  # of the radius: how far from an edge its own detail still tells


def smooth_modes_for(mean: Array, unexplained: Array) -> Array:
    """Modes that move each vertex by about as much as a model leaves unexplained there."""
    spread = np.maximum(unexplained, 1e-6 * radius_of(mean)) / np.sqrt(3)
    return gaussian_modes(mean, spread, 0.45 * radius_of(mean), _SMOOTH_FIELDS)


@dataclass(frozen=True, eq=False)
class Completion:
    vertices: Array  # the given ones where covered
    uncertainty: Array  # (n,) mm: the root mean square error expected at each; zero where covered


@dataclass(frozen=True, eq=False)
class Completer:
    model: ShapeModel
    triangles: Array
    unexplained: Array  # (n,) mm that the model leaves of a new subject
    keeps_size: bool

    @cached_property
    def _flexible(self) -> ShapeModel:
        mean = self.model.mean
        motions = rigid_modes(mean, mean.mean(axis=0)) * np.repeat([0.1, 0.1 * radius_of(mean)], 3)
        growth = (0.0 if self.keeps_size else 0.1) * (mean - mean.mean(axis=0))[..., None]
        return self.model.with_modes(smooth_modes_for(mean, self.unexplained), motions, growth)

    def __call__(self, vertices: Array, covered: Array, with_uncertainty: bool = True) -> Completion:
        missing, uncertainty = ~covered, np.zeros(len(covered))
        if not missing.any():
            return Completion(vertices, uncertainty)
        seen, mean = np.flatnonzero(covered), self.model.mean
        seen = seen[at_most(_MOST_MATCHES, len(seen))]
        to_model = onto(vertices[seen], mean[seen], self.keeps_size)
        points = to_model(vertices)
        noise = np.mean(self.unexplained**2) / 6 * max(1, len(seen) / _INDEPENDENT_POINTS) + 1e-8 * mean.var()
        coefficients, precision = self._flexible.infer(Matches.of_points(seen, points[seen], noise))
        likeliest = self._flexible.instance(coefficients)
        carried = self._carried_in(np.column_stack([points - likeliest, np.ones(len(points))]), covered)
        completed = vertices.copy()
        completed[missing] = to_model.inverse()(likeliest[missing] + carried[:, :3])
        if with_uncertainty:
            spread = self._flexible.basis[missing] @ np.linalg.inv(np.linalg.cholesky(precision)).T.astype(
                np.float32
            )
            variances = np.square(spread).sum(axis=(1, 2)) + self.unexplained[missing] ** 2 / 2
            variances *= self._strangeness(points[seen], seen) ** 2
            uncertainty[missing] = np.sqrt(variances * (1 - carried[:, 3] ** 2).clip(0)) / to_model.scale
        return Completion(completed, uncertainty)

    def _strangeness(self, points: Array, seen: Array) -> float:
        """How much worse than usual the model explains what was seen, and so presumably the rest."""
        part = self.model.marginal(seen)
        left = length(part.instance(part.coefficients(points, 1.0)) - points)
        return max(1.0, float(np.sqrt(np.mean(left**2) / max(np.mean(self.unexplained[seen] ** 2), 1e-30))))

    def _carried_in(self, values: Array, covered: Array) -> Array:
        """Values of the covered vertices, spread smoothly over the others and fading with distance."""
        mean, missing = Surface(self.model.mean, self.triangles), ~covered
        if not len(self.triangles):
            return np.zeros((missing.sum(), values.shape[1]))
        averaging = self._averaging[missing]
        edge = np.median(length(np.subtract(*mean.vertices[mean.edges[::10].T])))
        fading = 1 + (edge / (_FADE * radius_of(mean.vertices))) ** 2 / 4
        system = fading * sparse.eye_array(int(missing.sum())) - averaging[:, missing]
        return splu(sparse.csc_matrix(system)).solve(averaging[:, covered] @ values[covered])

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        return Surface(self.model.mean, self.triangles).neighbour_mean


def onto(points: Array, target: Array, keeps_size: bool) -> Similarity:
    return Similarity(1.0, procrustes(points, target)) if keeps_size else similarity(points, target)
