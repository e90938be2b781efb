"""Point-to-plane ICP from many starts side by side, the worse of which are dropped after each round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.cloud import Cloud
from ...geometry.procrustes import Pose, Similarity
from ...geometry.vectors import Array, at_most, dot

_SCALES = (0.75, 1.33)


@dataclass(frozen=True, eq=False)
class Placements:
    """Several similarities at once."""

    scales: Array  # (p,)
    rotations: Array  # (p, 3, 3)
    shifts: Array  # (p, 3)

    @classmethod
    def rigid(cls, rotations: Array, shifts: Array) -> "Placements":
        return cls(np.ones(len(shifts)), rotations, shifts)

    def __getitem__(self, chosen: Array | slice) -> "Placements":
        return Placements(self.scales[chosen], self.rotations[chosen], self.shifts[chosen])

    def each(self) -> list[Similarity]:
        parts = zip(self.scales.tolist(), self.rotations, self.shifts, strict=True)
        return [Similarity(scale, Pose(rotation, shift)) for scale, rotation, shift in parts]


class Round(NamedTuple):
    starts: int  # how many go on into it
    probes: int
    tolerances: tuple[float, ...]  # mm, one for each step


@dataclass(frozen=True, eq=False)
class BatchedICP:
    """Moves probes onto a fixed surface, which only `pair` knows."""

    pair: Callable[[Array, Array, float], tuple[Array, Array, Array]]
    """From placed points and normals (p, n, 3) and a tolerance: the normals there, the gaps and weights."""
    rank: Callable[[Placements, Array], Array]
    """From placements and their scores: those worth keeping, the best first."""
    damping: Sequence[float]  # per 100 probes: of three turns, three shifts and, if it may change, the scale
    probes_are_centred: bool  # turns are about the probes' origin if so, and else about the surface's

    def __call__(
        self, probes: Cloud, starts: Placements, rounds: Sequence[Round]
    ) -> tuple[Placements, Array]:
        """Also their scores: the mean weight before the last step."""
        placements, scores = starts, np.zeros(0)
        for one in rounds:
            placements, some = placements[: one.starts], probes[at_most(one.probes, len(probes))]
            for tolerance in one.tolerances:
                placements, scores = self._step(some, placements, tolerance)
            order = self.rank(placements, scores)
            placements, scores = placements[order], scores[order]
        return placements, scores

    def _step(self, probes: Cloud, now: Placements, tolerance: float) -> tuple[Placements, Array]:
        turned = now.rotations.swapaxes(1, 2)
        arms = probes.points @ (now.scales[:, None, None] * turned)
        points = arms + now.shifts[:, None]
        normals, gaps, weights = self.pair(points, probes.normals @ turned, tolerance)
        arms = (arms if self.probes_are_centred else points).astype(normals.dtype, copy=False)
        columns, scaling = [np.cross(arms, normals), normals], len(self.damping) > 6
        if scaling:
            columns.append(dot(arms, normals)[..., None])
        rows = np.concatenate(columns, axis=2)
        weighted = (rows * weights[..., None]).swapaxes(1, 2)
        damping = np.diag(self.damping) * len(probes) / 100
        motion = np.linalg.solve(weighted @ rows + damping, weighted @ gaps[..., None])[..., 0]
        turns = Rotation.from_rotvec(motion[:, :3]).as_matrix()
        shifts = now.shifts if self.probes_are_centred else (turns @ now.shifts[..., None])[..., 0]
        scales = np.clip(now.scales * (1 + motion[:, 6]), *_SCALES) if scaling else now.scales
        # Shrinking brings any shape nearer to any other, so it earns nothing.
        scores = weights.mean(axis=1) * np.minimum(now.scales, 1)
        return Placements(scales, turns @ now.rotations, shifts + motion[:, 3:6]), scores
