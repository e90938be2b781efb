"""The measures of accuracy. Truth comes from the scans themselves; a fit only says where the face is."""

import numpy as np

from ..geometry.closest import closest_points
from ..geometry.cloud import search_tree
from ..geometry.meshing.polydata import isosurface
from ..geometry.meshing.raster import visible_from
from ..geometry.surface import Surface
from ..geometry.vectors import Array, at_most, dot, length, unit
from ..geometry.volume import Volume
from ..imaging.modality import Levels, Modality
from ..imaging.morphology import closed
from ..models.head.anatomy import Anatomy
from ..registration.loop import Fit

_VIEWS = unit(np.array([[0.0, 1, 0], [1, 1, 0], [-1, 1, 0], [0, 1, -0.6]]))
_MAX_OFFSET_MM = 1.5
_FACE_POINTS = 5000
_AIR_HU = -500.0


def true_face_points(volume: Volume, anatomy: Anatomy, fit: Fit) -> Array:
    """Even points on the scan's air-skin isosurface that lie in the face and are seen from outside."""
    surface = _skin(volume)
    points = surface.sample(int(length(surface.area_vectors).sum() / 2)).points
    points = points[_in_face(points, surface, anatomy, fit)]
    return points[at_most(_FACE_POINTS, len(points))]


def true_face(volume: Volume, anatomy: Anatomy, fit: Fit) -> Surface:
    """That part of the isosurface, as a surface scanner would give it."""
    surface = _skin(volume)
    seen = np.isin(surface.triangles, _in_face(surface.vertices, surface, anatomy, fit))
    return Surface(surface.vertices, surface.triangles[seen.any(axis=1)]).compacted()


def _skin(volume: Volume) -> Surface:
    levels = Levels.of(volume)
    if levels.modality is Modality.CT:
        volume, level = levels.in_hounsfield(volume), -500.0
    else:
        level = 0.3 * float(np.median(volume.voxels[volume.voxels > volume.voxels.mean()]))
    return isosurface(volume, level).large_pieces(0.1)


def _in_face(points: Array, skin: Surface, anatomy: Anatomy, fit: Fit) -> Array:
    gaps, nearest = search_tree(fit.vertices[anatomy.skin]).query(points, distance_upper_bound=10)
    near = np.flatnonzero(np.isfinite(gaps) & anatomy.face[nearest])
    return near[np.any([visible_from(view, skin, points[near]) for view in fit.pose.turn(_VIEWS)], axis=0)]


def face_error(points: Array, face: Surface) -> float:
    return float(closest_points(face, points).distances.mean())


def skin_error(points: Array, skin: Surface) -> float:
    """The mean distance after one constant offset, since where skin ends depends on the threshold."""
    nearest = closest_points(skin, points)
    signed = nearest.distances * np.sign(dot(points - nearest.points, nearest.interpolate(skin.normals)))
    return float(np.abs(signed - np.clip(np.median(signed), -_MAX_OFFSET_MM, _MAX_OFFSET_MM)).mean())


class SkullTruth:
    """A CT's bone at 300 HU, closed with a 2 mm ball, on a 1 mm grid where the MR has data too."""

    def __init__(self, ct: Volume, mr: Volume) -> None:
        corners = mr.to_world(np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(mr.voxels.shape) - 1))
        self.grid = Volume.around(corners, 1.0, 0)
        positions = self.grid.positions()
        values = ct.sample(positions)
        self._compared = np.isfinite(values) & mr.covers(positions)
        self._air = values < _AIR_HU
        self._bone = closed(values >= 300, 2.0, 1.0) & self._compared

    def dice(self, bone: Array, region: Array | bool = True) -> float:
        return self._overlap(bone, self._bone, region)

    def air_dice(self, air: Array, head: Array) -> float:
        return self._overlap(air, self._air, head)

    def _overlap(self, found: Array, truth: Array, region: Array | bool) -> float:
        found, truth = found & self._compared & region, truth & self._compared & region
        return float(2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1))
