"""The frontal and ethmoid sinuses. They vary too much for the mesh to have them, so the labels do."""

import numpy as np

from ..geometry.cloud import search_tree
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot
from ..geometry.volume import Volume
from ..imaging.scan import Modality, Scan
from ..models.head.anatomy import Anatomy, Part
from ..registration.loop import Fit
from .labels import Label, relabel

# Boxes about the nasion, in mm to the right, forward and up.
_FRONTAL = np.array([[-27, -22, 0], [27, 4, 30]])
_ETHMOID = np.array([[-19, -68, -38], [19, -10, 0]])
_FRONTAL_WALL_MM, _ETHMOID_WALL_MM = 1.8, 1.0
_AIR_HU = -250.0  # below fat, so a voxel that is partly air


def hollow_sinuses(labels: Volume, anatomy: Anatomy, scan: Scan, fit: Fit) -> None:
    """In place. In MR cortex is as dark as air, but it is only a wall's thickness deep."""
    bone = Surface(fit.vertices, anatomy.triangles).cloud[anatomy.parts == Part.CRANIUM]
    tree, nasion = search_tree(bone.points), anatomy.landmarks(fit.shape)["skull_nasion"]

    def hollow(box: Array, wall: float, darker_than: float) -> None:
        def is_sinus(points: Array) -> Array:
            own = fit.pose.inverse()(points) - nasion
            found = ((own > box[0]) & (own < box[1])).all(axis=1) & ~(
                scan.image.sample(points) >= darker_than
            )
            nearest = bone[tree.query(points[found])[1]]
            found[found] = dot(nearest.points - points[found], nearest.normals) > wall
            return found

        corners = np.stack(np.meshgrid(*box.T), axis=-1).reshape(-1, 3)
        relabel(labels, fit.pose(corners + nasion), 0, is_sinus, [Label.CRANIUM], Label.SOFT_TISSUE)

    if scan.modality is Modality.CT:
        relabel(
            labels,
            bone.points,
            2,
            lambda points: scan.image.sample(points) < _AIR_HU,
            [Label.CRANIUM],
            Label.SOFT_TISSUE,
        )
    else:
        hollow(_FRONTAL, _FRONTAL_WALL_MM, 0.2)
    # The ethmoid is a foam of air, mucosa and paper-thin bone, whatever its brightness.
    hollow(_ETHMOID, _ETHMOID_WALL_MM, 200 if scan.modality is Modality.CT else np.inf)
