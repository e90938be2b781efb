"""Named points."""

from dataclasses import dataclass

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

    def __getitem__(self, name: str) -> Array:
        return self.points[self.names.index(name)]
