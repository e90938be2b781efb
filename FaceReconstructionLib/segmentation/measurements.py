"""What clinicians measure on a head. All is read from the labels, so it follows the user's edits."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from ..geometry.cloud import search_tree
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length, unit
from ..geometry.volume import Volume
from ..models.head.anatomy import Anatomy
from ..models.head.tissue_depths import MARKERS
from .labels import Label

_VOLUME = "Intracranial volume"
_GIRTH = "Head circumference"
_LENGTH = "Cranial length"
_BREADTH = "Cranial breadth"
_STEP_MM = 0.25
# The share of a measure's vertices that must have been seen. A volume needs all its walls, bar a few strays.
_SEEN_FOR_VOLUME, _SEEN_FOR_OTHERS = 0.98, 0.9
_GIRTH_BAND_MM = 4.0  # either side of the tape: about one edge of the mesh


@dataclass(frozen=True)
class Measurement:
    """One measure of a head.

    Attributes:
        name: As in `measurements.csv`, such as "Intracranial volume".
        value: None where it would rest on a guess: beyond the scan, or in masked or removed tissue.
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
        digits = 1 if self.name.startswith("Tissue") else 0
        return (
            self.name,
            "not covered" if self.value is None else f"{self.value:.{digits}f} {self.unit}",
            self.published,
        )


def uncovered_measures(anatomy: Anatomy, shape: Array, seen: Array) -> tuple[str, ...]:
    """`shape` is the head in the model's frame, and `seen` is from its record."""
    marks, skin = anatomy.landmarks(shape), shape[anatomy.skin]
    near = search_tree(shape)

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
    for name, title, _ in _depth_sites(anatomy):
        over = skin[length(skin - marks[name]).argmin()]
        needed[title] = around(marks[name], over)
    return tuple(
        name
        for name, vertices in needed.items()
        if seen[vertices].mean() < (_SEEN_FOR_VOLUME if name == _VOLUME else _SEEN_FOR_OTHERS)
    )


def measure_head(
    anatomy: Anatomy, vertices: Array, pose: Pose, labels: Volume, uncovered: Collection[str]
) -> list[Measurement]:
    """The fit says only where to look."""
    marks, skin = anatomy.landmarks(vertices), vertices[anatomy.skin]
    head = labels.holding(labels.voxels > 0)
    bone = labels.holding((labels.voxels == Label.CRANIUM) | (labels.voxels == Label.MANDIBLE))
    front, back = marks["skull_glabella"], marks["skull_opisthocranion"]
    right, forward, up = pose.turn(_girth_axes(*pose.inverse()(np.array([front, back]))))

    def girth() -> float:
        angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        flat = np.column_stack([np.cos(angles), np.sin(angles)])
        radii = _exits(
            head, np.tile((front + back) / 2, (len(flat), 1)), flat @ [right, forward], 0, 130, first=True
        )
        return float(ConvexHull(flat * radii[:, None]).area)

    def reach(site: Array, direction: Array, across: Array, spans: tuple[float, float]) -> float:
        """How far the bone near a site extends in a direction."""
        grid = np.stack(np.meshgrid(*(np.linspace(-span, span, 9) for span in spans)), axis=-1).reshape(-1, 2)
        starts = site + grid @ [across, up]
        ends = _exits(bone, starts, np.tile(direction, (len(starts), 1)), -15, 12)
        return float(site @ direction + np.nanmax([*ends, -15]))

    def depth(name: str) -> float:
        site = marks[name][None]
        direction = unit(skin[np.argsort(length(skin - site))[:6]].mean(axis=0) - site)
        start = np.nan_to_num(_exits(bone, site, direction, -6, 6))[0]
        return float(_exits(head, site, direction, start, 45, first=True)[0] - start)

    sides = (("skull_euryon_right", right), ("skull_euryon_left", -right))
    values = {
        _VOLUME: lambda: (
            np.count_nonzero(labels.voxels == Label.INTRACRANIAL) * abs(np.linalg.det(labels.affine)) / 1000
        ),
        _GIRTH: girth,
        _LENGTH: lambda: reach(front, forward, right, (3, 4)) + reach(back, -forward, right, (4, 20)),
        _BREADTH: lambda: sum(reach(marks[name], outward, forward, (25, 15)) for name, outward in sides),
    }
    # Without its segment a measure would read as zero.
    uncovered = set(uncovered)
    if not (labels.voxels == Label.INTRACRANIAL).any():
        uncovered.add(_VOLUME)
    if not bone.voxels.any():
        uncovered |= {_LENGTH, _BREADTH, *(title for _, title, _ in _depth_sites(anatomy))}
    found = [
        Measurement(name, None if name in uncovered else float(read()), "ml" if name == _VOLUME else "mm")
        for name, read in values.items()
    ]
    for name, title, (mean, sd) in _depth_sites(anatomy):
        found.append(
            Measurement(title, None if title in uncovered else depth(name), "mm", f"{mean:g} ± {sd:g} mm")
        )
    return found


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


def _depth_sites(anatomy: Anatomy) -> list[tuple[str, str, tuple[float, float]]]:
    return [
        (name, f"Tissue depth at {', '.join(name.split('_')[1:])}", (marker.mean, marker.sd))
        for site, marker in MARKERS.items()
        for name in anatomy.landmark_names
        if name.split("_")[:2] == ["skull", site]
    ]


def _girth_axes(front: Array, back: Array) -> Array:
    """Right, forward and up, of the plane through the glabella and the back of the head."""
    forward = unit((front - back) * [0, 1, 1])
    return np.array([[1, 0, 0], forward, np.cross([1, 0, 0], forward)])


def _exits(
    mask: Volume, starts: Array, directions: Array, near: float, far: float, first: bool = False
) -> Array:
    """Where each line leaves the mask: for the first time, or else for the last.

    NaN if it never is inside.
    """
    offsets = np.arange(near, far, _STEP_MM)
    inside = mask.profiles(starts, directions, offsets) > 0.5
    if first:
        return near + _STEP_MM * (np.cumprod(inside, axis=1).sum(axis=1) - 0.5).clip(0.1)
    return np.where(inside.any(axis=1), offsets[::-1][inside[:, ::-1].argmax(axis=1)] + _STEP_MM / 2, np.nan)
