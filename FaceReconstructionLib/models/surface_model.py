"""A shape model of one surface of any anatomy, as `build` makes it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from .shape_model import ShapeModel


@dataclass(frozen=True, eq=False)
class SurfaceModel:
    shape: ShapeModel
    triangles: Array
    landmarks: Landmarks  # on the mean
    total_variance: float  # before the faintest modes were dropped
    subject_count: int

    @property
    def explained(self) -> Array:
        """Each mode's share of the variance."""
        return self.shape.variances / self.total_variance

    def surface(self, sds: Array | Sequence[float] = ()) -> Surface:
        """The shape at so many standard deviations along the first modes; with none, the mean."""
        spare = self.shape.mode_count - len(sds)
        if spare < 0:
            raise InputError(
                f"The model has {self.shape.mode_count} modes, but {len(sds)} values were given."
            )
        return Surface(self.shape.instance(np.pad(np.asarray(sds, float), (0, spare))), self.triangles)
