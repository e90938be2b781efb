"""Binary glTF with a grey for each vertex, for viewers and browsers."""

import json
import struct
from pathlib import Path

import numpy as np

from ...geometry.procrustes import Pose
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ..frames import LPS_FLIP

_TO_GLTF = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]]) / 1000  # left, up and forward, in metres
_FLOAT, _UNSIGNED = 5126, 5125


def write_glb(path: Path, surface: Surface, normals: Array, tones: Array, upright: Pose, name: str) -> None:
    """The vertices are in LPS millimetres, as in our other meshes, and their node stands them upright.

    `upright` takes the head's own right, forward and up to where the surface is.
    """
    back, matrix = upright.inverse(), np.eye(4)
    matrix[:3] = _TO_GLTF @ np.column_stack([back.rotation * LPS_FLIP, back.translation])
    columns = {
        "POSITION": surface.vertices * LPS_FLIP,
        "NORMAL": normals * LPS_FLIP,
        "COLOR_0": tones[:, None].repeat(3, axis=1),
    }
    arrays = [*(values.astype("<f4") for values in columns.values()), surface.triangles.astype("<u4").ravel()]
    ends = np.cumsum([array.nbytes for array in arrays]).tolist()
    accessors = [
        {"bufferView": index, "componentType": _FLOAT, "type": "VEC3", "count": len(array)}
        for index, array in enumerate(arrays)
    ]
    accessors[0] |= {"min": arrays[0].min(axis=0).tolist(), "max": arrays[0].max(axis=0).tolist()}
    accessors[-1] |= {"componentType": _UNSIGNED, "type": "SCALAR"}
    attributes = {column: index for index, column in enumerate(columns)}
    contents = {
        "asset": {"version": "2.0", "generator": "FaceReconstruction"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": name, "mesh": 0, "matrix": matrix.T.ravel().tolist()}],
        "meshes": [{"primitives": [{"attributes": attributes, "indices": len(columns), "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.65}}],
        "accessors": accessors,
        "bufferViews": [
            {"buffer": 0, "byteOffset": end - array.nbytes, "byteLength": array.nbytes}
            for array, end in zip(arrays, ends, strict=True)
        ],
        "buffers": [{"byteLength": ends[-1]}],
    }
    text = json.dumps(contents).encode()
    chunks = {b"JSON": text + b" " * (-len(text) % 4), b"BIN\0": b"".join(one.tobytes() for one in arrays)}
    body = b"".join(struct.pack("<I4s", len(data), mark) + data for mark, data in chunks.items())
    path.write_bytes(struct.pack("<4s2I", b"glTF", 2, 12 + len(body)) + body)
