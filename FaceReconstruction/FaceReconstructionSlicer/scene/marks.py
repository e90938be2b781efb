"""What was seen, inferred and removed, on nodes. It follows them through scenes and files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

import FaceReconstructionLib as fr

from ..state.fields import Node
from ..state.nodes import MarkedState


def markModel(node: Node, surface: fr.Surface) -> None:
    """In attributes, since the mesh's arrays are lost when Slicer saves it as PLY, OBJ or STL."""
    tags = surface.tags
    for name in surface.TAG_NAMES:
        node.SetAttribute(name, tags.get(name))  # None removes it


def withModelMarks(node: Node, surface: fr.Surface) -> fr.Surface:
    """`surface` is the node's mesh, with the record that its arrays hold, if they do."""
    if (saved := _marksInFile(node)) is not None:
        return surface.with_tags(saved.tags)
    return surface.with_tags({name: text for name in surface.TAG_NAMES if (text := node.GetAttribute(name))})


def withVolumeMarks(node: Node, volume: fr.Volume) -> fr.Volume:
    """For a segmentation's file that was loaded as a volume."""
    path = _fileOf(node)
    return volume if path is None else fr.Segments.read(path).marking(volume)


def segmentsOf(node: Node) -> fr.Segments:
    """As the library's, by which it tells what each one is."""
    segments = []
    for segmentId in node.GetSegmentation().GetSegmentIDs():
        segment, text = node.GetSegmentation().GetSegment(segmentId), vtk.reference("")
        tags = {name: str(text) for name in fr.Segments.TAG_NAMES if segment.GetTag(name, text)}
        colour = tuple(round(255 * channel) for channel in segment.GetColor())
        segments.append(fr.Segment(segmentId, segment.GetName(), colour, tags=tags))
    return fr.Segments(tuple(segments))


def isDefaced(node: Node) -> bool:
    if node.IsA("vtkMRMLSegmentationNode"):
        return segmentsOf(node).defaced
    saved = _marksInFile(node)
    return saved.defaced if saved else bool(MarkedState(node).defaced)


@vtk.calldata_type(vtk.VTK_OBJECT)
def markOnceLoaded(scene: Any, event: str, node: Node) -> None:
    """Slicer reads no marks from a mesh's header, and a saved scene has its own copy of the file."""

    def changed(model: Node, event: str) -> None:
        if model.GetPolyData() is None or model.GetStorageNode() is None:  # it is still being loaded
            return
        model.RemoveObserver(observer)
        if (saved := _marksInFile(model)) is not None:  # Slicer's readers may number vertices anew
            markModel(model, fr.Surface.from_polydata(model.GetPolyData()).with_marks_of(saved))

    if node.IsA("vtkMRMLModelNode"):
        observer = node.AddObserver("ModifiedEvent", changed)


def migrateMarks() -> None:
    """Release 0.1 kept a completed skull's record as bits."""
    for node in slicer.util.getNodesByClass("vtkMRMLModelNode"):
        state = MarkedState(node)
        if state.inferred and node.GetPolyData() is not None:
            skull = fr.Surface.from_polydata(node.GetPolyData())
            bits = np.unpackbits(
                np.frombuffer(bytes.fromhex(state.inferred), np.uint8), count=len(skull.vertices)
            )
            markModel(node, replace(skull, defaced=bool(state.defaced), record=fr.Record.of(bits > 0)))
            state.inferred = ""


def _fileOf(node: Node) -> Path | None:
    storage = node.GetStorageNode()
    path = Path(storage.GetFileName() or "") if storage else Path()
    return path if path.is_file() else None


def _marksInFile(node: Node) -> fr.Surface | None:
    """For a model that has no marks of its own yet: the mesh that it was loaded from, if that has any."""
    if not node.IsA("vtkMRMLModelNode") or MarkedState(node).defaced is not None:
        return None
    path = _fileOf(node)
    return fr.read_surface(path) if path and fr.has_marks(path) else None
