"""The marks of a mesh file, in whatever way its format holds them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...geometry.cloud import search_tree
from ...geometry.meshing.tags import DEFACED, unpacked
from ...geometry.record import Record, Status
from ...geometry.surface import Surface
from ...parameters import public
from ..marks import INFERRED
from .ply import read_ply

STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("status", "<u2")])
"""The two spare bytes of each facet hold the `Status` of its corners, in two bits each."""
STL_SHIFTS = np.array([0, 2, 4])
OBJ_RECORD = "FaceReconstruction.Record"
_HEADER_BYTES = 16384
_STL_HEADER_BYTES = 84


@public
def has_marks(path: str | Path) -> bool:
    """Whether a mesh file says that it is defaced or partly inferred. Only its header is read.

    Args:
        path: A mesh in any format.

    Returns:
        True if another program's reader would lose something that `read_surface` keeps.

    Raises:
        OSError: The file cannot be opened.

    Example:
        ```python
        fitted = [path for path in Path("meshes").glob("*.ply") if fr.has_marks(path)]
        ```
    """
    header = _header(Path(path))
    return (
        b"FaceReconstruction." in header
        or re.search(rb"property \w+ (inferred|removed)\b", header) is not None
    )


def with_marks_of(path: Path, surface: Surface) -> Surface:
    """`surface` is what the file holds, still in the file's own frame and unit."""
    header, kind = _header(path), path.suffix.lower()
    is_tagged, record = INFERRED.encode() in header, None
    if kind in (".vtk", ".vtp"):
        record = surface.record
    elif kind == ".ply" and has_marks(path):
        record = Record.in_maps(read_ply(path).per_vertex)
    elif kind == ".obj" and is_tagged:
        record = _obj_record(path)
    elif kind == ".stl" and is_tagged:
        record = _stl_record(path, surface)
    count = len(surface.vertices)
    is_lost = is_tagged and (record is None or record.seen.all())
    if is_lost or (record is not None and len(record) != count):
        record = Record.uniform(count, Status.INFERRED)
    is_defaced = DEFACED.encode() in header or (record is not None and bool(record.removed.any()))
    return replace(surface, defaced=is_defaced, record=record)


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _obj_record(path: Path) -> Record | None:
    lines = re.findall(rf"# {OBJ_RECORD} (\S+)", path.read_text(encoding="utf-8", errors="replace"))
    stored = unpacked("".join(lines), "status")
    return Record(stored[0]) if stored else None


def _stl_record(path: Path, surface: Surface) -> Record | None:
    """STL has no vertices, only corners, so each is found by its place."""
    body = path.read_bytes()[_STL_HEADER_BYTES:]
    if not body or len(body) % STL_FACET.itemsize:
        return None
    facets = np.frombuffer(body, STL_FACET)
    status = (facets["status"][:, None] >> STL_SHIFTS & 3).clip(0, max(Status)).astype(np.uint8)
    nearest = search_tree(np.nan_to_num(facets["corners"]).reshape(-1, 3)).query(surface.vertices)[1]
    return Record(status.ravel()[nearest])
