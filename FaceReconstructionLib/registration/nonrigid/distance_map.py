"""Registration of signed distance maps, for thin closed shapes (Dedner, Lüthi, Albrecht and Vetter 2007).

Each vertex carries probes above and below it, and each probe seeks the level of the scan's map that it has
in the template's own. The maps are read by search, since a grid fine enough for thin bone would be huge.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.cloud import Cloud, search_tree
from ...geometry.surface import Surface
from ...geometry.vectors import Array, dot, length
from ...models.shape_model import Matches

_OFFSETS_MM = (0.0, 4.0)
_SAMPLES = 80_000
_CLOSE_MM = 2.5  # a little over the samples' spacing
_FACING = 0.4  # the cosine between a gradient and the normal of its own wall


class DistanceMap:
    def __init__(self, surface: Surface) -> None:
        self._surface = surface.sample(_SAMPLES)
        self._tree = search_tree(self._surface.points)

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The distance, positive outside, and its gradient."""
        nearest = self._surface[self._tree.query(points, eps=0.1)[1]]
        steps = points - nearest.points
        heights, distances = dot(steps, nearest.normals), length(steps)
        # Within the samples' spacing, the tangent plane knows better than the nearest sample does.
        close, signed = distances < _CLOSE_MM, np.copysign(distances, heights)
        gradients = np.where(close[:, None], nearest.normals, steps / np.where(close, 1, signed)[:, None])
        return np.where(close, heights, signed), gradients


@dataclass(frozen=True, eq=False)
class DistanceSource:
    vertices: Array
    own: DistanceMap
    rest: Cloud  # those vertices, where `own` has them
    target: DistanceMap
    variance: float

    def __call__(self, probes: Cloud, reach: float) -> Matches:
        found = []
        for offset in _OFFSETS_MM:
            wanted, own_gradients = self.own(self.rest.points + offset * self.rest.normals)
            levels, gradients = self.target(probes.points + offset * probes.normals)
            gaps = wanted - levels
            # Past the middle of a bone or a gap, the gradient points to the wrong wall.
            alike = (dot(gradients, probes.normals) > _FACING) & (
                dot(own_gradients, self.rest.normals) > _FACING
            )
            kept = np.flatnonzero(alike & (np.abs(gaps) < reach))
            targets = probes.points[kept] + gaps[kept, None] * gradients[kept]
            found.append(Matches(kept, targets, gradients[kept], np.full(len(kept), self.variance)))
        return Matches.joined(found)
