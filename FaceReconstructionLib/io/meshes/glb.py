"""Binary glTF, as phones and photogrammetry save it."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...geometry.surface import Surface, joined

_PACKINGS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_mesh_quantization"}
_MODES = set(range(7))  # from points to fans of triangles
_LARGEST_M = 3.0  # no anatomy is larger


def glb_counts(path: Path) -> list[int]:
    """Of vertices and of triangles, as the file promises them. A damaged one raises `ValueError`."""
    with path.open("rb") as file:
        magic, _, size, text_size, _ = struct.unpack("<4s3I4s", file.read(20).ljust(20))
        if magic != b"glTF" or size > path.stat().st_size:
            raise ValueError("not a whole GLB file")
        contents = json.loads(file.read(text_size))
    if _PACKINGS.intersection(contents.get("extensionsRequired", ())):
        raise InputError(f"{path} is a compressed GLB. Export it again without mesh compression.")
    modes = {part.get("mode", 0) for mesh in contents["meshes"] for part in mesh["primitives"]}
    if not modes <= _MODES:
        raise ValueError("a kind of cell on which VTK would crash")
    return [one["count"] // 3 if one["type"] == "SCALAR" else one["count"] for one in contents["accessors"]]


def scene_surface(scene: Any) -> Surface:
    """All the meshes that VTK's reader has placed in a scene, as one."""
    from ...geometry.meshing.polydata import surface_from_polydata

    pieces, cursor = [Surface(np.zeros((0, 3)), np.zeros((0, 3), int))], scene.NewIterator()
    while not cursor.IsDoneWithTraversal():
        pieces.append(surface_from_polydata(cursor.GetCurrentDataObject()))
        cursor.GoToNextItem()
    return joined(*pieces)


def glb_units(surface: Surface) -> str:
    """glTF is in metres by its standard, but converters write a mesh's millimetres as they are."""
    return "m" if np.ptp(surface.vertices, axis=0).max() < _LARGEST_M else "mm"
