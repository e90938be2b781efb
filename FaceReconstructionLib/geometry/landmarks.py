"""Named points."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..errors import InputError
from .vectors import Array


@dataclass(frozen=True, eq=False)
class Landmarks:
    names: tuple[str, ...]
    points: Array  # (n, 3); NaN marks a missing point

    def __post_init__(self) -> None:
        if self.points.shape != (len(self.names), 3):
            raise InputError(
                f"{len(self.names)} landmark names need points of shape ({len(self.names)}, 3), "
                f"but got {self.points.shape}."
            )

    @property
    def placed(self) -> Array:
        return np.isfinite(self.points.sum(axis=1))

    def only_placed(self) -> "Landmarks":
        return Landmarks(tuple(compress(self.names, self.placed)), self.points[self.placed])

    def __getitem__(self, name: str) -> Array:
        return self.points[self.names.index(name)]
