"""Named points."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import compress

import numpy as np

from ..errors import InputError
from .vectors import Array


class Origin(StrEnum):
    PLACED = "placed"  # by the user
    AUTOMATIC = "automatic"  # by us, on the surface
    ESTIMATED = "estimated"  # by us, where the scan has no surface or the user left the point out


@dataclass(frozen=True, eq=False)
class Landmarks:
    names: tuple[str, ...]
    points: Array  # (n, 3); NaN marks a missing point
    origins: tuple[str, ...] = ()  # an Origin for each point; by default all are placed

    def __post_init__(self) -> None:
        if self.points.shape != (len(self.names), 3):
            raise InputError(
                f"{len(self.names)} landmark names need points of shape ({len(self.names)}, 3), "
                f"but got {self.points.shape}."
            )
        object.__setattr__(self, "origins", self.origins or (Origin.PLACED,) * len(self.names))

    @property
    def placed(self) -> Array:
        return np.isfinite(self.points.sum(axis=1))

    def only_placed(self) -> "Landmarks":
        names, origins = (tuple(compress(values, self.placed)) for values in (self.names, self.origins))
        return Landmarks(names, self.points[self.placed], origins)

    def without(self, *origins: Origin) -> "Landmarks":
        """With the points of these origins missing."""
        unwanted = np.isin(self.origins, origins)[:, None]
        return Landmarks(self.names, np.where(unwanted, np.nan, self.points), self.origins)

    def completed_by(self, estimates: Array) -> "Landmarks":
        origins = (
            own if placed else Origin.ESTIMATED for own, placed in zip(self.origins, self.placed, strict=True)
        )
        return Landmarks(self.names, np.where(self.placed[:, None], self.points, estimates), tuple(origins))

    def __getitem__(self, name: str) -> Array:
        return self.points[self.names.index(name)]
