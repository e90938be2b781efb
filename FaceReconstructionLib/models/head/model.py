"""A complete head model: what a model file holds."""

from dataclasses import dataclass, replace
from typing import Any

from ...geometry.landmarks import Landmarks, Origin
from ...geometry.record import Record
from ...geometry.surface import Surface, joined
from .attributes import AttributeRegressor
from .casework import Casework
from .link import Link
from .prior import HeadPrior


@dataclass(frozen=True, eq=False, repr=False)
class HeadModel:
    """A model of skin and skull together, as `train` learns it and `load_model` reads it.

    Attributes:
        prior: What fitting needs. `prior.shape` is the `ShapeModel` of all vertices (n, 3), in mm, and
            `prior.anatomy` says which of them are skin and which bone.
        link: The learnt maps between a skull and its face.
        regressors: One for each attribute that it reads from a face, such as age.
        card: Its description, credits and licence, and how many people it was learnt from.
        digest: The SHA-256 of the file that it was read from.
        casework: What portraits and the sex of a skull need. Without it the starter model's serves, if
            the mesh is the same.

    Example:
        ```python
        model = fr.load_model()
        mean_face = model.prior.anatomy.skin_surface(model.prior.shape.mean)
        ```
    """

    prior: HeadPrior
    link: Link
    regressors: tuple[AttributeRegressor, ...]
    card: dict[str, Any]
    digest: str = ""
    casework: Casework | None = None

    def __repr__(self) -> str:
        shape = self.prior.shape
        return f"<HeadModel: {len(shape.mean):,} vertices, {shape.mode_count} modes>"

    @property
    def landmarks(self) -> Landmarks:
        """The named points of skin and skull, on the mean head."""
        return self.prior.anatomy.landmarks(self.prior.shape.mean)

    def landmarks_on(self, skin: Surface, skull: Surface) -> Landmarks:
        """Those points on a fit's meshes. Each is as sure as the least known corner of its triangle."""
        head, anatomy = joined(skin, skull), self.prior.anatomy
        found = anatomy.landmarks(head.vertices)
        found = replace(found, origins=(Origin.AUTOMATIC,) * len(found.names))
        return found.marked_by(Record(head.full_record.status[anatomy.landmark_vertices].max(axis=1)))
