"""A mesh's marks as text, for programs that keep text beside a mesh but may lose its arrays."""

import base64
import io
import json
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np

from ..record import Record, Status
from ..vectors import Array

DEFACED = "FaceReconstruction.Defaced"
"""In a mesh's header or a segment's tags: this is from a scan whose face was removed."""
RECORD = "FaceReconstruction.Record"


def packed(**arrays: Array) -> str:
    """As one word, with none of the characters that part a segment's tags."""
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
    return base64.b64encode(file.getvalue()).decode()


def unpacked(text: str, *names: str) -> list[Array] | None:
    """The arrays of these names. None if the text has been damaged."""
    try:
        with np.load(io.BytesIO(base64.b64decode(text))) as arrays:
            return [arrays[name] for name in names]
    except (ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error):
        return None


def tags_of_mesh(defaced: bool, record: Record | None, triangles: Array) -> dict[str, str]:
    tags = {DEFACED: json.dumps(bool(defaced))}
    if record is not None:
        tags[RECORD] = packed(status=record.status, mesh=np.array(_topology(triangles, len(record))))
    return tags


def record_in(tags: Mapping[str, str], triangles: Array, count: int) -> Record | None:
    """For a mesh of `count` vertices. If it was remeshed, or the text damaged, any part may be the guess."""
    if RECORD not in tags:
        return None
    stored = unpacked(tags[RECORD], "status", "mesh")
    if stored is None:
        return Record.uniform(count, Status.INFERRED)
    record = Record(stored[0])
    if int(stored[1]) == _topology(triangles, count):
        return record
    return Record.uniform(count, Status.SEEN if record.seen.all() else Status.INFERRED)


def _topology(triangles: Array, count: int) -> int:
    """The same wherever the mesh is moved, and however its triangles are wound."""
    return zlib.crc32(np.sort(triangles, axis=1).astype("<i8").tobytes(), count)
