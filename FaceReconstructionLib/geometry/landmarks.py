"""Named points."""

import re
from collections.abc import Sized
from dataclasses import dataclass
from enum import StrEnum
from itertools import compress

import numpy as np

from ..errors import InputError, check_type
from .record import Record
from .vectors import Array

_MARK = re.compile(r" ?\[(automatic|estimated) at (-?[\d.]+) (-?[\d.]+) (-?[\d.]+)\]")
_UNMOVED_MM = 0.002  # the mark has three decimals


class Origin(StrEnum):
    """Who placed a landmark. Files and Slicer's point lists keep it as a mark in the point's description.

    The mark holds the position, so once someone moves the point, in whatever program, it no longer applies.

    Example:
        ```python
        description = fr.Origin.AUTOMATIC.mark("The tip of the nose.", point)
        fr.Origin.of(description, point + 1)  # placed
        ```
    """

    PLACED = "placed"  # by the user
    AUTOMATIC = "automatic"  # by us, on the surface
    ESTIMATED = "estimated"  # by us, where the scan has no surface or the user left the point out

    @classmethod
    def of(cls, description: str, point: Array) -> "Origin":
        """That of a point (3,) with this description."""
        mark = _MARK.search(description)
        if mark and np.allclose(np.array(mark.groups()[1:], float), point, rtol=0, atol=_UNMOVED_MM):
            return cls(mark[1])
        return cls.PLACED

    def mark(self, description: str, point: Array) -> str:
        """The description of a point (3,), with this origin in place of any other."""
        plain = _MARK.sub("", description)
        if self is Origin.PLACED or not np.isfinite(point).all():
            return plain
        return "{} [{} at {:.3f} {:.3f} {:.3f}]".format(plain, self, *point).strip()


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Named points, each with who placed it. `landmarks[name]` gives one point, (3,).

    Attributes:
        names: n names.
        points: (n, 3), in RAS millimetres. NaN marks a missing point.
        origins: For each point "placed" (by the user, and the default), "automatic" (by us, on what was
            seen) or "estimated" (by us, where nothing was).

    Raises:
        InputError: There is not one point for each name.

    Example:
        ```python
        marks = fr.fit("head.nii.gz").landmarks
        marks["skin_nasion"]
        marks.without("estimated").only_placed()
        ```
    """

    names: tuple[str, ...]
    points: Array
    origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_type(self.names, Sized, "names", "a list of names")
        object.__setattr__(self, "points", np.asarray(self.points))
        if self.points.shape != (len(self.names), 3):
            raise InputError(
                f"{len(self.names)} landmark names need points of shape ({len(self.names)}, 3), "
                f"but got {self.points.shape}."
            )
        object.__setattr__(self, "origins", self.origins or (Origin.PLACED,) * len(self.names))

    def __repr__(self) -> str:
        estimated = np.count_nonzero(self.placed & np.isin(self.origins, Origin.ESTIMATED))
        missing = np.count_nonzero(~self.placed)
        return f"<Landmarks: {len(self.names)} points, {estimated} estimated, {missing} missing>"

    @property
    def placed(self) -> Array:
        """(n,) booleans: which points are not missing."""
        return np.isfinite(self.points.sum(axis=1))

    def only_placed(self) -> "Landmarks":
        """Without the names whose points are missing."""
        names, origins = (tuple(compress(values, self.placed)) for values in (self.names, self.origins))
        return Landmarks(names, self.points[self.placed], origins)

    def without(self, *origins: str) -> "Landmarks":
        """With the points of these origins missing."""
        unwanted = np.isin(self.origins, origins)[:, None]
        return Landmarks(self.names, np.where(unwanted, np.nan, self.points), self.origins)

    def marked_by(self, record: Record) -> "Landmarks":
        """With our own points estimated where `record` says inferred, and missing where it says removed."""
        ours = ~np.isin(self.origins, Origin.PLACED)
        guessed = ours & record.inferred
        origins = (
            Origin.ESTIMATED if guess else own for own, guess in zip(self.origins, guessed, strict=True)
        )
        points = np.where((ours & record.removed)[:, None], np.nan, self.points)
        return Landmarks(self.names, points, tuple(origins))

    def completed_by(self, estimates: Array) -> "Landmarks":
        """With each missing point taken from `estimates` (n, 3), and marked as estimated."""
        origins = (
            own if placed else Origin.ESTIMATED for own, placed in zip(self.origins, self.placed, strict=True)
        )
        return Landmarks(self.names, np.where(self.placed[:, None], self.points, estimates), tuple(origins))

    def __getitem__(self, name: str) -> Array:
        return self.points[self.names.index(name)]
