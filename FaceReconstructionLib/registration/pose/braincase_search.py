"""Finding a head, or part of one, in any pose among clutter.

Normals vote for the centre of the braincase. From there many rotations run a few steps of
point-to-plane ICP side by side, and the worse ones are dropped after each round.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ...geometry.cloud import Cloud
from ...geometry.procrustes import Pose
from ...geometry.vectors import Array, dot, length
from ...geometry.volume import Volume
from .icp import BatchedICP, Placements, Round

_CELL_MM = 3.0
_VOTE_CELL_MM = 8.0
_BRAINCASE_RADII = np.arange(52.0, 100.0, 6.0)
_HEAD_REACH_MM = 150.0
_ROUNDS = (
    Round(10_000, 120, (16, 12, 9, 7)),
    Round(120, 300, (8, 6, 5, 4)),
    Round(24, 1000, (5, 4, 4, 3, 3)),
)
_DAMPING = (400, 400, 400, 0.1, 0.1, 0.1)
_ALIKE_DEGREES, _ALIKE_MM = 12, 12  # poses nearer than both are the same one


def any_rotation(count: int = 360) -> Array:
    """Rotations that cover every orientation evenly (Alexa 2022, super-Fibonacci spirals)."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    a, b = 2 * np.pi * steps / np.sqrt(2), 2 * np.pi * steps / 1.533751168755204
    quaternions = np.column_stack(
        [inner * np.sin(a), inner * np.cos(a), outer * np.sin(b), outer * np.cos(b)]
    )
    return Rotation.from_quat(quaternions).as_matrix()


def near_upright(nods: Sequence[float] = (-25, 0, 20, 45), turns: Sequence[float] = (-25, 0, 25)) -> Array:
    """The nods and turns, in degrees, of someone who lies in a scanner."""
    angles = [(nod, 0, turn) for nod in nods for turn in turns]
    return Rotation.from_euler("xyz", angles, degrees=True).as_matrix()


class PoseSearch:
    def __init__(self, reference: Cloud, centres: Callable[[Cloud, int], Array] | None = None) -> None:
        """`centres` proposes where in a cloud the middle lies; by default that of a braincase."""
        self._centres = centres or braincase_centres
        self._centre = self._centres(reference.thinned(5.0), 1)[0]
        self._points = (reference.points - self._centre).astype(np.float32)
        self._normals = reference.normals.astype(np.float32)
        grid = Volume.around(self._points, _CELL_MM, 15)
        owner = np.full(grid.voxels.shape, -1)
        owner[tuple(np.rint(grid.to_index(self._points)).astype(int).T)] = np.arange(len(reference))
        nearest = ndimage.distance_transform_edt(owner < 0, return_distances=False, return_indices=True)
        self._nearest = owner[tuple(nearest)]
        self._origin = grid.affine[:3, 3].astype(np.float32)

    def __call__(self, target: Cloud, rotations: Array, count: int) -> list[Pose]:
        """Up to `count` clearly different poses of the reference on the target, the best first."""
        target = target.thinned(5.0)
        centres = self._centres(target, 3)
        target = target[(length(target.points[:, None] - centres) < _HEAD_REACH_MM).any(axis=1)]
        # The target is what moves, since the reference's nearest points can be looked up in a grid.
        backwards = np.tile(rotations.swapaxes(1, 2), (len(centres), 1, 1))
        shifts = -(backwards @ centres.repeat(len(rotations), axis=0)[..., None])[..., 0]
        icp = BatchedICP(self._pair, _best_distinct, _DAMPING, probes_are_centred=False)
        found = icp(target, Placements.rigid(backwards, shifts), _ROUNDS)[0][:count]
        return [one.pose.inverse().after(Pose(np.eye(3), -self._centre)) for one in found.each()]

    def centred(self, target: Cloud, rotations: Array) -> list[Pose]:
        """The rotations as they are, about the target's centre. On a bare vault, a search slides away."""
        centre = self._centres(target.thinned(5.0), 1)[0]
        return [Pose(rotation, centre - rotation @ self._centre) for rotation in rotations]

    def _pair(self, points: Array, own_normals: Array, tolerance: float) -> tuple[Array, Array, Array]:
        points = points.astype(np.float32)
        cells = np.rint((points - self._origin) / _CELL_MM).astype(int)
        nearest = self._nearest.take(np.ravel_multi_index(cells.T, self._nearest.shape, mode="clip").T)
        steps, normals = self._points.take(nearest, axis=0) - points, self._normals.take(nearest, axis=0)
        # The sign is ignored: the nearest point of a thin bone is as often on its other side.
        agreement = np.square(dot(normals, own_normals))
        weights = agreement / np.square(1 + dot(steps, steps) / (2 * tolerance**2))
        return normals, dot(steps, normals), weights


def _best_distinct(placements: Placements, scores: Array) -> Array:
    order = np.argsort(-scores)[:300]
    best = placements[order]
    flat, centres = best.rotations.reshape(-1, 9), -(best.shifts[:, None] @ best.rotations)[:, 0]
    alike = flat @ flat.T > 1 + 2 * np.cos(np.radians(_ALIKE_DEGREES))
    alike &= length(centres - centres[:, None]) < _ALIKE_MM
    return order[~np.tril(alike, -1).any(axis=1)]


def braincase_centres(cloud: Cloud, count: int) -> Array:
    """Where the most inward normals meet at a head's radius, from the most directions."""
    votes = cloud.points[:, None] - cloud.normals[:, None] * _BRAINCASE_RADII[:, None]
    grid = Volume.around(votes.reshape(-1, 3), _VOTE_CELL_MM, 0)
    shape = grid.voxels.shape
    cells = np.ravel_multi_index(np.rint(grid.to_index(votes)).astype(int).T, shape).T
    octants = (cloud.normals > 0) @ [1, 2, 4]
    support = np.zeros(shape)
    for octant in range(8):  # the root stops a flat couch or chest from outvoting a round head
        tally = np.bincount(cells[octants == octant].ravel(), minlength=support.size).reshape(shape)
        support += np.sqrt(ndimage.gaussian_filter(tally.astype(np.float32), 1.2))
    peaks = np.argwhere((support == ndimage.maximum_filter(support, 5)) & (support > 0.5 * support.max()))
    return grid.to_world(peaks[np.argsort(-support[tuple(peaks.T)])[:count]])
