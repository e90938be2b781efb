"""The model's own mesh, made from the two guides: symmetric, closed, and fine where the face needs it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...geometry.closest import closest_points
from ...geometry.cloud import search_tree
from ...geometry.landmarks import Landmarks
from ...geometry.meshing.polydata import isosurface
from ...geometry.meshing.raster import voxelise
from ...geometry.meshing.remesh import remesh
from ...geometry.spline import ThinPlateSpline
from ...geometry.surface import Surface, joined
from ...geometry.vectors import Array, dot, length
from ...geometry.volume import Volume, large_components
from ...imaging.morphology import closed, dilated
from ...io.guides import GuideHead
from ...models.head.anatomy import Anatomy, Part
from .guide_points import SKULL_ORIGIN, skin_points, skull_points

_SPACING = 0.7
_SINUS_ELLIPSOIDS = (((27, 72, 2), (15, 21, 17)), ((0, 47, 20), (14, 13, 10)))  # centre, radii
_NECK_CUT_MM, _BELOW_CUT_MM = 4.0, -5.0  # the rim that meshing rounds, and room for it
_ON_GUIDE_MM, _FLAT = 0.6, 0.98  # a terrace is under a voxel high; in a fold the voxels' mesh is the safer
_TOP_OF_FACE_MM, _UNDER_CHIN_MM = 92.0, -80.0
_BALL_MM, _BALL_CLEAR_MM = 5.0, 3.9
_PAST_FORAMEN_MM, _PAST_FISSURES_MM = 19.0, 2.5  # radii of balls that these openings do not let through
_THICKEST_SCALP_MM, _PARALLEL = 22.0, 0.75


@dataclass(frozen=True, eq=False)
class Template:
    anatomy: Anatomy
    vertices: Array

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.vertices, self.anatomy.triangles)


def build_template(head: GuideHead, cranium: Surface, mandible: Surface) -> Template:
    on_guide, in_head = skull_points()
    seat = ThinPlateSpline(on_guide.points, in_head.points, stiffness=10)
    cranium, mandible = (bone.moved_to(seat(bone.vertices - SKULL_ORIGIN)) for bone in (cranium, mandible))
    skull_marks = Landmarks(on_guide.names, seat(on_guide.points))

    grid = _symmetric_grid(np.vstack([cranium.vertices, mandible.vertices]))
    # Closing welds the sutures and the small foramina, which no scan of ours resolves.
    upper = ndimage.binary_fill_holes(closed(ndimage.binary_dilation(_solid(cranium, grid)), 2.2, _SPACING))
    lower = closed(_solid(mandible, grid), 2.0, _SPACING) & ~dilated(upper, 1.0, _SPACING)
    cavity = grid.holding(_cranial_cavity(upper, grid))
    upper &= ~_sinuses(upper, grid)
    skin = _skin_mesh(head)
    bones = [_mesh_of(grid.holding(solid), 0.8, _bone_edge_lengths) for solid in (upper, lower)]
    whole = joined(skin, *bones)
    parts = np.repeat(list(Part), [len(surface.vertices) for surface in (skin, *bones)]).astype(np.uint8)

    beside_cavity = (
        cavity.sample(whole.corners.mean(axis=1) + 2 * whole.normals[whole.triangles[:, 0]], 0) > 0.5
    )
    inner = whole.triangles[beside_cavity & (parts[whole.triangles[:, 0]] == Part.CRANIUM), ::-1]
    opposite = _opposite_vertices(whole, parts)
    marks = [(skin_points(head.face_points), skin, 0), (skull_marks, joined(*bones), len(skin.vertices))]
    placed = [(closest_points(surface, points.points), first) for points, surface, first in marks]
    anatomy = Anatomy(
        triangles=whole.triangles.astype(np.int32),
        parts=parts,
        cavity_triangles=Surface(whole.vertices, inner).large_pieces(1).capped().triangles.astype(np.int32),
        opposite=opposite.astype(np.int32),
        face=(parts == Part.SKIN) & _in_face(whole.vertices),
        neck_cut=(parts == Part.SKIN) & (_above_neck_cut(whole.vertices) < _NECK_CUT_MM),
        creases=np.pad(_creases(skin), (0, len(parts) - len(skin.vertices))),
        vault=_vault(whole, parts, opposite, inner, grid.holding(upper | lower), skin),
        landmark_names=marks[0][0].names + marks[1][0].names,
        landmark_vertices=np.vstack([on.surface.triangles[on.triangles] + first for on, first in placed]),
        landmark_weights=np.vstack([on.weights for on, _ in placed]),
    )
    return Template(anatomy, whole.vertices.astype(np.float32))


def _symmetric_grid(points: Array) -> Volume:
    grid = Volume.around(np.vstack([points, points * [-1, 1, 1]]), _SPACING, 12)
    grid.affine[0, 3] = -_SPACING * (grid.voxels.shape[0] - 1) / 2
    return grid


def _solid(surface: Surface, grid: Volume) -> Array:
    inside = voxelise(surface.capped(), grid)
    return inside | inside[::-1]


def _mesh_of(solid: Volume, blur: float, edge_lengths: Callable[[Array], Array]) -> Surface:
    dense = isosurface(solid.blurred(blur), 0.5).large_pieces(0.005).compacted()
    return remesh(dense, edge_lengths(dense.vertices))


def _skin_mesh(head: GuideHead) -> Surface:
    grid = _symmetric_grid(head.skin.vertices[_above_neck_cut(head.skin.vertices) > _BELOW_CUT_MM])
    inside = np.any([_solid(surface, grid) for surface in (head.skin, *head.eyeballs)], axis=0)
    inside = ndimage.binary_fill_holes(closed(inside, 1.1, _SPACING)) & (
        _above_neck_cut(grid.positions()) > 0
    )
    features = np.vstack([head.face_points[27:], [[84, 0, 10], [-84, 0, 10], [84, 0, 28], [-84, 0, 28]]])

    def edge_lengths(points: Array) -> Array:
        return np.interp(search_tree(features).query(points)[0], [5, 25, 70], [1.9, 3.4, 5.4])

    skin = _mesh_of(grid.holding(inside), 0.6, edge_lengths)
    # Voxels leave terraces where the skin runs along the grid.
    guide = closest_points(head.skin, skin.vertices)
    on_guide = (guide.distances < _ON_GUIDE_MM) & (
        dot(skin.neighbour_mean @ skin.normals, skin.normals) > _FLAT
    )
    return skin.moved_to(np.where(on_guide[:, None], guide.points, skin.vertices))


def _bone_edge_lengths(points: Array) -> Array:
    return np.interp(length(points - [0, 95, 0]), [55, 120], [2.9, 4.6])


def _above_neck_cut(points: Array) -> Array:
    return points[..., 2] + 0.2 * points[..., 1] + 90


def _in_face(points: Array) -> Array:
    """An oval from mid-forehead to under the chin, in front of the ears."""
    _, forward, up = points.T
    return (forward > 45 + 32 * np.square((up - 5) / 85)) & (up < _TOP_OF_FACE_MM) & (up > _UNDER_CHIN_MM)


def _creases(skin: Surface) -> Array:
    """Skin that a ball of 5 mm radius, rolled over the head, does not come near."""
    return search_tree(skin.vertices).query(skin.vertices + _BALL_MM * skin.normals)[0] < _BALL_CLEAR_MM


def _sinuses(bone: Array, grid: Volume) -> Array:
    """The guide's maxillae and sphenoid are nearly solid; in people they hold air behind thin walls."""
    folded = grid.positions()
    folded[..., 0] = np.abs(folded[..., 0])
    regions = np.any([length((folded - centre) / radii) < 1 for centre, radii in _SINUS_ELLIPSOIDS], axis=0)
    hollows = regions & ~dilated(~closed(bone, 6.0, _SPACING), 2.6, _SPACING)
    return dilated(~dilated(~hollows, 2.5, _SPACING), 2.5, _SPACING)


def _cranial_cavity(bone: Array, grid: Volume) -> Array:
    """What a ball too large for the foramen magnum sweeps inside the cranium, grown into the corners."""
    clearance = ndimage.distance_transform_edt(~bone, _SPACING)
    rooms = ndimage.label(clearance > _PAST_FORAMEN_MM)[0]
    core = rooms == rooms[tuple(grid.to_index(np.array([0, 10, 70])).astype(int))]
    swept = dilated(core, 18.5, _SPACING)
    roomy = ndimage.binary_dilation(swept, iterations=14, mask=clearance > _PAST_FISSURES_MM)
    return large_components(ndimage.binary_dilation(roomy, iterations=5, mask=~bone))


def _opposite_vertices(whole: Surface, parts: Array) -> Array:
    """The first vertex of the same bone, facing away, that lies under each vertex."""
    opposite = np.arange(len(parts))
    places = np.column_stack([whole.vertices, 3 * whole.normals, 100.0 * parts])
    tree, best = search_tree(places), np.full(len(parts), 3.5)
    for depth in np.arange(1.0, 15.0):
        wanted = np.column_stack([whole.vertices - depth * whole.normals, -places[:, 3:6], places[:, 6]])
        distances, found = tree.query(wanted)
        under = dot(whole.vertices - whole.vertices[found], whole.normals) > 0.5
        better = (distances + 0.1 * depth < best + 0.1) & under & (parts != Part.SKIN)
        opposite[better], best[better] = found[better], distances[better] + 0.1 * depth
    return opposite


def _vault(whole: Surface, parts: Array, opposite: Array, inner: Array, bone: Volume, skin: Surface) -> Array:
    on_inner = np.isin(np.arange(len(parts)), inner)
    candidates = np.flatnonzero((parts == Part.CRANIUM) & ~on_inner & on_inner[opposite])
    points, normals = whole.vertices[candidates], whole.normals[candidates]
    clear = ~(bone.profiles(points, normals, np.arange(3.0, 30)) > 0).any(axis=1)
    above = closest_points(skin, points)
    under_scalp = (above.distances < _THICKEST_SCALP_MM) & (
        dot(above.interpolate(skin.normals), normals) > _PARALLEL
    )
    # Below this line lie the frontal sinus, the orbits and the mastoid's air cells.
    high = points[:, 2] > np.interp(points[:, 1], [-40, -15, 60, 85], [0, 32, 35, 66])
    return np.isin(np.arange(len(parts)), candidates[clear & under_scalp & high])
