"""How files and Slicer's nodes hold the record of what was seen, inferred and removed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..geometry.meshing.tags import DEFACED, packed, unpacked
from ..geometry.record import Coverage, Status
from ..geometry.vectors import Array
from ..geometry.volume import Volume

INFERRED = "FaceReconstruction.Inferred"
"""In a mesh's header: some of it is a guess. If the file no longer says which part, all counts as one."""
COVERAGE = "FaceReconstruction.Coverage"
"""In a segment's tags: where the scan held data."""

Grid = tuple[tuple[int, ...], Array]
"""The shape and the matrix of a segmentation's voxels."""


def tags_in(text: str) -> dict[str, str]:
    """A segment's tags, from the way that a file's header lists them."""
    return dict(re.findall(r"([^:|]+):([^|]*)", text))


def tags_of(labels: Volume, grid: Grid | None = None) -> dict[str, str]:
    """The marks of a fit's labels, for each segment. `grid` is the segmentation's, if not theirs."""
    tags = {DEFACED: "1"} if labels.defaced else {}
    if labels.coverage is not None:
        shape, affine = grid or (labels.voxels.shape, labels.affine)
        cells = labels.coverage
        tags[COVERAGE] = packed(status=cells.status, cells=cells.affine, shape=np.array(shape), grid=affine)
    return tags


def with_marks(labels: Volume, tags: Iterable[Mapping[str, str]], grid: Grid | None = None) -> Volume:
    """The labels with the marks that any of these segments' tags hold."""
    tags = list(tags)
    texts = [own[COVERAGE] for own in tags if COVERAGE in own]
    coverage = _coverage(texts[-1], grid or (labels.voxels.shape, labels.affine)) if texts else None
    return replace(labels, defaced=any(DEFACED in own for own in tags), coverage=coverage)


def _coverage(text: str, grid: Grid) -> Coverage:
    stored = unpacked(text, "status", "cells", "shape", "grid")
    if stored is None:
        return Coverage(np.full((1, 1, 1), Status.INFERRED, np.uint8), np.eye(4))
    status, cells, shape, affine = stored
    # Hardening a transform keeps the voxels and moves their grid. Cropping, resampling and
    # reversing the slices change the grid too, but leave the head where it was.
    motion = grid[1] @ np.linalg.inv(affine)
    turn = motion[:3, :3]
    is_rigid = np.allclose(turn @ turn.T, np.eye(3), atol=1e-3) and np.linalg.det(turn) > 0
    coverage = Coverage(status, cells)
    return coverage.moved_by(motion) if is_rigid and tuple(shape) == tuple(grid[0]) else coverage
