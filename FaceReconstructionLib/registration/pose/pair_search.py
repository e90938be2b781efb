"""Finding any shape, or part of it, in any pose among clutter (Drost, Ulrich, Navab and Ilic 2010).

Pairs of oriented points vote for poses. The best few then run some steps of ICP side by side. Lengths are
set for a reference the size of a head.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ...geometry.cloud import Cloud, search_tree
from ...geometry.procrustes import Pose, Similarity
from ...geometry.surface import Surface
from ...geometry.vectors import Array, at_most, dot, length, tangents, unit
from .icp import BatchedICP, Placements, Round

_POINTS, _VOTERS, _MOST_TARGET_POINTS = 450, 70, 5000
_ANGLE_BINS, _TURN_BINS, _DISTANCE_BINS = 10, 24, 12
_COMMON = 12  # pairs kept of one kind; a kind that occurs everywhere says little
_MOST_VOTERS_BY_RELIEF = 500
_RELIEF_NEIGHBOURS = 12
_ROUNDS = (Round(30, 200, (12, 9, 7)), Round(8, 900, (7, 5, 4, 3)))
# A large whole has more places that rival the true one.
_ROUNDS_BY_RELIEF = (Round(80, 100, (12, 9)), Round(30, 200, (9, 7)), _ROUNDS[1])
_DAMPING = (200, 200, 200, 0.05, 0.05, 0.05, 4000)
_ALIKE_MM = 12  # placements that lie nearer on average are the same one


class PairSearch:
    def __init__(self, reference: Surface, by_relief: bool = False) -> None:
        """`by_relief` lets only bumps and hollows vote, to find a rugged part of a large whole."""
        self._by_relief, self._rounds = by_relief, _ROUNDS_BY_RELIEF if by_relief else _ROUNDS
        dense = reference.sample(15_000)
        area = length(reference.area_vectors).sum()
        self._spacing = float(np.sqrt(2 * area / _POINTS))
        self._cloud = _smoothed(dense, self._spacing)
        self._probes = dense[at_most(self._rounds[-1].probes, len(dense))]
        self._frames, self._step = _frames(self._cloud), 1.8 * reference.radius / _DISTANCE_BINS
        first, kinds, turns = self._pairs(self._cloud, np.arange(len(self._cloud)))
        order = np.lexsort((np.random.default_rng(0).random(len(kinds)), kinds))
        self._firsts, self._turns = first[order], turns[order]
        self._starts = np.searchsorted(kinds[order], np.arange(_DISTANCE_BINS * _ANGLE_BINS**3 + 1))

    def __call__(self, target: Cloud, scales: Sequence[float] = (1.0,)) -> list[tuple[Similarity, float]]:
        """Clearly different placements of the reference, the best first, each with the share that it matches.

        `target` must be evenly spread. It is sought at each of `scales` times the reference's size.
        """
        found: list[tuple[Similarity, float]] = []
        for scale in scales:
            shrunk = Cloud(target.points / scale, target.normals)
            icp = BatchedICP(
                partial(_pair, shrunk.thinned(3.5)), _best_first, _DAMPING, probes_are_centred=True
            )
            placements, scores = icp(self._probes, self._votes(shrunk), self._rounds)
            enlarged = map(Similarity(scale, Pose.identity()).after, placements.each())
            found += zip(enlarged, scores.tolist(), strict=True)
        found.sort(key=lambda placement: -placement[1])
        places = [placement(self._probes.points) for placement, _ in found]
        return [
            entry
            for index, entry in enumerate(found)
            if all(
                length(places[index] - other).mean() > _ALIKE_MM * entry[0].scale for other in places[:index]
            )
        ]

    def _pairs(self, cloud: Cloud, firsts: Array) -> tuple[Array, Array, Array]:
        """For each near pair: which of `firsts` it starts at, its kind, and its turn about that normal."""
        distances = cdist(cloud.points[firsts], cloud.points) / self._step
        near = (distances > 1) & (distances < _DISTANCE_BINS)
        first, second = np.nonzero(near)
        frames = _frames(cloud[firsts]).take(first, axis=0)
        steps = cloud.points.take(second, axis=0) - cloud.points[firsts].take(first, axis=0)
        steps, normals = (dot(frames, v[:, None]) for v in (unit(steps), cloud.normals.take(second, axis=0)))
        kinds = distances[near].astype(int)
        for cosine in (steps[:, 2], dot(steps, normals), normals[:, 2]):
            kinds = kinds * _ANGLE_BINS + (np.arccos(0.9999 * cosine) * _ANGLE_BINS / np.pi).astype(int)
        return first, kinds, np.arctan2(steps[:, 1], steps[:, 0]) * _TURN_BINS / (2 * np.pi)

    def _voters(self, target: Cloud) -> tuple[Cloud, Array]:
        """The target at the reference's spacing, and which of those points vote."""
        cloud = _smoothed(target, self._spacing)
        if not self._by_relief:
            cloud = cloud[at_most(_MOST_TARGET_POINTS, len(cloud))]
        count = int(_VOTERS * max(1, len(cloud) / len(self._cloud)))
        if self._by_relief and len(cloud) > count:
            near = search_tree(cloud.features).query(cloud.features, _RELIEF_NEIGHBOURS)[1]
            heights = relief(cloud, lambda values: values[near].mean(axis=1))
            return cloud, np.argsort(-np.abs(heights))[: min(count, _MOST_VOTERS_BY_RELIEF)]
        return cloud, at_most(count, len(cloud))

    def _votes(self, target: Cloud) -> Placements:
        """Those with most votes, one from each voting point."""
        cloud, voters = self._voters(target)
        first, kinds, turns = self._pairs(cloud, voters)
        counts = np.diff(self._starts)[kinds]
        weights, counts = 1 / np.sqrt(1 + counts / _COMMON), np.minimum(counts, _COMMON)
        like = np.arange(counts.sum()) + (self._starts[kinds] - np.cumsum(counts) + counts).repeat(counts)
        turn = np.rint(turns.repeat(counts) - self._turns[like]).astype(int) % _TURN_BINS
        shape = (len(voters), len(self._cloud), _TURN_BINS)
        cells = (first.repeat(counts) * shape[1] + self._firsts[like]) * _TURN_BINS + turn
        tally: Array = np.bincount(cells, weights.repeat(counts), np.prod(shape)).reshape(shape)
        tally = (tally + 0.5 * (np.roll(tally, 1, axis=2) + np.roll(tally, -1, axis=2))).reshape(
            len(voters), -1
        )
        best = np.argsort(-tally.max(axis=1))[: self._rounds[0].starts]
        own, turn = np.divmod(tally[best].argmax(axis=1), _TURN_BINS)
        about_normal = Rotation.from_rotvec(turn[:, None] * [0, 0, 2 * np.pi / _TURN_BINS]).as_matrix()
        rotations = _frames(cloud[voters[best]]).swapaxes(1, 2) @ about_normal @ self._frames[own]
        shifts = cloud.points[voters[best]] - (rotations @ self._cloud.points[own, :, None])[..., 0]
        return Placements.rigid(rotations, shifts)


def relief(surface: Cloud, blur: Callable[[Array], Array]) -> Array:
    """Each point's height above the blurred surface."""
    heights = dot(surface.points - blur(surface.points), unit(blur(surface.normals)))
    return heights - blur(heights)  # once more, since even a ball stands above its own blur


def _best_first(_: Placements, scores: Array) -> Array:
    return np.argsort(-scores)


def _pair(target: Cloud, points: Array, own_normals: Array, tolerance: float) -> tuple[Array, Array, Array]:
    asked = Cloud(points.reshape(-1, 3), own_normals.reshape(-1, 3)).features
    nearest = target.tree.query(asked, eps=0.5, distance_upper_bound=2 * tolerance + 2)[1].reshape(
        len(points), -1
    )
    steps = target.points.take(nearest, 0, mode="clip") - points
    normals = target.normals.take(nearest, 0, mode="clip")
    gaps = dot(steps, normals)
    weights = (nearest < len(target)) * np.maximum(dot(normals, own_normals), 0) ** 2
    weights /= np.square(1 + (gaps**2 + 0.2 * dot(steps, steps)) / (2 * tolerance**2))
    return normals, gaps, weights


def _smoothed(cloud: Cloud, spacing: float) -> Cloud:
    """Points `spacing` apart, each with the mean normal of its patch."""
    cloud = cloud.thinned(spacing / 5)
    few = cloud.thinned(spacing)
    owners = few.tree.query(cloud.features)[1]
    points, normals = (
        np.column_stack([np.bincount(owners, axis) for axis in v.T]) for v in (cloud.points, cloud.normals)
    )
    counts = np.bincount(owners)
    kept = counts >= 0.3 * np.median(counts)
    return Cloud(points / counts[:, None], unit(normals))[kept]


def _frames(cloud: Cloud) -> Array:
    """Rotations (n, 3, 3) that take each normal to z."""
    return np.stack([*tangents(cloud.normals), cloud.normals], axis=1)
