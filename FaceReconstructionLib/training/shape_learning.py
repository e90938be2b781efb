"""The joint model of skin and skull: first from the guides, then from the fits."""

from functools import cached_property

import numpy as np
from scipy import sparse

from ..geometry.closest import closest_points
from ..geometry.meshing.smoothing import smoothed
from ..geometry.procrustes import generalised_procrustes
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, one_per_cell
from ..io.guides import GuideHead
from ..models.head.anatomy import Part
from ..models.head.growth import follows_jaw
from ..models.head.regions import JAW_HINGE
from ..models.shape_model import ShapeModel
from ..models.smooth_modes import gaussian_modes
from ..registration.freeform import blend_matrix
from .template.mesh import Template

MAX_MODES = 110
_GUIDE_MODES = 60
_FLIP = np.array([-1, 1, 1], np.float32)


def weight_of(kind: str) -> float:
    """A CT shows the whole skull, where an MR's facial bone is partly the model's own guess."""
    return 1.5 if kind == "CT" else 1.0


class ShapeLearner:
    def __init__(self, template: Template) -> None:
        self.template = template
        self._parts = template.anatomy.parts

    def guide_model(self, guide: GuideHead) -> ShapeModel:
        """The guide head's modes carried inward to the skull, loosened so that it can reach anyone."""
        points, anatomy = self.template.vertices, self.template.anatomy
        skin = points[anatomy.skin]
        known = guide.modes[..., :_GUIDE_MODES].reshape(len(guide.modes), -1)
        on_skin = closest_points(guide.skin, skin).interpolate(known)
        nodes = one_per_cell(skin, 12.0)
        on_skull = blend_matrix(skin[nodes], points[anatomy.skull], 40) @ on_skin[nodes]
        modes = np.vstack([on_skin, on_skull]).reshape(len(points), 3, -1).astype(np.float32)
        model = ShapeModel(points, modes).with_modes(self._size_and_jaw(points), *self._smooth_modes(1.0))
        return model.principal().truncate(220)

    def learnt_model(self, shapes: Array, weights: Array, looseness: float = 0.0) -> ShapeModel:
        """Principal components of aligned heads and their mirror images.

        Truncating them to fewer modes than people keeps any one head out of the model's span.
        """
        both = np.concatenate([shapes, [self.mirrored(shape) for shape in shapes]])
        learnt = ShapeModel.from_shapes(both, np.tile(weights, 2)).truncate(
            min(MAX_MODES, len(shapes) * 2 // 3)
        )
        extra = self._smooth_modes(looseness) if looseness else []
        return learnt.with_modes(self._size_and_jaw(learnt.mean), *extra).principal()

    def aligned(self, shapes: Array) -> Array:
        """Heads posed by their crania, so that the model also learns where a face sits on its skull."""
        weights = (self._parts == Part.CRANIUM) * 1.0
        return np.stack(
            [self._ironed(shape) for shape in generalised_procrustes(shapes, self.template.vertices, weights)]
        )

    def _ironed(self, shape: Array) -> Array:
        """The head without small slides along its surface, which no scan sees and rounds pile up."""
        template = self.template.surface
        change = shape - template.vertices
        smooth = smoothed(template, change, 10)
        normals = template.moved_to(template.vertices + smooth).normals
        relief = smoothed(template, dot(change - smooth, normals), 1)
        relief[self.template.anatomy.creases] = 0
        return (template.vertices + smooth + relief[:, None] * normals).astype(np.float32)

    def mirrored(self, shape: Array) -> Array:
        """The mirror image of a head, with each vertex back on its own side."""
        reference = self.template.vertices
        return (reference + (self.counterparts @ (shape - reference)) * _FLIP).astype(np.float32)

    @cached_property
    def counterparts(self) -> sparse.csr_array:
        """Reads a per-vertex value at each vertex's mirror position."""
        surfaces = [self.template.anatomy.surface(self.template.vertices, part) for part in Part]
        blocks = [closest_points(surface, surface.vertices * _FLIP).interpolation() for surface in surfaces]
        return sparse.csr_array(sparse.block_diag(blocks))

    def _smooth_modes(self, scale: float) -> list[Array]:
        points, skin = self.template.vertices, self._parts == Part.SKIN
        # Fat and posture move the lower face and the neck far more than the scalp.
        soft = skin * np.interp(points[:, 2], [-90, -30, 50], [7.0, 3.5, 1.2])
        return [
            gaussian_modes(points, np.full(len(points), 3.0 * scale), 70, 12),
            gaussian_modes(points, soft * scale, 40, 24),
            gaussian_modes(points, ~skin * 2.0 * scale, 35, 28),
            gaussian_modes(points, (self._parts == Part.MANDIBLE) * 2.0 * scale, 40, 4),
        ]

    def _size_and_jaw(self, mean: Array) -> Array:
        """Modes for what a cohort of adults with closed mouths shows too little of, and for the threshold."""
        points, skin = self.template.vertices, self._parts == Part.SKIN
        opening = (
            np.cross([np.radians(2.0), 0, 0], mean - JAW_HINGE) * follows_jaw(points, self._parts)[:, None]
        )
        thickening = 0.25 * Surface(mean, self.template.anatomy.triangles).normals * ~skin[:, None]
        return np.stack([0.025 * (mean - mean.mean(axis=0)), opening, thickening], axis=2)
