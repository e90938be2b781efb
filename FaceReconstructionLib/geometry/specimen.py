"""One subject of a study."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from ..errors import check_type
from .landmarks import Landmarks
from .surface import Surface


@dataclass(frozen=True, eq=False)
class Specimen:
    """One subject for `build`, with a surface, landmarks, or both.

    Attributes:
        name: Its id in the table of attributes, and the name of its files in the results.
        surface: Its mesh in RAS millimetres, in any pose; None in a study of landmarks alone.
        landmarks: Points in the same frame. One subject's are enough, if all have meshes.

    Raises:
        InputError: A part is of another type, such as a path.

    Example:
        ```python
        jo = fr.Specimen("Jo", fr.read_surface("jo.ply"), fr.read_landmarks("jo.mrk.json"))
        ```
    """

    name: str
    surface: Surface | None
    landmarks: Landmarks | None = None

    def __post_init__(self) -> None:
        check_type(self.name, str, "name", "a text")
        check_type(self.surface, Surface | None, "surface", "a Surface or None")
        check_type(self.landmarks, Landmarks | None, "landmarks", "Landmarks or None")

    def __repr__(self) -> str:
        mesh = "no mesh" if self.surface is None else f"{len(self.surface.vertices):,} vertices"
        count = 0 if self.landmarks is None else self.landmarks.placed.sum()
        return f"<Specimen {self.name}: {mesh}, {count} landmarks>"


class Specimens(Protocol):
    """A list, or a folder that reads each one when asked."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Specimen: ...

    def __iter__(self) -> Iterator[Specimen]: ...


def reader_of(specimens: Specimens, index: int) -> Callable[[], Specimen]:
    """What another process needs to get one specimen: its files if it has any, or else itself."""
    only = getattr(specimens, "only", None)
    return only(index) if only else partial(replace, specimens[index])
