"""What clinicians measure on a head. All is read from the labels, so it follows the user's edits."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.spatial import ConvexHull

from ..geometry.cloud import search_tree
from ..geometry.landmarks import Landmarks
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, unit
from ..geometry.volume import Volume
from ..models.head.anatomy import Anatomy
from ..models.head.prior import HeadPrior
from ..threads import together
from .labels import BONE, Label
from .measures.depths import depth_sites
from .measures.rays import Tissue, first_exits, last_exits
from .measures.sinuses import SINUSES, face_scale, in_box, sinus_volumes
from .measures.vault import mean_thickness, vault_patches

_VOLUME = "Intracranial volume"
_GIRTH = "Head circumference"
_LENGTH = "Cranial length"
_BREADTH = "Cranial breadth"
_WIDEST_MM = 150.0  # from the middle of a head to its skin
# The share of a measure's vertices that must have been seen. A volume needs all its walls, bar a few strays.
_SEEN_FOR_VOLUME, _SEEN_FOR_OTHERS = 0.98, 0.9
# Finer voxels take at most about 1 mm off a depth. In coarser ones, the usual depth must span so many.
_COARSE_MM, _LEAST_VOXELS = 2.2, 2.5
_OFF_SKIN_MM = 20.0  # no ear or swelling stands further from the fitted skin
_GIRTH_BAND_MM = 4.0  # either side of the tape: about one edge of the mesh


@dataclass(frozen=True)
class Measurement:
    """One measure of a head.

    Attributes:
        name: As in `measurements.csv`, such as "Intracranial volume".
        value: None where it would rest on a guess: beyond the scan, or in masked or removed tissue, or in
            tissue that is too thin for a coarse CT.
        unit: "mm" or "ml".
        published: For a tissue depth, the mean and SD of adults, as text.

    Example:
        ```python
        values = {one.name: one.value for one in fr.fit("head.nii.gz").measurements}
        ```
    """

    name: str
    value: float | None
    unit: str
    published: str = ""

    def __repr__(self) -> str:
        return f"<Measurement: {self.name}, {self.row()[1]}>"

    def row(self) -> tuple[str, ...]:
        """The name, the value with its unit, and the published value, for a table."""
        digits = 0 if self.name in (_VOLUME, _GIRTH, _LENGTH, _BREADTH) else 1
        return (
            self.name,
            "not covered" if self.value is None else f"{self.value:.{digits}f} {self.unit}",
            self.published,
        )


def uncovered_measures(prior: HeadPrior, shape: Array, seen: Array) -> tuple[str, ...]:
    """`shape` is the head in the model's frame, and `seen` is from its record."""
    anatomy = prior.anatomy
    marks, skin, near = anatomy.landmarks(shape), shape[anatomy.skin], search_tree(shape)

    def around(*points: Array) -> Array:
        return near.query(np.array(points), 12)[1]

    front, back = marks["skull_glabella"], marks["skull_opisthocranion"]
    ring = np.flatnonzero(np.abs((skin - front) @ _girth_axes(front, back)[2]) < _GIRTH_BAND_MM)
    needed = {
        _VOLUME: np.unique(anatomy.cavity_triangles),
        _GIRTH: ring,
        _LENGTH: around(front, back),
        _BREADTH: around(marks["skull_euryon_left"], marks["skull_euryon_right"]),
    }
    for site in depth_sites(anatomy, marks):
        needed[site.title] = around(site.bone, site.skin_over(skin))
    return (*_unseen(needed, seen), *uncovered_in_skull(prior, seen))


def unresolved_depths(anatomy: Anatomy, shape: Array, pose: Pose, ct: Volume) -> tuple[str, ...]:
    """The names of those that are too thin for a CT's voxels, in which bone swells into the tissue."""
    names = []
    for site in depth_sites(anatomy, anatomy.landmarks(shape)):
        voxel = np.linalg.norm(pose.turn(site.facing[None])[0] @ ct.affine[:3, :3])
        if voxel > _COARSE_MM and site.marker.mean < _LEAST_VOXELS * voxel:
            names.append(site.title)
    return tuple(names)


def uncovered_in_skull(prior: HeadPrior, seen: Array) -> tuple[str, ...]:
    """The sinuses and the bones of the vault, which need only the skull's part of the record."""
    places = prior.shape.mean - prior.anatomy.landmarks(prior.shape.mean)["skull_nasion"]
    walls = {name: prior.on_skull & in_box(places, extent) for name, (_, extent) in SINUSES.items()}
    return _unseen(walls | vault_patches(prior), seen)


def _unseen(needed: dict[str, Array], seen: Array) -> tuple[str, ...]:
    return tuple(
        name
        for name, vertices in needed.items()
        if seen[vertices].mean() < (_SEEN_FOR_VOLUME if name == _VOLUME else _SEEN_FOR_OTHERS)
    )


def measure_head(
    prior: HeadPrior, vertices: Array, pose: Pose, labels: Volume, uncovered: Collection[str]
) -> list[Measurement]:
    """The fit says only where to look. A measure whose segment is empty has no value, rather than zero."""
    anatomy = prior.anatomy
    marks = anatomy.landmarks(pose.inverse()(vertices))
    head, cranium, bone = (Tissue(labels, members) for members in (list(Label), [Label.CRANIUM], BONE))
    has_bone = bone.is_present

    def sizes_and_depths() -> list[Measurement]:
        found = [
            Measurement(_VOLUME, Tissue(labels, [Label.INTRACRANIAL]).ml or None, "ml"),
            Measurement(_GIRTH, _girth(head, marks, pose, vertices[anatomy.skin]), "mm"),
        ]
        for name, size in _cranial_size(bone, marks, pose).items():
            found.append(Measurement(name, size if has_bone else None, "mm"))
        for site in depth_sites(anatomy, marks):
            depth = site.depth(pose, bone, head) if has_bone else None
            found.append(
                Measurement(site.title, depth, "mm", f"{site.marker.mean:g} ± {site.marker.sd:g} mm")
            )
        return found

    def sinuses_and_vault() -> list[Measurement]:
        scale = face_scale(marks, anatomy.landmarks(prior.shape.mean))
        volumes = sinus_volumes(labels, pose, marks["skull_nasion"], scale)
        has_air = any(volumes.values()) or Tissue(labels, [Label.AIR]).is_present
        found = [Measurement(name, volume if has_air else None, "ml") for name, volume in volumes.items()]
        fitted = Surface(vertices, anatomy.triangles).cloud
        for name, patch in vault_patches(prior).items():
            found.append(Measurement(name, mean_thickness(cranium, fitted[patch]), "mm"))
        return found

    found = chain(*together(sizes_and_depths, sinuses_and_vault))
    return [replace(one, value=None) if one.name in uncovered else one for one in found]


def _girth(head: Tissue, marks: Landmarks, pose: Pose, skin: Array) -> float | None:
    """None if the tape would go round an arm or a pad that lies against the head."""
    front, back = marks["skull_glabella"], marks["skull_opisthocranion"]
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    flat = np.column_stack([np.cos(angles), np.sin(angles)])
    middle = pose(np.tile((front + back) / 2, (len(flat), 1)))
    outward = flat @ pose.turn(_girth_axes(front, back)[:2])
    radii = first_exits(head, middle, outward, 0, _WIDEST_MM)
    if np.isnan(radii).any():
        return None
    off_skin = search_tree(skin).query(middle + radii[:, None] * outward)[0]
    return None if off_skin.max() > _OFF_SKIN_MM else float(ConvexHull(flat * radii[:, None]).area)


def _cranial_size(bone: Tissue, marks: Landmarks, pose: Pose) -> dict[str, float]:
    right, forward, up = pose.turn(_girth_axes(marks["skull_glabella"], marks["skull_opisthocranion"]))

    def reach(landmark: str, direction: Array, across: Array, spans: tuple[float, float]) -> float:
        """How far the bone near a landmark extends in a direction."""
        site = pose(marks[landmark][None])[0]
        grid = np.stack(np.meshgrid(*(np.linspace(-span, span, 9) for span in spans)), axis=-1).reshape(-1, 2)
        ends = last_exits(bone, site + grid @ [across, up], direction, -15, 12)
        return float(site @ direction + np.nanmax([*ends, -15]))

    return {
        _LENGTH: reach("skull_glabella", forward, right, (3, 4))
        + reach("skull_opisthocranion", -forward, right, (4, 20)),
        _BREADTH: reach("skull_euryon_right", right, forward, (25, 15))
        + reach("skull_euryon_left", -right, forward, (25, 15)),
    }


def bone_maps(anatomy: Anatomy, vertices: Array) -> dict[str, Array]:
    """For each vertex of the skull, in mm."""
    head = Surface(vertices, anatomy.triangles).cloud
    skull, across = head[anatomy.skull], head[anatomy.opposite[anatomy.skull]]
    thickness = np.abs(dot(skull.points - across.points, unit(skull.normals - across.normals)))
    # At a rim or ridge no vertex lies across the bone, and the neighbours' thickness serves.
    known, averaging = thickness > 0, anatomy.skull_surface(vertices).neighbour_mean
    for _ in range(6):
        weights = averaging @ known
        thickness, known = (
            np.where(known, thickness, averaging @ thickness / np.maximum(weights, 1e-9)),
            known | (weights > 0),
        )
    return {
        "thickness": thickness,
        "tissue_depth": search_tree(vertices[anatomy.skin]).query(skull.points, eps=0.05)[0],
    }


def _girth_axes(front: Array, back: Array) -> Array:
    """Right, forward and up, of the plane through the glabella and the back of the head."""
    forward = unit((front - back) * [0, 1, 1])
    return np.array([[1, 0, 0], forward, np.cross([1, 0, 0], forward)])
