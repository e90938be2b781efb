"""What was seen, inferred and removed, on nodes. It follows them through scenes and files."""

from __future__ import annotations

import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

import FaceReconstructionLib as lib

Node = Any
_DEFACED, _RECORD = "FaceReconstruction.Defaced", "FaceReconstruction.Record"
_RELEASED_INFERRED = "FaceReconstruction.Inferred"  # version 0.1's bits, on a completed skull


def markModel(node: Node, surface: lib.Surface) -> None:
    """In attributes, since the mesh's arrays are lost when Slicer saves it as PLY, OBJ or STL."""
    from FaceReconstructionLib.io.marks import packed

    for name in (_DEFACED, _RECORD, _RELEASED_INFERRED):
        node.RemoveAttribute(name)
    node.SetAttribute(_DEFACED, json.dumps(bool(surface.defaced)))
    if surface.record is not None:
        node.SetAttribute(_RECORD, packed(status=surface.record.status, mesh=np.array(_topology(surface))))


def withModelMarks(node: Node, surface: lib.Surface) -> lib.Surface:
    """`surface` is the node's mesh, with the record that its arrays hold, if they do."""
    from FaceReconstructionLib.geometry.record import Record, Status
    from FaceReconstructionLib.io.marks import unpacked

    if node.GetAttribute(_DEFACED) is None and (saved := _savedMesh(node)) is not None:
        defaced, record, topology = saved.defaced, saved.record, _topology(saved)
    else:
        defaced, record, topology = isDefaced(node), None, _topology(surface)
        if text := node.GetAttribute(_RECORD):
            status, mesh = unpacked(text, "status", "mesh") or (np.full(1, Status.INFERRED), np.array(0))
            record, topology = Record(status), int(mesh)
        elif text := node.GetAttribute(_RELEASED_INFERRED):
            bits = np.frombuffer(bytes.fromhex(json.loads(text)), np.uint8)
            record = Record.of(np.unpackbits(bits, count=len(surface.vertices)) > 0)
    if record is not None and topology != _topology(surface):  # remeshed: any part may be the guess
        record = Record.uniform(len(surface.vertices), Status.SEEN if record.seen.all() else Status.INFERRED)
    return replace(surface, defaced=defaced, record=surface.record or record)


def withVolumeMarks(node: Node, volume: lib.Volume) -> lib.Volume:
    """For a segmentation's file that was loaded as a volume."""
    from FaceReconstructionLib.io.marks import with_marks
    from FaceReconstructionLib.io.volumes.segmentations import read_segments

    path = _fileOf(node)
    return volume if path is None else with_marks(volume, [segment.tags for segment in read_segments(path)])


def isDefaced(node: Node) -> bool:
    if node.IsA("vtkMRMLSegmentationNode"):
        segments = node.GetSegmentation()
        return any(segments.GetSegment(one).HasTag(_DEFACED) for one in segments.GetSegmentIDs())
    if text := node.GetAttribute(_DEFACED):
        return bool(json.loads(text))
    saved = _savedMesh(node)
    return saved is not None and saved.defaced


def keepMarksOfLoadedModels() -> None:
    """Slicer reads no marks from a mesh's header, and a saved scene has its own copy of the file."""

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def added(scene: Any, event: str, node: Node) -> None:
        if node.IsA("vtkMRMLModelNode"):
            observers: list[int] = []
            observers.append(node.AddObserver("ModifiedEvent", lambda model, _: changed(model, observers)))

    def changed(node: Node, observers: list[int]) -> None:
        if node.GetPolyData() is None or node.GetStorageNode() is None:  # it is still being loaded
            return
        node.RemoveObserver(observers[0])
        if node.GetAttribute(_DEFACED) is None and (saved := _savedMesh(node)) is not None:
            from FaceReconstructionLib.geometry.meshing.polydata import surface_from_polydata

            own = surface_from_polydata(node.GetPolyData())  # Slicer's readers may number vertices anew
            markModel(node, replace(own, defaced=saved.defaced, record=saved.record_near(own.vertices)))

    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, added)


def _fileOf(node: Node) -> Path | None:
    storage = node.GetStorageNode()
    path = Path(storage.GetFileName() or "") if storage else Path()
    return path if path.is_file() else None


def _savedMesh(node: Node) -> lib.Surface | None:
    """What the node was loaded from, if that is a file with our marks."""
    path = _fileOf(node) if node.IsA("vtkMRMLModelNode") else None
    if path is None:  # before the imports, since every model of every scene comes here
        return None
    from FaceReconstructionLib.io.meshes.marks import has_marks
    from FaceReconstructionLib.io.meshes.reading import read_surface

    return read_surface(path) if has_marks(path) else None


def _topology(surface: lib.Surface) -> int:
    """The same wherever the mesh is moved, and however its triangles are wound."""
    corners = np.sort(surface.triangles, axis=1).astype("<i8")
    return zlib.crc32(corners.tobytes(), len(surface.vertices))
