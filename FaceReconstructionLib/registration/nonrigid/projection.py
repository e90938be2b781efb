"""The last step of every registration: vertices onto the scan, where it has surface for them."""

from dataclasses import dataclass

import numpy as np

from ...geometry.closest import ClosestPoints, closest_points, facing_points
from ...geometry.cloud import Cloud, search_tree
from ...geometry.procrustes import similarity
from ...geometry.surface import Surface
from ...geometry.vectors import Array, dot, length, one_per_cell, radius_of

_REACH_MM, _SLACK_MM = 4.0, 0.7
_FEWEST_SPREAD = 8  # points; fewer have too few chords to measure
FORCED = 0.28
"""A template forced onto other anatomy is distorted by more than this; on its own, by about 0.15."""


@dataclass(frozen=True, eq=False)
class Registration:
    """A template on one scan, in the scan's frame."""

    vertices: Array  # (n, 3): on the scan where covered, and elsewhere where the warp left them
    covered: Array  # (n,) bool
    distances: Array  # (n,) mm from the warped template to the scan

    @classmethod
    def exact(cls, vertices: Array) -> "Registration":
        return cls(
            vertices.astype(np.float32), np.ones(len(vertices), bool), np.zeros(len(vertices), np.float32)
        )

    @property
    def residual(self) -> float:
        """The mean distance, where there is surface."""
        return float(self.distances[self.covered].mean()) if self.covered.any() else float("nan")

    def distortion(self, template: Array) -> float:
        """How far the covered part was stretched and bent: the relative change of short chords."""
        own, moved = template[self.covered], self.vertices[self.covered]
        spread = one_per_cell(own, radius_of(template) / 12) if len(own) else np.zeros(0, int)
        if len(spread) < _FEWEST_SPREAD:
            return float("inf")
        own, moved = own[spread], similarity(moved[spread], own[spread])(moved[spread])
        near = search_tree(own).query(own, [2, 3, 4, 5])[1]
        before, after = own[near] - own[:, None], moved[near] - moved[:, None]
        return float(length(after - before).sum() / length(before).sum())


def project_to_surface(probes: Cloud, scan: Surface) -> Registration:
    """For a scan of the size of a head."""
    nearest = facing_points(scan, probes, 1.0)
    covered = lies_over(probes, nearest, _REACH_MM, _SLACK_MM)
    points = nearest.points
    distances = nearest.distances
    # The quick search can miss a long, thin triangle, which would pass for a hole.
    doubtful = np.flatnonzero(~covered & (distances < 2 * _REACH_MM))
    exact = closest_points(scan, probes.points[doubtful])
    found = lies_over(probes[doubtful], exact, _REACH_MM, _SLACK_MM)
    mended = doubtful[found]
    covered[mended], points[mended], distances[mended] = True, exact.points[found], exact.distances[found]
    return Registration(np.where(covered[:, None], points, probes.points), covered, distances)


def lies_over(probes: Cloud, nearest: ClosestPoints, reach: float, slack: float) -> Array:
    """Which probes have their nearest point straight above or below.

    Over a hole it lies aside, on the rim.
    """
    steps, normals = nearest.points - probes.points, nearest.normals
    heights = dot(steps, normals)
    aside = length(steps - heights[:, None] * normals)
    return (
        (nearest.distances < reach)
        & (aside < slack + 0.5 * np.abs(heights))
        & (dot(normals, probes.normals) > 0)
    )
