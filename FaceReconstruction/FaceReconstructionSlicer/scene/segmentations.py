"""Writing segmentation nodes, but never over a user's work."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

import FaceReconstructionLib as fr

from ..state.fields import Node
from ..state.nodes import SegmentationState
from .inputs import (
    gridOf,
    labelsFromSegments,
    maskFromSegments,
    surfaceFromNode,
    volumeFromImage,
)
from .marks import segmentsOf
from .outputs import orientedImage, outputNode, putVolume, removeNode

_LABELMAP = "Binary labelmap"


def isEdited(node: Node) -> bool:
    """Whether the node has segments that are not exactly as a fit left them."""
    hasSegments = node.GetSegmentation().GetNumberOfSegments() > 0
    return hasSegments and SegmentationState(node).fingerprint != _fingerprint(node)


def putSegmentation(node: Node, labels: fr.Volume, scan: Node) -> Node:

    segmentation, image, segments = (
        node.GetSegmentation(),
        orientedImage(labels),
        fr.Segments.of_labels(labels),
    )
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
        for own in segments:
            segment = _describe(slicer.vtkSegment(), own)
            segment.SetLabelValue(own.value)
            segment.AddRepresentation(_LABELMAP, image)
            segmentation.AddSegment(segment, own.id)
    for own in segments:
        if own not in segments.bone:  # filled, it would tint the whole scan
            node.GetDisplayNode().SetSegmentOpacity2DFill(own.id, 0.0)
    SegmentationState(node).fingerprint = _fingerprint(node)
    return node


def addSegments(node: Node, labels: fr.Volume) -> None:
    """As new segments, wherever the node lies."""

    segmentation, ids, fromWorld = node.GetSegmentation(), vtk.vtkStringArray(), vtk.vtkMatrix4x4()
    if not slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(
        None, node.GetParentTransformNode(), fromWorld
    ):
        raise fr.InputError(
            _("{name} is under a warp. Harden that transform first.").format(name=node.GetName())
        )
    # Importing ignores the segmentation's own transform, so the labels go under it first.
    local = labels.moved_by(slicer.util.arrayFromVTKMatrix(fromWorld))
    for own in fr.Segments.of_labels(local, gridOf(node)):
        segmentId = segmentation.AddEmptySegment("", own.name, np.divide(own.colour, 255))
        _describe(segmentation.GetSegment(segmentId), own)
        ids.InsertNextValue(segmentId)
    labelMap = putVolume(outputNode(None, "vtkMRMLLabelMapVolumeNode", "Fitted labels"), local)
    labelMap.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    try:
        slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labelMap, node, ids)
    finally:
        removeNode(labelMap)


def labelsFromNode(node: Node) -> fr.Volume:
    """A fit's segmentation as it now is, in the library's labels."""

    painted = segmentsOf(node).labelled
    merged = _withMarksOfSkull(node, labelsFromSegments(node, [segment.id for segment, label in painted]))
    return merged.holding(np.array([0, *(label for segment, label in painted)], np.uint8)[merged.voxels])


def boneFromSegments(node: Node, segmentIds: Sequence[str]) -> fr.Volume:
    return _withMarksOfSkull(node, maskFromSegments(node, segmentIds))


def _withMarksOfSkull(node: Node, labels: fr.Volume) -> fr.Volume:
    """In a scene of version 0.1, only the skull's model says what was inferred."""

    skull = SegmentationState(node).skull
    if skull is None or labels.coverage is not None:
        return labels
    return labels.with_marks_of(surfaceFromNode(skull))


def _describe(segment: Any, own: fr.Segment) -> Any:
    segment.SetName(own.name)
    segment.SetColor(*np.divide(own.colour, 255))
    for name, value in own.tags.items():
        segment.SetTag(name, value)
    return segment


def _fingerprint(node: Node) -> str:
    """Of names and voxels, and the same after saving, which crops or pads each labelmap."""
    from scipy.ndimage import find_objects  # not while Slicer starts

    digest, segmentation = hashlib.sha256(), node.GetSegmentation()
    for segmentId in segmentation.GetSegmentIDs():
        segment = segmentation.GetSegment(segmentId)
        digest.update(segment.GetName().encode())
        image = segment.GetRepresentation(_LABELMAP)
        if image is not None and not image.IsEmpty():
            mask = volumeFromImage(image).voxels == segment.GetLabelValue()
            for box in find_objects(mask.view(np.uint8)):  # none if it is empty
                digest.update(np.packbits(mask[box]).tobytes())
    return digest.hexdigest()
