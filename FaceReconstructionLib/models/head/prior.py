"""Everything that fitting needs to know about heads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ...geometry.cloud import Cloud
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ..shape_model import ShapeModel
from .anatomy import Anatomy, Part
from .atlas import TissueModel
from .detectors import BoneProfiles, EdgeDetector, VaultDetector
from .limits import Limits
from .regions import Regions

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class HeadPrior:
    anatomy: Anatomy
    shape: ShapeModel  # skin and skull together, so that each tells where the other is
    vault_detector: VaultDetector
    profiles: BoneProfiles | None  # None only while training, before any scan has been fitted
    edge_detector: EdgeDetector | None = None  # likewise
    limits: Limits = field(default_factory=dict)  # for a kind that it lacks, the starter model's serve
    tissues: TissueModel | None = None  # likewise

    @cached_property
    def mean_surface(self) -> Surface:
        return Surface(self.shape.mean, self.anatomy.triangles)

    @cached_property
    def mean_cloud(self) -> Cloud:
        return self.mean_surface.cloud

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.anatomy, self.mean_cloud)

    def spread(self, region: Array, spacing: float) -> Array:
        """Vertices of a region, given as a mask, about `spacing` mm apart."""
        members = np.flatnonzero(region)
        return members[self.mean_cloud[members].spread(spacing)]

    @cached_property
    def on_skin(self) -> Array:
        """The skin that a scan can show."""
        return (self.anatomy.parts == Part.SKIN) & ~self.anatomy.neck_cut & ~self.anatomy.creases

    @cached_property
    def on_skull(self) -> Array:
        return self.anatomy.parts != Part.SKIN


def once_per_prior(derive: Callable[[HeadPrior], T]) -> Callable[[HeadPrior], T]:
    """For what depends on no head: it can be made while a scan is read, and then serves every other."""
    known: WeakKeyDictionary[HeadPrior, T] = WeakKeyDictionary()

    @wraps(derive)
    def recall(prior: HeadPrior) -> T:
        if prior not in known:
            known[prior] = derive(prior)
        return known[prior]

    return recall
