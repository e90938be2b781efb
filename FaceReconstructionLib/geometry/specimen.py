"""One subject of a study."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from .landmarks import Landmarks
from .surface import Surface


@dataclass(frozen=True, eq=False)
class Specimen:
    """It has a surface, landmarks, or both."""

    name: str
    surface: Surface | None
    landmarks: Landmarks | None = None


class Specimens(Protocol):
    """A list, or a folder that reads each one when asked."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Specimen: ...

    def __iter__(self) -> Iterator[Specimen]: ...
