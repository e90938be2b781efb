"""The depth of soft tissue at the skull's landmarks, as the published tables define each."""

from dataclasses import dataclass

import numpy as np

from ...geometry.landmarks import Landmarks
from ...geometry.procrustes import Pose
from ...geometry.vectors import Array, length, unit
from ...models.head.anatomy import Anatomy
from ...models.head.tissue_depths import MARKERS, Marker
from .rays import Tissue, first_exits, last_exits

_FORWARD, _OUTWARD = (0.0, 1.0, 0.0), (1.0, 0.0, 0.0)
# The way that the bone faces at each site, on the right side.
_FACING = {
    "opisthocranion": (0.0, -1.0, 0.0),
    "vertex": (0.0, 0.0, 1.0),
    "rhinion": (0.0, 0.8, 0.6),
    "menton": (0.0, 0.0, -1.0),
    "supraorbitale": (0.3, 0.95, 0.1),
    "orbitale": (0.3, 0.93, 0.2),
    "gonion": _OUTWARD,
    "zygion": _OUTWARD,
}
# These depths run to a landmark of the skin, which faces thus. The others run the way that the bone faces.
_PAIRED = {
    "nasion": ("skin_nasion", _FORWARD),
    "subspinale": ("skin_subnasale", (0.0, 0.7, -0.7)),
    "prosthion": ("skin_labrale_superius", _FORWARD),
}
_BUNDLE_MM = 1.5  # between parallel lines, whose median one stray voxel cannot move
_SEARCH_MM = 5.0  # for the labels' edge, to either side of the fit's
_DEEPEST_MM = 45.0


@dataclass(frozen=True, eq=False)
class DepthSite:
    """In the head's own frame."""

    title: str
    marker: Marker
    bone: Array
    facing: Array
    skin: tuple[Array, Array] | None  # where a paired landmark is, and the way that it faces

    def skin_over(self, skin: Array) -> Array:
        """The vertex, of these of the skin, at which the depth ends."""
        if self.skin is not None:
            return self.skin[0]
        offsets = skin - self.bone
        ahead = (offsets @ self.facing).clip(0, _DEEPEST_MM)
        return skin[(length(offsets - ahead[:, None] * self.facing) + 0.2 * ahead).argmin()]

    def depth(self, pose: Pose, bone: Tissue, head: Tissue) -> float | None:
        """None where the tissue has no end, as when the chin rests on the neck."""
        facing, starts = _bundle(pose, self.bone, self.facing)
        edges = last_exits(bone, starts, facing, -_SEARCH_MM, _SEARCH_MM)
        if self.skin is not None:
            outward, places = _bundle(pose, *self.skin)
            skin = places[0] + outward * _median(
                first_exits(head, places, outward, -_SEARCH_MM, _SEARCH_MM), 0.0
            )
            return float(length(skin - starts[0] - facing * _median(edges, 0.0)))
        # Bone too thin for the labels is where the fit has it.
        edges = np.zeros(len(edges)) if np.isnan(edges).all() else edges
        on_bone = (starts + edges[:, None] * facing)[np.isfinite(edges)]
        depth = _median(first_exits(head, on_bone, facing, -1.0, _DEEPEST_MM), np.nan)
        return None if np.isnan(depth) else max(depth, 0.0)


def depth_sites(anatomy: Anatomy, marks: Landmarks) -> list[DepthSite]:
    """One for each marker that the model has a landmark for. `marks` are in the head's own frame."""
    sites = []
    for site, marker in MARKERS.items():
        for name in anatomy.landmark_names:
            if name.split("_")[:2] == ["skull", site]:
                mirror = np.array([-1 if name.endswith("left") else 1, 1, 1])
                facing = unit(mirror * _FACING.get(site, _FORWARD))
                offset = mirror * marker.offset
                skin = (
                    (marks[_PAIRED[site][0]], unit(np.array(_PAIRED[site][1]))) if site in _PAIRED else None
                )
                title = f"Tissue depth at {', '.join(name.split('_')[1:])}"
                sites.append(
                    DepthSite(title, marker, marks[name] + offset - facing * (offset @ facing), facing, skin)
                )
    return sites


def _bundle(pose: Pose, point: Array, direction: Array) -> tuple[Array, Array]:
    """In the scan: the direction, and the starts of five lines, of which the first is the point."""
    across = np.linalg.svd(direction[None])[2][1:]
    return pose.turn(direction[None])[0], pose(point + _BUNDLE_MM * np.vstack([np.zeros(3), across, -across]))


def _median(values: Array, otherwise: float) -> float:
    return float(np.nanmedian(values)) if np.isfinite(values).any() else otherwise
