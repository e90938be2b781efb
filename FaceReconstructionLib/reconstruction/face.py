"""One predicted face, with all that can be said of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..geometry.meshing.beads import rods
from ..geometry.procrustes import Pose
from ..geometry.record import Record, Status
from ..geometry.surface import Surface
from ..geometry.vectors import Array, length, unit
from ..models.head.anatomy import Anatomy
from ..models.head.attributes import Attributes
from ..models.head.tissue_depths import Pegs
from ..verdict import Verdict
from .comparison import judge_true_face, normal_errors
from .predictor import FacePredictor


@dataclass(frozen=True, eq=False, repr=False)
class PredictedFace:
    """All is in the RAS millimetres of the given skull."""

    predictor: FacePredictor
    attributes: Attributes = field(default_factory=Attributes)
    true_face: Surface | None = None
    seed: int | None = field(default=None, kw_only=True)  # for a plausible face in place of the likeliest

    @property
    def anatomy(self) -> Anatomy:
        return self.predictor.model.prior.anatomy

    @cached_property
    def vertices(self) -> Array:
        """(n, 3): the face's, and then the skull's."""
        return self.predictor(self.attributes, self.seed)

    @property
    def face(self) -> Surface:
        """The predicted skin, with the same vertices for every head. Its record says that it is inferred."""
        return self._skin_of(self.vertices)

    def _skin_of(self, vertices: Array) -> Surface:
        skin = self.anatomy.skin_surface(vertices)
        return replace(skin, record=Record.uniform(len(skin.vertices), Status.INFERRED))

    @property
    def skull(self) -> Surface:
        """The completed skull. Its record says where the input had no bone."""
        return replace(self.anatomy.skull_surface(self.vertices), record=Record.of(self.inferred))

    @property
    def inferred(self) -> Array:
        """For each vertex of the skull, whether the input had no bone there."""
        return self.predictor.inferred

    @cached_property
    def uncertainty(self) -> Array:
        """For each vertex of the face, the SD of the error along the normal, in mm."""
        return self.predictor.uncertainty(self.attributes)

    def sample(self, seed: int) -> Surface:
        """Another face that this skull and these attributes could have. The same seed gives the same one."""
        return self._skin_of(self.predictor(self.attributes, seed))

    @cached_property
    def errors(self) -> Array | None:
        """For each vertex, how many mm outside the true face it lies; NaN where that has no surface."""
        if self.true_face is None:
            return None
        return normal_errors(self.face, self.true_face.as_data(), self.anatomy.face[self.anatomy.skin])

    @property
    def mean_error(self) -> float | None:
        """In mm, over the face and by area. None without a true face."""
        if self.errors is None:
            return None
        face = self.face
        areas = np.bincount(face.triangles.ravel(), length(face.area_vectors).repeat(3))
        counted = self.anatomy.face[self.anatomy.skin] & np.isfinite(self.errors)
        return float(np.average(np.abs(self.errors[counted]), weights=areas[counted]))

    @cached_property
    def true_face_verdict(self) -> Verdict:
        """Whether the true face, if one was given, lies over this skull."""
        if self.true_face is None or self.mean_error is None:
            return Verdict()
        return judge_true_face(self.vertices[self.anatomy.face], self.true_face, self.mean_error)

    @cached_property
    def markers(self) -> Pegs:
        return Pegs.of(self.predictor.model.prior, self.predictor.depths)

    @property
    def pegs(self) -> Surface:
        """A rod at each marker, as long as the table's depth."""
        pose = self.predictor.pose
        return rods(
            self.vertices[self.markers.bone], pose(self.markers.tips(pose.inverse()(self.vertices))), 1.5
        )

    @cached_property
    def frankfort(self) -> Pose:
        """From right, anterior and superior, with the porions and the lower rims of the orbits level."""
        marks = self.anatomy.landmarks(self.vertices)
        ears, orbits = (
            [marks[f"skull_{name}_{side}"] for side in ("right", "left")] for name in ("porion", "orbitale")
        )
        right, middle = unit(ears[0] - ears[1]), np.mean(ears, axis=0)
        up = unit(np.cross(right, np.mean(orbits, axis=0) - middle))
        return Pose(np.column_stack([right, np.cross(up, right), up]), middle)
