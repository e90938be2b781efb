"""Writing segmentation nodes, but never over a user's work."""

from __future__ import annotations

import hashlib

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

import FaceReconstructionLib as lib
from FaceReconstructionLib.io.frames import DEFACED

from .inputs import Node, labelsFromSegments, volumeFromImage
from .outputs import orientedImage, outputNode, putVolume, recall, remember, removeNode

_LABELMAP = "Binary labelmap"


def isEdited(node: Node) -> bool:
    """Whether the node has segments that are not exactly as a fit left them."""
    return node.GetSegmentation().GetNumberOfSegments() > 0 and recall(node, "Fingerprint") != _fingerprint(
        node
    )


def putSegmentation(node: Node, labels: lib.Volume, scan: Node) -> Node:
    from FaceReconstructionLib.segmentation.labels import SEGMENTS, Label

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
        for label, (name, colour) in SEGMENTS.items():
            segment = slicer.vtkSegment()
            segment.SetName(name)
            segment.SetColor(*np.divide(colour, 255))
            segment.SetLabelValue(label)
            if labels.defaced:
                segment.SetTag(DEFACED, "1")
            segment.AddRepresentation(_LABELMAP, image)
            segmentation.AddSegment(segment, f"Segment_{label}")
    for label in (Label.SOFT_TISSUE, Label.INTRACRANIAL):  # filled, they would tint the whole scan
        node.GetDisplayNode().SetSegmentOpacity2DFill(f"Segment_{label}", 0.0)
    remember(node, "Fingerprint", _fingerprint(node))
    return node


def addSegments(node: Node, labels: lib.Volume) -> None:
    """As new segments, wherever the node lies."""
    from FaceReconstructionLib.segmentation.labels import SEGMENTS

    segmentation, ids, fromWorld = node.GetSegmentation(), vtk.vtkStringArray(), vtk.vtkMatrix4x4()
    if not slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(
        None, node.GetParentTransformNode(), fromWorld
    ):
        raise lib.InputError(
            _("{name} is under a warp. Harden that transform first.").format(name=node.GetName())
        )
    for name, colour in SEGMENTS.values():
        segmentId = segmentation.AddEmptySegment("", name, np.divide(colour, 255))
        ids.InsertNextValue(segmentId)
        if labels.defaced:
            segmentation.GetSegment(segmentId).SetTag(DEFACED, "1")
    # Importing ignores the segmentation's own transform, so the labels go under it first.
    local = lib.Volume(labels.voxels, slicer.util.arrayFromVTKMatrix(fromWorld) @ labels.affine)
    labelMap = putVolume(outputNode(None, "vtkMRMLLabelMapVolumeNode", "Fitted labels"), local)
    labelMap.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    try:
        slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labelMap, node, ids)
    finally:
        removeNode(labelMap)


def labelsFromNode(node: Node) -> lib.Volume:
    """A fit's segmentation as it now is, in the library's labels.

    Segments that were added count as tissue.
    """
    from FaceReconstructionLib.segmentation.labels import SEGMENTS, Label

    ours, present = {f"Segment_{label}": label for label in SEGMENTS}, node.GetSegmentation().GetSegmentIDs()
    ids = sorted(present, key=lambda one: ours.get(one, 0))  # where segments overlap, the later wins
    merged = labelsFromSegments(node, ids)
    return merged.holding(
        np.array([0, *(ours.get(one, Label.SOFT_TISSUE) for one in ids)], np.uint8)[merged.voxels]
    )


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
