"""Openings that template and scan share, such as eyes and mouth, as a source of matches.

A rim counts only if nearly all of it already lies beside one of the scan's. Otherwise one of the two was cut
off somewhere else, and matching them would stretch the template onto the cut.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.cloud import Cloud
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length, unit
from ...models.shape_model import Matches

_BESIDE_MM = 7.0
_SHARED = 0.75


def rim_points(surface: Surface, border: Array) -> Cloud:
    """The start of each border edge, with the direction in which the surface would go on."""
    start, end = surface.vertices[border.T]
    return Cloud(start, unit(np.cross(end - start, surface.normals[border[:, 0]])))


@dataclass(frozen=True, eq=False)
class RimSource:
    vertices: Array
    outward: Array
    target: Cloud
    variance: float

    @classmethod
    def between(cls, moved: Surface, border: Array, scan: Surface, variance: float) -> "RimSource":
        """`moved` is the template as it now lies on the scan, and `border` its border edges."""
        edges = scan.border_edges() if len(border) else border
        own, theirs = rim_points(moved, border), rim_points(scan, edges)
        middles = scan.vertices[edges].mean(axis=1)
        target = Cloud(np.vstack([theirs.points, middles]), np.tile(theirs.normals, (2, 1)))
        distances, nearest = target.tree.query(own.features)
        # Each votes for one of the scan's rims, or a noisy scan's many pinholes would add up to an eye.
        rims = moved.pieces(border)[border[:, 0]]
        votes = np.pad(np.tile(scan.pieces(edges)[edges[:, 0]], 2), (0, 1))[nearest]
        beside = distances < _BESIDE_MM
        pairs, counts = np.unique(np.column_stack([rims, votes])[beside], axis=0, return_counts=True)
        shared = np.isin(rims, pairs[counts >= _SHARED * np.bincount(rims)[pairs[:, 0]], 0])
        return cls(border[shared, 0], own.normals[shared], target, variance)

    def __call__(self, probes: Cloud, reach: float) -> Matches:
        distances, nearest = self.target.tree.query(Cloud(probes.points, self.outward).features)
        near = np.flatnonzero(distances < reach + 5)
        targets = self.target.points[nearest[near]]
        sd_scale = 1 + np.square(length(targets - probes.points[near]) / _BESIDE_MM)
        return Matches(near, targets, self.outward[near], self.variance * sd_scale)
