"""Binary glTF, as phones and photogrammetry save it. VTK's reader crashes the process on a damaged file."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...errors import InputError
from ...geometry.surface import Surface, fan_corners, joined
from ...geometry.vectors import Array
from .ply import strip_triangles

_START = struct.Struct("<4s3I4s")  # the file's mark, version and size; the size and mark of its JSON
_CHUNK_HEADER_BYTES = 8
_PACKINGS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression"}
_NUMBERS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_LARGEST_M = 3.0  # no anatomy is larger


def glb_counts(path: Path) -> list[int]:
    """Of vertices and of triangles, as the file promises them."""
    accessors = _contents(path)[0]["accessors"]
    return [one["count"] // 3 if one["type"] == "SCALAR" else one["count"] for one in accessors]


def read_glb(path: Path) -> Surface:
    """Its scene as one mesh. A damaged file raises `ValueError`, `LookupError` or `TypeError`."""
    contents, start = _contents(path)
    data = np.fromfile(path, np.uint8, offset=start)
    pieces = [Surface(np.zeros((0, 3)), np.zeros((0, 3), int))]
    for mesh, matrix in _placed_meshes(contents):
        for part in mesh["primitives"]:
            points = _values(contents, data, part["attributes"]["POSITION"], 3)
            corners = np.arange(len(points))
            if "indices" in part:
                corners = corners[_values(contents, data, part["indices"], 1).ravel()]
            triangles = _triangles(corners, part.get("mode", _TRIANGLES))
            piece = Surface(points @ matrix[:3, :3].T + matrix[:3, 3], triangles)
            pieces.append(piece.inside_out() if np.linalg.det(matrix) < 0 else piece)
    return joined(*pieces)


def glb_units(surface: Surface) -> str:
    """glTF is in metres by its standard, but converters write a mesh's millimetres as they are."""
    return "m" if np.ptp(surface.vertices, axis=0).max() < _LARGEST_M else "mm"


def _contents(path: Path) -> tuple[Any, int]:
    """The JSON, and where the binary data starts."""
    with path.open("rb") as file:
        mark, _, size, text_size, _ = _START.unpack(file.read(_START.size).ljust(_START.size))
        if mark != b"glTF" or not text_size < size <= path.stat().st_size:
            raise ValueError("not a whole GLB file")
        contents = dict(json.loads(file.read(text_size)))
    if _PACKINGS.intersection(contents.get("extensionsRequired", ())):
        raise InputError(f"{path} is a compressed GLB. Export it again without mesh compression.")
    return contents, _START.size + text_size + _CHUNK_HEADER_BYTES


def _placed_meshes(contents: Any) -> Iterator[tuple[Any, Array]]:
    unvisited = dict(enumerate(contents["nodes"]))  # a node that is its own ancestor is then a damage
    waiting = [(index, np.eye(4)) for index in contents["scenes"][contents.get("scene", 0)]["nodes"]]
    while waiting:
        index, parent = waiting.pop(0)
        node = dict(unvisited.pop(index))
        matrix = parent @ _matrix(node)
        waiting += [(child, matrix) for child in node.get("children", ())]
        if "mesh" in node:
            yield contents["meshes"][node["mesh"]], matrix


def _matrix(node: dict[str, Any]) -> Array:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _values(contents: Any, data: Array, index: int, width: int) -> Array:
    accessor = contents["accessors"][index]
    view, kind = (
        contents["bufferViews"][accessor["bufferView"]],
        np.dtype(_NUMBERS[accessor["componentType"]]),
    )
    if "sparse" in accessor or "uri" in contents["buffers"][view["buffer"]]:
        raise ValueError("values that are kept elsewhere")
    own = data[view.get("byteOffset", 0) :][: view["byteLength"]]
    strides = view.get("byteStride", width * kind.itemsize), kind.itemsize
    values: Array = np.ndarray((accessor["count"], width), kind, own, accessor.get("byteOffset", 0), strides)
    return values / np.iinfo(kind).max if accessor.get("normalized") else values


def _triangles(corners: Array, mode: int) -> Array:
    """Points and lines give none."""
    sizes = np.array([len(corners)])
    if mode == _STRIP:
        return strip_triangles(corners, sizes)
    if mode == _FAN:
        return corners[fan_corners(sizes)]
    return corners.reshape(-1, 3) if mode == _TRIANGLES else np.zeros((0, 3), int)
