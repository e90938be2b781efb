"""What was seen, what was inferred and what was removed. It travels with every result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from .cloud import search_tree
from .vectors import Array, length

_CELL_MM = 3.0


class Status(IntEnum):
    """From most to least known, so the larger of two is the safe one. The numbers are saved in files."""

    SEEN = 0  # the input holds this place
    INFERRED = 1  # the model's guess: beyond the scan, masked, or where the input has no bone
    REMOVED = 2  # taken out of the scan to protect the person


@dataclass(frozen=True, eq=False)
class Record:
    """The `Status` of each vertex of a mesh. Indexing gives the record of some of them.

    Attributes:
        status: (n,) unsigned bytes: 0 seen, 1 inferred, 2 removed.

    Example:
        ```python
        fr.fit("head.nii.gz").skull.record.inferred.mean()
        ```
    """

    status: Array

    @classmethod
    def of(cls, inferred: Array, removed: Array | bool = False) -> "Record":
        """From (n,) booleans. What is neither was seen."""
        status = np.where(removed, Status.REMOVED, np.where(inferred, Status.INFERRED, Status.SEEN))
        return cls(status.astype(np.uint8))

    @classmethod
    def in_maps(cls, maps: Mapping[str, Array]) -> "Record | None":
        """From a mesh's named values. A filter may have blended them, and any share of a guess is a guess."""
        removed = maps["removed"] > 0 if "removed" in maps else False
        if "inferred" in maps:
            return cls.of(maps["inferred"] > 0, removed)
        if "supported" in maps and "removed" in maps:  # all that a skin saved by version 0.1 has
            return cls.of(maps["supported"] < 1, removed)
        return None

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

    @classmethod
    def of(cls, shows: Callable[[Array], Array], around: Array, grid: Array) -> "Coverage":
        """Over the box of the points `around`, with cells of whole voxels of the matrix `grid`.

        A cell was seen if `shows` is true at all its corners, so the face of a cut is never taken for data.
        """
        strides = np.maximum(np.round(_CELL_MM / length(grid[:3, :3].T)), 1)
        affine = grid @ np.diag([*strides, 1])
        inverse = np.linalg.inv(affine)
        indices = around @ inverse[:3, :3].T + inverse[:3, 3]
        low, high = np.floor(indices.min(axis=0)) - 1, np.ceil(indices.max(axis=0)) + 1
        corners = np.moveaxis(np.indices(tuple((high - low + 1).astype(int))), 0, -1) + low
        seen = shows(corners.reshape(-1, 3) @ affine[:3, :3].T + affine[:3, 3]).reshape(corners.shape[:3])
        seen = seen[1:] & seen[:-1]
        seen = seen[:, 1:] & seen[:, :-1]
        seen = seen[:, :, 1:] & seen[:, :, :-1]
        affine[:3, 3] += affine[:3, :3] @ (low + 0.5)
        return cls(Record.of(~seen).status, affine)

    @classmethod
    def near(cls, vertices: Array, record: Record) -> "Coverage":
        """Each place as the nearest of these vertices."""
        some = slice(None, None, max(len(vertices) // 4000, 1))  # about as far apart as the cells
        tree, seen = search_tree(vertices[some]), record.seen[some]
        return cls.of(lambda points: seen[tree.query(points, eps=0.5)[1]], vertices, np.eye(4))

    def at(self, points: Array) -> Record:
        inverse = np.linalg.inv(self.affine)
        cells = np.rint(points @ inverse[:3, :3].T + inverse[:3, 3]).astype(int)
        inside = ((cells >= 0) & (cells < self.status.shape)).all(axis=1)
        status = np.full(len(points), Status.INFERRED, np.uint8)
        status[inside] = self.status[tuple(cells[inside].T)]
        return Record(status)

    def moved_by(self, matrix: Array) -> "Coverage":
        return replace(self, affine=matrix @ self.affine)
