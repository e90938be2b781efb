"""A complete head model: what a model file holds."""

from dataclasses import dataclass
from typing import Any

from ...geometry.landmarks import Landmarks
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
