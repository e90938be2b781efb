"""Scans that end at a slant and are padded beyond, as they are after being turned onto another grid.

The face of such a cut looks like skin, and a fit would cram the skull under it. It is told from a flat
cheek or temple by its rim: a round head falls away slowly from its flattest part, and at once from a cut.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.cloud import Cloud
from ...geometry.vectors import Array, at_most, dot, unit
from ...geometry.volume import Volume
from ...imaging.bone_points import BONE_HU
from ...imaging.scan import CTScan, Scan

_POINTS, _SEEDS = 4000, 200  # so that a few seeds fall on the smallest cut
_LEAST_POINTS = 120  # about 35 cm² of a head; a flat cheek has up to 105
_MOST_CUTS = 6  # the faces of a turned box
_PATCH_MM = 14.0  # over which normals are averaged, as voxels leave steps in a slanted face
_FLAT_MM, _PARALLEL = 1.0, np.cos(np.radians(20))
# The flattest part of a whole head has 1.5 or more times its own area at these depths, and a cut less than 1.
_RIM_MM = 2.0, 8.0
_BEYOND_MM, _STRAYS = 3.0, 0.01  # noise may lie beyond a cut, but no part of the head
_BLURRED_MM = 1.5  # the last voxels are part padding
_UNDER_MM, _LEAST_BONE = 3.0, 0.01  # any cut through a head or neck crosses bone
_DARK = 0.4  # of the tissue nearby, in MR


@dataclass(frozen=True, eq=False)
class _Planes:
    normals: Array  # (k, 3), outward
    heights: Array  # (k,)

    def over(self, points: Array) -> Array:
        """(n, k): how far each point lies beyond each plane."""
        return points @ self.normals.T - self.heights

    def holding(self, skin: Cloud) -> Array:
        return (np.abs(self.over(skin.points)) < _FLAT_MM) & (skin.normals @ self.normals.T > _PARALLEL)

    def sharpness(self, skin: Cloud) -> Array:
        """(k,): how many more points lie on each plane than just under it. Negative for all but a cut."""
        over = self.over(skin.points)
        rim = ((over < -_RIM_MM[0]) & (over > -_RIM_MM[1])).sum(axis=0)
        return self.holding(skin).sum(axis=0) - rim


def without_padding(scan: Scan) -> Scan:
    """The scan with what lies past each slanted cut ignored. `Scan.of` has seen to the straight ones."""
    skin = scan.skin[at_most(_POINTS, len(scan.skin))]
    for _ in range(_MOST_CUTS):
        plane = _sharpest_flat(skin) if len(skin) >= _SEEDS else None
        if plane is None:
            break
        face = skin[plane.holding(skin)[:, 0]]
        over = plane.over(skin.points)[:, 0]
        skin = skin[np.abs(over) > _RIM_MM[0]]
        if np.mean(over > _BEYOND_MM) < _STRAYS and _crosses_bone(scan, plane, face):
            scan = scan.without(_past(plane, scan.image))
    return scan


def _sharpest_flat(skin: Cloud) -> _Planes | None:
    seeds = skin[at_most(_SEEDS, len(skin))]
    squares = dot(seeds.points, seeds.points)[:, None] + dot(skin.points, skin.points)
    near = squares - 2 * seeds.points @ skin.points.T < _PATCH_MM**2
    normals = unit(near @ skin.normals)
    planes = _Planes(normals, dot(normals, seeds.points))
    flats = planes.holding(skin)
    scores = np.where(flats.sum(axis=0) >= _LEAST_POINTS / 2, planes.sharpness(skin), -len(skin))
    flat = flats[:, scores.argmax()]
    for _ in range(4):
        if flat.sum() < _LEAST_POINTS / 2:
            return None
        face = skin[flat]
        normal = np.linalg.eigh(np.cov(face.points.T))[1][:, 0]
        normal *= np.sign(face.normals.sum(axis=0) @ normal)
        plane = _Planes(normal[None], np.array([face.points.mean(axis=0) @ normal]))
        flat = plane.holding(skin)[:, 0]
    return plane if flat.sum() >= _LEAST_POINTS and plane.sharpness(skin)[0] > 0 else None


def _past(plane: _Planes, grid: Volume) -> Volume:
    steps, indices = plane.normals[0] @ grid.affine[:3, :3], np.ogrid[tuple(map(slice, grid.voxels.shape))]
    over = sum((step * index).astype(np.float32) for step, index in zip(steps, indices, strict=True))
    return grid.holding(over + plane.over(grid.affine[:3, 3]) > -_BLURRED_MM)


def _crosses_bone(scan: Scan, plane: _Planes, face: Cloud) -> bool:
    """A cheek, a couch or the back that lies on it can be as flat, but has no bone just under it."""
    # Between the points, since dark bone gives none of its own.
    random = np.random.default_rng(0)
    starts, ends = random.choice(face.points, (2, _POINTS))
    places = starts + random.random((_POINTS, 1)) * (ends - starts)
    values = scan.image.sample(places - _UNDER_MM * plane.normals)
    is_bone = values > BONE_HU if isinstance(scan, CTScan) else values < _DARK
    return bool(is_bone.mean() > _LEAST_BONE)
