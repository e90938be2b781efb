"""One subject of a study."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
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


def reader_of(specimens: Specimens, index: int) -> Callable[[], Specimen]:
    """What another process needs to get one specimen: its files if it has any, or else itself."""
    only = getattr(specimens, "only", None)
    return only(index) if only else partial(replace, specimens[index])
