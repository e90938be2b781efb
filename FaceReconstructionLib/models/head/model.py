"""A complete head model: what a model file holds."""

from dataclasses import dataclass, replace
from typing import Any

from ...geometry.landmarks import Landmarks, Origin
from ...geometry.record import Record
from ...geometry.surface import Surface, joined
from .attributes import AttributeRegressor
from .link import Link
from .prior import HeadPrior


@dataclass(frozen=True, eq=False)
class HeadModel:
    prior: HeadPrior
    link: Link
    regressors: tuple[AttributeRegressor, ...]
    card: dict[str, Any]  # description, credits, licence, and how many people it was learnt from
    digest: str = ""  # the SHA-256 of the file that it was read from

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
