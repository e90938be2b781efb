"""PLY. VTK's reader crashes the whole process, and so Slicer, on a damaged file, and drops vertex values."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...geometry.surface import fan_corners
from ...geometry.vectors import Array

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True)
class _Property:
    name: str
    kind: np.dtype
    length: np.dtype | None  # the kind of the count before each list; None for a single value


@dataclass(frozen=True, eq=False)
class PlyFile:
    vertices: Array
    triangles: Array
    per_vertex: dict[str, Array]  # all but the position


def read_ply(path: Path) -> PlyFile:
    """Polygons and strips become triangles. A damaged file raises `ValueError` or `LookupError`."""
    header, body = re.split(rb"end_header *\r?\n", path.read_bytes(), maxsplit=1)
    lines = [line.split() for line in header.decode("latin-1").splitlines()]
    (layout,) = (words[1] for words in lines if words[:1] == ["format"])
    if layout == "ascii":  # it is then a binary file in which every value is a double
        body = np.array(body.split(), float).tobytes()

    def kind(name: str) -> np.dtype:
        code = name if re.fullmatch(r"u?int(8|16|32|64)|float(32|64)", name) else _TYPES[name]
        return np.dtype(_ORDERS[layout] + np.dtype("f8" if layout == "ascii" else code).str[1:])

    elements: list[tuple[str, int, list[_Property]]] = []
    for words in lines:
        if words[:1] == ["element"]:
            elements.append((words[1], int(words[2]), []))
        elif words[:1] == ["property"]:
            elements[-1][2].append(
                _Property(words[-1], kind(words[-2]), kind(words[2]) if words[1] == "list" else None)
            )
    position, found = 0, {}
    for name, count, properties in elements:
        found[name], position = _element(body, position, count, properties)
    vertex = {name: values for name, (values, _) in found["vertex"].items()}
    with np.errstate(invalid="ignore"):  # the caller checks every index and every vertex
        points = np.column_stack([vertex.pop(axis) for axis in "xyz"]).astype(float)
        corners, sizes = _corner_lists(found.get("face", {}))
        strips = strip_triangles(*_corner_lists(found.get("tristrips", {})))
        return PlyFile(points, np.vstack([corners[fan_corners(sizes)], strips]), vertex)


def _corner_lists(element: dict[str, tuple[Array, Array]]) -> tuple[Array, Array]:
    empty = np.zeros(0, int)
    corners, sizes = element.get("vertex_indices") or element.get("vertex_index") or (empty, empty)
    return corners.astype(np.int64), sizes


def strip_triangles(corners: Array, sizes: Array) -> Array:
    """A strip ends with its list or at -1. Every second triangle of it is listed the other way round."""
    corners = np.insert(corners, np.cumsum(sizes), -1)
    places = np.arange(len(corners))
    strip_starts = np.maximum.accumulate(np.where(corners == -1, places + 1, 0))
    triangles = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
    is_second = (places - strip_starts)[:-2] % 2 == 1
    triangles[is_second] = triangles[is_second][:, [1, 0, 2]]
    # A repeated corner only joins two strips.
    return triangles[((triangles != -1) & (triangles != np.roll(triangles, 1, axis=1))).all(axis=1)]


def _element(
    body: bytes, start: int, count: int, properties: list[_Property]
) -> tuple[dict[str, tuple[Array, Array]], int]:
    """Each property's values and how many of them each row has; and where the element ends."""
    if not 0 <= count * len(properties) <= len(body) - start:
        raise ValueError("more rows than bytes")
    if not count or not properties:
        return {one.name: (np.zeros(0), np.zeros(0, int)) for one in properties}, start
    first, end = _row(body, start, properties)
    fields: list[tuple[str, np.dtype, tuple[int, ...]]] = []
    for one, values in zip(properties, first, strict=True):
        fields += [(f"{one.name} count", one.length, ())] if one.length is not None else []
        fields.append((one.name, one.kind, values.shape))
    # Usually every row is like the first, and all are read at once.
    if start + count * (end - start) <= len(body):
        rows = np.frombuffer(body, fields, count, start)
        if all((rows[name] == rows[name][0]).all() for name, _, _ in fields if name.endswith(" count")):
            sizes = {
                one.name: np.full(count, len(values)) for one, values in zip(properties, first, strict=True)
            }
            return {name: (rows[name].ravel(), own) for name, own in sizes.items()}, start + rows.nbytes
    uneven = [first]
    for _ in range(count - 1):
        row, end = _row(body, end, properties)
        uneven.append(row)
    columns = zip(properties, zip(*uneven, strict=True), strict=True)
    return {one.name: (np.concatenate(own), np.array([*map(len, own)])) for one, own in columns}, end


def _row(body: bytes, position: int, properties: list[_Property]) -> tuple[list[Array], int]:
    values = []
    for one in properties:
        count = 1
        if one.length is not None:
            count, position = (
                int(np.frombuffer(body, one.length, 1, position)[0]),
                position + one.length.itemsize,
            )
        if count < 0:
            raise ValueError("a list of negative length")
        values.append(np.frombuffer(body, one.kind, count, position))
        position += values[-1].nbytes
    return values, position
