"""What was seen, what was inferred and what was removed. It travels with every result."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from .vectors import Array


class Status(IntEnum):
    """From most to least known, so the larger of two is the safe one. The numbers are saved in files."""

    SEEN = 0  # the input holds this place
    INFERRED = 1  # the model's guess: beyond the scan, masked, or where the input has no bone
    REMOVED = 2  # taken out of the scan to protect the person


@dataclass(frozen=True, eq=False)
class Record:
    """The `Status` of each vertex of a mesh. Indexing gives the record of some of them.

    Attributes:
        status: (n,) unsigned bytes.
    """

    status: Array

    @classmethod
    def of(cls, inferred: Array, removed: Array | bool = False) -> "Record":
        """From (n,) booleans. What is neither was seen."""
        status = np.where(removed, Status.REMOVED, np.where(inferred, Status.INFERRED, Status.SEEN))
        return cls(status.astype(np.uint8))

    @classmethod
    def uniform(cls, count: int, status: Status) -> "Record":
        return cls(np.full(count, status, np.uint8))

    @property
    def seen(self) -> Array:
        """(n,) booleans."""
        return self.status == Status.SEEN

    @property
    def inferred(self) -> Array:
        """(n,) booleans: all that was not seen, and so also what was removed."""
        return self.status != Status.SEEN

    @property
    def removed(self) -> Array:
        """(n,) booleans."""
        return self.status == Status.REMOVED

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, vertices: Array | slice) -> "Record":
        return Record(self.status[vertices])

    def __repr__(self) -> str:
        counts = np.bincount(self.status, minlength=len(Status))
        return f"<Record: {', '.join(f'{counts[one]:,} {one.name.lower()}' for one in Status)}>"


@dataclass(frozen=True, eq=False)
class Coverage:
    """The record of a segmentation, in coarse cells of its own, so that cropping and resampling keep it."""

    status: Array  # (i, j, k) unsigned bytes; nothing beyond the cells was seen
    affine: Array  # from a cell's index to RAS millimetres

    def at(self, points: Array) -> Record:
        inverse = np.linalg.inv(self.affine)
        cells = np.rint(points @ inverse[:3, :3].T + inverse[:3, 3]).astype(int)
        inside = ((cells >= 0) & (cells < self.status.shape)).all(axis=1)
        status = np.full(len(points), Status.INFERRED, np.uint8)
        status[inside] = self.status[tuple(cells[inside].T)]
        return Record(status)

    def moved_by(self, matrix: Array) -> "Coverage":
        return replace(self, affine=matrix @ self.affine)
