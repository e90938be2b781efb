"""Finding any shape, or part of it, in any pose among clutter (Drost, Ulrich, Navab and Ilic 2010).

Pairs of oriented points vote for poses. The best few then run some steps of ICP side by side. Lengths are
set for a reference the size of a head.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.cloud import Cloud
from ...geometry.procrustes import Pose, Similarity
from ...geometry.surface import Surface
from ...geometry.vectors import Array, at_most, dot, length, unit

_POINTS, _VOTERS, _MOST_TARGET_POINTS = 450, 70, 5000
_ANGLE_BINS, _TURN_BINS, _DISTANCE_BINS = 10, 24, 12
_COMMON = 12  # pairs kept of one kind; a kind that occurs everywhere says little
# Each round: how many starts go on, with how many points, and the tolerance (mm) of each step.
_ROUNDS = ((30, 200, (12, 9, 7)), (8, 900, (7, 5, 4, 3)))


class PairSearch:
    def __init__(self, reference: Surface) -> None:
        dense = reference.sample(15_000)
        area = length(reference.area_vectors).sum()
        self._spacing = float(np.sqrt(2 * area / _POINTS))
        self._cloud = _smoothed(dense, self._spacing)
        self._probes = dense[at_most(_ROUNDS[-1][1], len(dense))]
        self._frames, self._step = _frames(self._cloud), 1.8 * reference.radius / _DISTANCE_BINS
        first, kinds, turns = self._pairs(self._cloud, np.arange(len(self._cloud)))
        order = np.lexsort((np.random.default_rng(0).random(len(kinds)), kinds))
        self._firsts, self._turns = first[order], turns[order]
        self._starts = np.searchsorted(kinds[order], np.arange(_DISTANCE_BINS * _ANGLE_BINS**3 + 1))

    def __call__(self, target: Cloud, scales: Sequence[float] = (1.0,)) -> list[tuple[Similarity, float]]:
        """Clearly different placements of the reference, the best first, each with the share that it matches.

        `target` must be evenly spread. It is sought at each of `scales` times the reference's size.
        """
        found = []
        for scale in scales:
            shrunk = Cloud(target.points / scale, target.normals)
            found += [
                (Similarity(scale * s, Pose(rotation, scale * shift)), score)
                for s, rotation, shift, score in zip(
                    *self._refined(shrunk, *self._votes(shrunk)), strict=True
                )
            ]
        found.sort(key=lambda placement: -placement[1])
        places = [placement(self._probes.points) for placement, _ in found]
        return [
            entry
            for index, entry in enumerate(found)
            if all(length(places[index] - other).mean() > 12 * entry[0].scale for other in places[:index])
        ]

    def _pairs(self, cloud: Cloud, firsts: Array) -> tuple[Array, Array, Array]:
        """For each near pair: which of `firsts` it starts at, its kind, and its turn about that normal."""
        frames = _frames(cloud[firsts]).swapaxes(1, 2)
        steps, normals = (cloud.points - cloud.points[firsts, None]) @ frames, cloud.normals @ frames
        distances = length(steps) / self._step
        near = (distances > 1) & (distances < _DISTANCE_BINS)
        steps, normals, kinds = unit(steps[near]), normals[near], distances[near].astype(int)
        for cosine in (steps[:, 2], dot(steps, normals), normals[:, 2]):
            kinds = kinds * _ANGLE_BINS + (np.arccos(0.9999 * cosine) * _ANGLE_BINS / np.pi).astype(int)
        return np.nonzero(near)[0], kinds, np.arctan2(steps[:, 1], steps[:, 0]) * _TURN_BINS / (2 * np.pi)

    def _votes(self, target: Cloud) -> tuple[Array, Array]:
        """The rotations and translations with most votes, one from each voting point."""
        cloud = _smoothed(target, self._spacing)
        cloud = cloud[at_most(_MOST_TARGET_POINTS, len(cloud))]
        voters = at_most(int(_VOTERS * max(1, len(cloud) / len(self._cloud))), len(cloud))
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
        best = np.argsort(-tally.max(axis=1))[: _ROUNDS[0][0]]
        own, turn = np.divmod(tally[best].argmax(axis=1), _TURN_BINS)
        about_normal = Rotation.from_rotvec(turn[:, None] * [0, 0, 2 * np.pi / _TURN_BINS]).as_matrix()
        rotations = _frames(cloud[voters[best]]).swapaxes(1, 2) @ about_normal @ self._frames[own]
        return rotations, cloud.points[voters[best]] - (rotations @ self._cloud.points[own, :, None])[..., 0]

    def _refined(self, target: Cloud, rotations: Array, shifts: Array) -> tuple[Array, ...]:
        target = target.thinned(3.5)
        state: tuple[Array, ...] = (np.ones(len(shifts)), rotations, shifts, np.zeros(len(shifts)))
        for survivors, count, tolerances in _ROUNDS:
            state = tuple(values[:survivors] for values in state)
            for tolerance in tolerances:
                state = _icp_step(
                    self._probes[at_most(count, len(self._probes))], target, tolerance, *state[:3]
                )
            state = tuple(values[np.argsort(-state[3])] for values in state)
        return state


def _icp_step(
    probes: Cloud, target: Cloud, tolerance: float, scales: Array, rotations: Array, shifts: Array
) -> tuple[Array, ...]:
    """Point-to-plane, for many placements at once. The scores are those before the step."""
    arms = scales[:, None, None] * probes.points @ rotations.swapaxes(1, 2)
    points, own_normals = arms + shifts[:, None], probes.normals @ rotations.swapaxes(1, 2)
    asked = Cloud(points.reshape(-1, 3), own_normals.reshape(-1, 3)).features
    nearest = target.tree.query(asked, eps=0.5, distance_upper_bound=2 * tolerance + 2)[1].reshape(
        len(scales), -1
    )
    steps = target.points.take(nearest, 0, mode="clip") - points
    normals = target.normals.take(nearest, 0, mode="clip")
    gaps = dot(steps, normals)
    weights = (nearest < len(target)) * np.maximum(dot(normals, own_normals), 0) ** 2
    weights /= np.square(1 + (gaps**2 + 0.2 * dot(steps, steps)) / (2 * tolerance**2))
    rows = np.concatenate([np.cross(arms, normals), normals, dot(arms, normals)[..., None]], axis=2)
    weighted = (rows * weights[..., None]).swapaxes(1, 2)
    damping = np.diag([200.0] * 3 + [0.05] * 3 + [4000.0]) * len(probes) / 100
    motion = np.linalg.solve(weighted @ rows + damping, weighted @ gaps[..., None])[..., 0]
    rotations = Rotation.from_rotvec(motion[:, :3]).as_matrix() @ rotations
    # Shrinking brings any shape nearer to any other, so it earns nothing.
    scores = weights.mean(axis=1) * np.minimum(scales, 1)
    return np.clip(scales * (1 + motion[:, 6]), 0.75, 1.33), rotations, shifts + motion[:, 3:6], scores


def _smoothed(cloud: Cloud, spacing: float) -> Cloud:
    """Points `spacing` apart, each with the mean normal of its patch."""
    cloud = cloud.thinned(spacing / 5)
    few = cloud.thinned(spacing)
    owners = few.tree.query(cloud.features)[1]
    sums = (
        np.column_stack([np.bincount(owners, axis) for axis in v.T]) for v in (cloud.points, cloud.normals)
    )
    counts = np.bincount(owners)
    kept = counts >= 0.3 * np.median(counts)
    return Cloud(next(sums) / counts[:, None], unit(next(sums)))[kept]


def _frames(cloud: Cloud) -> Array:
    """Rotations (n, 3, 3) that take each normal to z."""
    across = unit(np.cross(cloud.normals, np.eye(3)[np.abs(cloud.normals).argmin(axis=1)]))
    return np.stack([across, np.cross(cloud.normals, across), cloud.normals], axis=1)
