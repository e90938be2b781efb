"""Writing segmentation nodes, but never over a user's work."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

import FaceReconstructionLib as lib

from .inputs import (
    Node,
    gridOf,
    labelsFromSegments,
    maskFromSegments,
    segmentsOf,
    surfaceFromNode,
    volumeFromImage,
)
from .outputs import orientedImage, outputNode, putVolume, recall, remember, removeNode

_LABELMAP = "Binary labelmap"
SKIN, SKULL = "FaceReconstruction.Skin", "FaceReconstruction.Skull"
"""The references from a fit's segmentation to the models that were fitted with it."""


def isEdited(node: Node) -> bool:
    """Whether the node has segments that are not exactly as a fit left them."""
    return node.GetSegmentation().GetNumberOfSegments() > 0 and recall(node, "Fingerprint") != _fingerprint(
        node
    )


def putSegmentation(node: Node, labels: lib.Volume, scan: Node) -> Node:
    from FaceReconstructionLib.segmentation.labels import Label
    from FaceReconstructionLib.segmentation.segments import segments_of

    segmentation, image = node.GetSegmentation(), orientedImage(labels)
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node):
        for segmentId in segmentation.GetSegmentIDs():  # or each is first rubbed out of the shared labelmap
            segmentation.GetSegment(segmentId).RemoveAllRepresentations()
        segmentation.RemoveAllSegments()
        segmentation.SetSourceRepresentationName(_LABELMAP)
        node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), scan.GetID())
        converter = slicer.vtkSegmentationConverter
        geometry = converter.SerializeImageGeometry(image)
        segmentation.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
        for own in segments_of(labels):
            segment = _describe(slicer.vtkSegment(), own)
            segment.SetLabelValue(own.value)
            segment.AddRepresentation(_LABELMAP, image)
            segmentation.AddSegment(segment, own.id)
    for label in (Label.SOFT_TISSUE, Label.INTRACRANIAL):  # filled, they would tint the whole scan
        node.GetDisplayNode().SetSegmentOpacity2DFill(f"Segment_{label}", 0.0)
    remember(node, "Fingerprint", _fingerprint(node))
    return node


def addSegments(node: Node, labels: lib.Volume) -> None:
    """As new segments, wherever the node lies."""
    from FaceReconstructionLib.segmentation.segments import segments_of

    segmentation, ids, fromWorld = node.GetSegmentation(), vtk.vtkStringArray(), vtk.vtkMatrix4x4()
    if not slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(
        None, node.GetParentTransformNode(), fromWorld
    ):
        raise lib.InputError(
            _("{name} is under a warp. Harden that transform first.").format(name=node.GetName())
        )
    # Importing ignores the segmentation's own transform, so the labels go under it first.
    local = labels.moved_by(slicer.util.arrayFromVTKMatrix(fromWorld))
    for own in segments_of(local, gridOf(node)):
        segmentId = segmentation.AddEmptySegment("", own.name, np.divide(own.colour, 255))
        _describe(segmentation.GetSegment(segmentId), own)
        ids.InsertNextValue(segmentId)
    labelMap = putVolume(outputNode(None, "vtkMRMLLabelMapVolumeNode", "Fitted labels"), local)
    labelMap.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    try:
        slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labelMap, node, ids)
    finally:
        removeNode(labelMap)


def labelsFromNode(node: Node) -> lib.Volume:
    """A fit's segmentation as it now is, in the library's labels."""
    from FaceReconstructionLib.segmentation.segments import painting_order

    painted = painting_order(segmentsOf(node))
    merged = _withMarksOfSkull(node, labelsFromSegments(node, [segment.id for segment, label in painted]))
    return merged.holding(np.array([0, *(label for segment, label in painted)], np.uint8)[merged.voxels])


def boneFromSegments(node: Node, segmentIds: Sequence[str]) -> lib.Volume:
    return _withMarksOfSkull(node, maskFromSegments(node, segmentIds))


def _withMarksOfSkull(node: Node, labels: lib.Volume) -> lib.Volume:
    """In a scene of version 0.1, only the skull's model says what was inferred."""
    from FaceReconstructionLib.workflows.results.fit_outputs import with_marks_of_skull

    skull = node.GetNodeReference(SKULL)
    if skull is None or labels.coverage is not None:
        return labels
    return with_marks_of_skull(labels, surfaceFromNode(skull))


def _describe(segment: Any, own: Any) -> Any:
    segment.SetName(own.name)
    segment.SetColor(*np.divide(own.colour, 255))
    for name, value in own.tags.items():
        segment.SetTag(name, value)
    return segment


def _fingerprint(node: Node) -> str:
    """Of names and voxels, and the same after saving, which crops or pads each labelmap."""
    from FaceReconstructionLib.geometry.volume import bounding_box

    digest, segmentation = hashlib.sha256(), node.GetSegmentation()
    for segmentId in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(segmentId)
        digest.update(segment.GetName().encode())
        image = segment.GetRepresentation(_LABELMAP)
        if image is not None and not image.IsEmpty():
            mask = volumeFromImage(image).voxels == segment.GetLabelValue()
            if mask.any():
                digest.update(np.packbits(mask[bounding_box(mask)]).tobytes())
    return digest.hexdigest()
