"""Sources of matches: where the data says that model vertices should be."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.vectors import Array, dot, length, unit
from ..models.shape_model import Matches
from ..threads import together

_FACING = 0.5  # the cosine between normals that face the same way
_LEAST_LOG = np.float32(np.log(1e-12))  # so that a window far from its line is flat, and not zero
_LEAST_GAIN = 0.3  # of the window's own precision; a likelihood that adds less is flat


class MatchSource(Protocol):
    @property
    def vertices(self) -> Array:
        """The model vertices that this source looks for."""

    def __call__(self, probes: Cloud, reach: float) -> Matches:
        """Matches within `reach` mm of those vertices as they now lie, numbered by place in `probes`."""


@dataclass(frozen=True, eq=False)
class CloudSource:
    """Closest points with like normals, sought from the model and from the data.

    A vertex with no data over or under it gets no match, so holes and cut edges count as missing.
    """

    vertices: Array
    target: Cloud
    pullers: Cloud  # the target points that look for a vertex, which draws the model into noses and chins
    variance: float = 1.0
    pull_sd_scale: float = 1.0  # multiplies the SD of the pullers' matches

    def __call__(self, probes: Cloud, reach: float) -> Matches:
        (seekers, found), (pullers, pulled) = together(
            lambda: facing_pairs(probes, self.target, reach),
            lambda: facing_pairs(self.pullers, probes, reach, sideways=5.0),
        )
        vertices = np.concatenate([seekers, pulled])
        met = self.target[found], self.pullers[pullers]
        targets, normals = np.vstack([one.points for one in met]), np.vstack([one.normals for one in met])
        # The mean of both normals cancels the error that curvature causes (Rusinkiewicz 2019).
        directions = unit(normals + probes.normals.take(vertices, axis=0))
        variances = self.variance * np.repeat([1, self.pull_sd_scale**2], [len(seekers), len(pulled)])
        return Matches(vertices, targets, directions, variances)

    def within(self, wanted: Array) -> "CloudSource":
        """For only those of the model's vertices that the mask has. Nothing pulls them from afar."""
        return replace(self, vertices=self.vertices[wanted[self.vertices]], pullers=self.pullers[:0])


@dataclass(frozen=True, eq=False)
class PointSource:
    """Landmarks. They are trusted at every stage and from any distance."""

    vertices: Array
    targets: Array
    variance: float

    def __call__(self, probes: Cloud, reach: float) -> Matches:
        return Matches.of_points(np.arange(len(self.vertices)), self.targets, self.variance)


def facing_pairs(seekers: Cloud, sought: Cloud, reach: float, sideways: float = 2.2) -> tuple[Array, Array]:
    """Indices into both clouds of nearest points that face the same way and lie over one another."""
    if not len(seekers) or not len(sought):
        return np.zeros(0, int), np.zeros(0, int)
    distances, nearest = sought.tree.query(
        seekers.features, eps=0.2, distance_upper_bound=float(np.hypot(reach, sideways + 2))
    )
    asked = np.flatnonzero(np.isfinite(distances))
    nearest = nearest[asked]
    own, theirs = seekers[asked], sought[nearest]
    step, normals = theirs.points - own.points, theirs.normals
    along = dot(step, normals)
    beside = length(step - along[:, None] * normals)
    kept = (dot(normals, own.normals) > _FACING) & (np.abs(along) < reach)
    kept &= beside < sideways + 0.4 * np.abs(along)
    return asked[kept], nearest[kept]


@dataclass(frozen=True, eq=False)
class RaySource:
    """For each vertex, a line and how likely the surface is to cross it at each offset."""

    vertices: Array
    rays: Cloud
    offsets: Array
    likelihoods: Array  # (v, offsets)
    variance: float = 1.0

    def __call__(self, probes: Cloud, reach: float) -> Matches:
        now = dot(probes.points - self.rays.points, self.rays.normals)
        spreads = ((self.offsets - now[:, None]) / (reach / 2)).astype(np.float32)
        window = np.exp(np.maximum(-0.5 * spreads * spreads, _LEAST_LOG))
        before_mean, before_variance = self._moments(window)
        after_mean, after_variance = self._moments(window * (self.likelihoods + 1e-12))
        # Only what the image adds to the window is evidence: a flat likelihood gives no match.
        gain = 1 / after_variance - 1 / before_variance
        kept = np.flatnonzero(gain * before_variance > _LEAST_GAIN)
        offsets = (after_mean / after_variance - before_mean / before_variance)[kept] / gain[kept]
        rays = self.rays[kept]
        targets = rays.points + offsets[:, None] * rays.normals
        return Matches(kept, targets, rays.normals, self.variance * (0.5 + 1 / gain[kept]))

    def within(self, wanted: Array) -> "RaySource":
        kept = wanted[self.vertices]
        return replace(
            self, vertices=self.vertices[kept], rays=self.rays[kept], likelihoods=self.likelihoods[kept]
        )

    def _moments(self, weights: Array) -> tuple[Array, Array]:
        total, first, second = (weights @ np.vander(self.offsets, 3, increasing=True)).T
        mean = first / total
        return mean, second / total - mean**2 + 0.05
