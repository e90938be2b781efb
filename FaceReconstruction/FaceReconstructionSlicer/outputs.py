"""The library's results as scene nodes."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

import FaceReconstructionLib as lib

from .inputs import Node
from .marks import markModel

SOURCE = "FaceReconstruction.Source"
"""The reference from a result to the node that it was made from."""
SKIN_COLOUR, BONE_COLOUR = (0.45, 0.75, 1.0), (0.95, 0.85, 0.55)


def checkOutputs(inputs: list[Node], *outputs: Node | None) -> None:
    chosen = [node for node in outputs if node is not None]
    for node in chosen:
        if node in inputs or chosen.count(node) > 1:
            message = _("{name} is already an input or another output. Choose a different output.")
            raise lib.InputError(message.format(name=node.GetName()))


def outputNode(node: Node | None, className: str, name: str, source: Node | None = None) -> Node:
    """`node`, or a new one if it is None or gone, in world coordinates and filed beside `source`."""
    scene = slicer.mrmlScene
    if node is None or not scene.IsNodePresent(node):
        node = scene.AddNewNodeByClass(className, scene.GenerateUniqueName(name))
    if node.IsA("vtkMRMLTransformableNode"):
        node.SetAndObserveTransformNodeID(None)
    if source is not None and scene.IsNodePresent(source):
        node.SetNodeReferenceID(SOURCE, source.GetID())
        hierarchy = scene.GetSubjectHierarchyNode()
        sourceItem = hierarchy.GetItemByDataNode(source)
        if sourceItem:
            hierarchy.CreateItem(hierarchy.GetItemParent(sourceItem), node)  # moves the item if it exists
    return node


def removeNode(node: Node) -> None:
    """Remove a node with the display and storage nodes that only it used."""
    helpers = [node.GetStorageNode()] if node.IsA("vtkMRMLStorableNode") else []
    if node.IsA("vtkMRMLDisplayableNode"):
        helpers += map(node.GetNthDisplayNode, range(node.GetNumberOfDisplayNodes()))
    for each in (node, *filter(None, helpers)):
        if slicer.mrmlScene.IsNodePresent(each):
            slicer.mrmlScene.RemoveNode(each)


def putSurface(
    node: Node, surface: lib.Surface, colour: tuple[float, ...] = BONE_COLOUR, opacity: float = 1
) -> Node:
    """The colour and opacity apply to a new node; one that is reused keeps the user's."""
    from FaceReconstructionLib.geometry.meshing.beads import drawable
    from FaceReconstructionLib.geometry.meshing.polydata import polydata_from_surface

    surface = drawable(surface)
    mesh = polydata_from_surface(surface)
    normals = numpy_to_vtk(surface.normals.astype(np.float32), deep=True)
    normals.SetName("Normals")
    mesh.GetPointData().SetNormals(normals)
    markModel(node, surface)
    node.SetAndObservePolyData(mesh)
    if node.GetDisplayNode() is None:
        node.CreateDefaultDisplayNodes()
        display = node.GetDisplayNode()
        display.SetColor(*colour)
        display.SetOpacity(opacity)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)
    return node


def putLandmarks(node: Node, landmarks: lib.Landmarks) -> Node:
    from FaceReconstructionLib.io.landmarks.point_marks import marked

    isNew = node.GetNumberOfControlPoints() == 0
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for name, point, origin in zip(landmarks.names, landmarks.points, landmarks.origins, strict=True):
            index = node.AddControlPoint(vtk.vtkVector3d(*np.nan_to_num(point)), name)
            node.SetNthControlPointDescription(index, marked("", origin, point))
            if not np.isfinite(point).all():
                node.SetNthControlPointPositionMissing(index)
    if isNew:  # dozens of labels would bury the head
        node.GetDisplayNode().SetPointLabelsVisibility(False)
        node.GetDisplayNode().SetGlyphScale(1.5)
    return node


def orientedImage(volume: lib.Volume) -> Any:
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(volume.voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(np.ascontiguousarray(volume.voxels).ravel(), deep=True))
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(volume.affine[:, [2, 1, 0, 3]]))
    return image


def putVolume(node: Node, volume: lib.Volume) -> Node:
    slicer.util.updateVolumeFromArray(node, volume.voxels)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.affine[:, [2, 1, 0, 3]]))
    node.CreateDefaultDisplayNodes()
    return node


def remember(node: Node, key: str, value: Any) -> None:
    """Keep a value on a node, so that it is saved with the scene."""
    text = json.dumps(value, default=asdict)
    node.SetAttribute(f"FaceReconstruction.{key}", text)


def recall(node: Node | None, key: str, default: Any = None) -> Any:
    text = node.GetAttribute(f"FaceReconstruction.{key}") if node else None
    return json.loads(text) if text else default


def verdictOf(node: Node | None) -> lib.Verdict | None:
    """The quality and warnings of the run that made a node."""
    stored = recall(node, "Verdict")
    return lib.Verdict(stored["quality"], tuple(stored["warnings"])) if stored else None
