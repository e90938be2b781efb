"""What a scan offers the fit of a head."""

from typing import Any

import numpy as np

from ...geometry.vectors import Array, dot, unit
from ...imaging.scan import Modality, Scan
from ...models.head.prior import HeadPrior
from ...registration.loop import Fit
from ...registration.matching import CloudSource, facing_pairs
from ..bite import BiteSource
from ..placement import cloud_source, near_head, placed_cloud
from .mr_bone import mr_bone_sources

_DETAIL = 4.0  # the weight of the edge over a vertex of the skin, against that of its neighbours


class ScanView:
    """The sources of matches that a scan offers around a head."""

    def __init__(self, prior: HeadPrior, scan: Scan, fit: Fit) -> None:
        self._prior, self._scan, self._skin = prior, scan, near_head(scan.skin, fit)
        self._bone = near_head(scan.bone, fit) if scan.modality is Modality.CT else None
        # Coarse voxels round off noses and ridges, so the prior's detail counts for more against them.
        self.variance = max(1.0, scan.blur / 2) ** 2

    def skin(self, spacing: float) -> CloudSource:
        return cloud_source(self._prior, self._prior.on_skin, self._skin, spacing, self.variance)

    def bone(self, fit: Fit, spacing: float, only: Array | None = None) -> list[Any]:
        prior = self._prior
        if self._bone is not None:
            return [cloud_source(prior, prior.on_skull, self._bone, spacing, self.variance)]
        return [
            *mr_bone_sources(prior, self._scan.image, placed_cloud(prior, fit), only),
            *([BiteSource(prior)] if only is None else []),
        ]

    def with_skin_detail(self, fit: Fit) -> Array:
        """The shape with each vertex of the skin moved along its normal towards the edge."""
        anatomy, shape = self._prior.anatomy, fit.shape.copy()
        skin, watched = anatomy.skin_surface(fit.vertices), np.flatnonzero(self._prior.on_skin)
        seekers, found = facing_pairs(skin.cloud[watched], self._skin, 3.0)
        own, edge = skin.cloud[watched[seekers]], self._skin[found]
        gaps = dot(edge.points - own.points, unit(edge.normals + own.normals))
        weights, heights = np.zeros((2, len(skin.vertices)))
        weights[watched[seekers]] = _DETAIL / self.variance**2 / (1 + np.square(gaps / 1.5))
        heights[watched[seekers]] = gaps
        pulls = weights * heights
        for _ in range(6):
            heights = (pulls + skin.neighbour_mean @ heights) / (weights + 1.1)
        shape[anatomy.skin] += heights[:, None] * (skin.normals @ fit.pose.rotation)
        return shape
