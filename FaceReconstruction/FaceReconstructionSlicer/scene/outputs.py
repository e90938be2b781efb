"""The library's results as scene nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

import FaceReconstructionLib as fr

from ..state.fields import Node
from ..state.nodes import ResultState
from .marks import markModel

SKIN_COLOUR, BONE_COLOUR = (0.45, 0.75, 1.0), (0.95, 0.85, 0.55)


def checkOutputs(inputs: list[Node], *outputs: Node | None) -> None:
    chosen = [node for node in outputs if node is not None]
    for node in chosen:
        if node in inputs or chosen.count(node) > 1:
            message = _("{name} is already an input or another output. Choose a different output.")
            raise fr.InputError(message.format(name=node.GetName()))


def outputNode(node: Node | None, className: str, name: str, source: Node | None = None) -> Node:
    """`node`, or a new one if it is None or gone, in world coordinates and filed beside `source`."""
    scene = slicer.mrmlScene
    if node is None or not scene.IsNodePresent(node):
        node = scene.AddNewNodeByClass(className, scene.GenerateUniqueName(name))
    if node.IsA("vtkMRMLTransformableNode"):
        node.SetAndObserveTransformNodeID(None)
    if source is not None and scene.IsNodePresent(source):
        ResultState(node).source = source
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
    node: Node, surface: fr.Surface, colour: tuple[float, ...] = BONE_COLOUR, opacity: float = 1
) -> Node:
    """The colour and opacity apply to a new node; one that is reused keeps the user's."""

    surface = surface.drawable()
    mesh = surface.to_polydata()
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


def putLandmarks(node: Node, landmarks: fr.Landmarks) -> Node:

    isNew = node.GetNumberOfControlPoints() == 0
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for name, point, origin in zip(landmarks.names, landmarks.points, landmarks.origins, strict=True):
            index = node.AddControlPoint(vtk.vtkVector3d(*np.nan_to_num(point)), name)
            node.SetNthControlPointDescription(index, fr.Origin(origin).mark("", point))
            if not np.isfinite(point).all():
                node.SetNthControlPointPositionMissing(index)
    if isNew:  # dozens of labels would bury the head
        node.GetDisplayNode().SetPointLabelsVisibility(False)
        node.GetDisplayNode().SetGlyphScale(1.5)
    return node


def putTable(node: Node, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Node:
    node.RemoveAllColumns()
    for heading, cells in zip(headings, zip(*rows, strict=True), strict=True):
        column = vtk.vtkStringArray()
        column.SetName(heading)
        for cell in cells:
            column.InsertNextValue(cell)
        node.AddColumn(column)
    return node


def orientedImage(volume: fr.Volume) -> Any:
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(volume.voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(np.ascontiguousarray(volume.voxels).ravel(), deep=True))
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(volume.affine[:, [2, 1, 0, 3]]))
    return image


def putVolume(node: Node, volume: fr.Volume) -> Node:
    slicer.util.updateVolumeFromArray(node, volume.voxels)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(volume.affine[:, [2, 1, 0, 3]]))
    node.CreateDefaultDisplayNodes()
    return node
