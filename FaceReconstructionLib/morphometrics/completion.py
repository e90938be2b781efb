"""What a scan in any pose lacks of a built model, and how surely it is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.procrustes import Similarity, procrustes, similarity
from ..geometry.surface import Surface
from ..geometry.vectors import Array, length, radius_of
from ..models.shape_model import ShapeModel, rigid_modes
from ..models.smooth_modes import gaussian_modes
from ..registration.completion import complete, matched_vertices

# Neighbours err together, so however many vertices were seen, they count as this many.
_INDEPENDENT_POINTS = 15
_SMOOTH_FIELDS = 20
_FADE = 0.25  # of the radius: how far from an edge its own detail still tells


def smooth_modes_for(mean: Array, unexplained: Array) -> Array:
    """Modes that move each vertex by about as much as a model leaves unexplained there."""
    spread = np.maximum(unexplained, 1e-6 * radius_of(mean)) / np.sqrt(3)
    return gaussian_modes(mean, spread, 0.45 * radius_of(mean), _SMOOTH_FIELDS)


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

    @cached_property
    def _mesh(self) -> Surface:
        return Surface(self.model.mean, self.triangles)

    def __call__(self, vertices: Array, covered: Array, with_uncertainty: bool = True) -> tuple[Array, Array]:
        """The vertices, as given where covered, and the root mean square error (n,) to expect, in mm."""
        missing, uncertainty = ~covered, np.zeros(len(covered))
        if not missing.any():
            return vertices, uncertainty
        seen, mean = matched_vertices(covered), self.model.mean
        to_model = onto(vertices[seen], mean[seen], self.keeps_size)
        points = to_model(vertices)
        noise = np.mean(self.unexplained**2) / 6 * max(1, len(seen) / _INDEPENDENT_POINTS) + 1e-8 * mean.var()
        completion = complete(self._flexible, self._mesh, points, covered, noise, _FADE * radius_of(mean))
        completed = vertices.copy()
        completed[missing] = to_model.inverse()(completion.points[missing])
        if with_uncertainty:
            root = np.linalg.inv(np.linalg.cholesky(completion.precision)).T.astype(np.float32)
            variances = np.square(self._flexible.basis[missing] @ root).sum(axis=(1, 2))
            variances = variances + self.unexplained[missing] ** 2 / 2
            variances *= self._strangeness(points[seen], seen) ** 2
            uncertainty[missing] = np.sqrt(variances * (1 - completion.nearness**2).clip(0)) / to_model.scale
        return completed, uncertainty

    def _strangeness(self, points: Array, seen: Array) -> float:
        """How much worse than usual the model explains what was seen, and so presumably the rest."""
        part = self.model.marginal(seen)
        left = length(part.instance(part.coefficients(points, 1.0)) - points)
        return max(1.0, float(np.sqrt(np.mean(left**2) / max(np.mean(self.unexplained[seen] ** 2), 1e-30))))


def onto(points: Array, target: Array, keeps_size: bool) -> Similarity:
    return Similarity(1.0, procrustes(points, target)) if keeps_size else similarity(points, target)
