"""Points as a file lists them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Point:
    name: str
    position: Sequence[float] | None
    description: str = ""
    skipped: bool = False  # on purpose, as against not yet reached


@dataclass(frozen=True)
class PointList:
    points: list[Point]
    is_ras: bool | None = None  # None where the format does not say
