"""Scene nodes as the library's types, in world coordinates: where the user sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

import FaceReconstructionLib as fr

from ..state.fields import Node
from .marks import segmentsOf, withModelMarks, withVolumeMarks

_MODALITIES = ("CT", "MR")


def surfaceFromNode(node: Node) -> fr.Surface:

    mesh = node.GetPolyData()
    if mesh is not None and node.GetParentTransformNode():
        mover = vtk.vtkTransformPolyDataFilter()
        mover.SetTransform(_toWorld(node))
        mover.SetInputData(mesh)
        mover.Update()
        mesh = mover.GetOutput()
    surface = None if mesh is None else fr.Surface.from_polydata(mesh)
    if surface is None or not len(surface.triangles):
        raise fr.InputError(_("{name} is an empty model: it has no triangles.").format(name=node.GetName()))
    return withModelMarks(node, surface)


def landmarksFromNode(node: Node) -> fr.Landmarks:
    """Points that are unplaced, skipped or only previewed keep stale coordinates, and become missing."""

    count = node.GetNumberOfControlPoints()
    points = np.full((count, 3), np.nan)
    for index in range(count):
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined:
            points[index] = node.GetNthControlPointPositionWorld(index)
    origins = (
        fr.Origin.of(
            node.GetNthControlPointDescription(index), np.array(node.GetNthControlPointPosition(index))
        )
        for index in range(count)
    )
    return fr.Landmarks(tuple(map(node.GetNthControlPointLabel, range(count))), points, tuple(origins))


def volumeFromNode(node: Node, modality: str | None = None) -> fr.Volume:
    """`modality` is "ct" or "mr". By default it is that of the DICOM series, if the node came from one."""
    voxels = node.GetImageData()
    if voxels is None or min(voxels.GetDimensions()) < 2 or voxels.GetNumberOfScalarComponents() != 1:
        raise fr.InputError(
            _("{name} is not a 3D scan with one value per voxel.").format(name=node.GetName())
        )
    image, toRas = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    image.ShallowCopy(voxels)
    node.GetIJKToRASMatrix(toRas)
    image.SetImageToWorldMatrix(toRas)
    if modality is not None and str(modality).upper() not in _MODALITIES:
        raise fr.InputError(_("The modality must be 'ct' or 'mr'."))
    stated = modality.upper() if modality else _dicomModality(node)
    volume = replace(withVolumeMarks(node, volumeFromImage(image)), modality=stated)
    return _inWorld(volume, image, node, smooth=not node.IsA("vtkMRMLLabelMapVolumeNode"))


def _dicomModality(node: Node) -> str | None:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    name = slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMSeriesModalityAttributeName()
    found = hierarchy.GetItemAttribute(item, name) if item else None
    return found if found in _MODALITIES else None


def maskFromSegments(node: Node, segmentIds: Sequence[str]) -> fr.Volume:
    volume = labelsFromSegments(node, segmentIds)
    return volume.holding((volume.voxels > 0).astype(np.uint8))


def maskFromNode(node: Node) -> fr.Volume:
    """What is inside a box, in any segment, or not zero in a label map."""
    if node.IsA("vtkMRMLSegmentationNode"):
        return maskFromSegments(node, node.GetSegmentation().GetSegmentIDs())
    if not node.IsA("vtkMRMLMarkupsROINode"):
        return volumeFromNode(node)
    size = np.zeros(3)
    node.GetSizeWorld(size)
    if size.min() <= 0:
        raise fr.InputError(_("The box {name} has not been drawn.").format(name=node.GetName()))
    toBox = np.diag([*size, 1])  # two voxels each way, at its corners
    toBox[:3, 3] = -size / 2
    axes = slicer.util.arrayFromVTKMatrix(node.GetObjectToWorldMatrix())
    axes[:3, :3] /= np.linalg.norm(axes[:3, :3], axis=0)
    return fr.Volume(np.ones((2, 2, 2), np.uint8), axes @ toBox)


def labelsFromSegments(node: Node, segmentIds: Sequence[str]) -> fr.Volume:
    """Numbered from 1 in that order. The node is copied, since making its labelmap would change it."""

    copy = slicer.vtkMRMLSegmentationNode()
    merged, source = copy.GetSegmentation(), node.GetSegmentation()
    merged.SetSourceRepresentationName(source.GetSourceRepresentationName())
    merged.CopyConversionParameters(source)
    for segmentId in segmentIds:
        if source.GetSegment(segmentId) is None:
            raise fr.InputError(_("{name} has no segment {id}.").format(name=node.GetName(), id=segmentId))
        merged.CopySegmentFromSegmentation(source, segmentId)
    image = slicer.vtkOrientedImageData()
    if merged.CreateRepresentation("Binary labelmap"):
        copy.GenerateMergedLabelmapForAllSegments(image, merged.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED)
    if image.IsEmpty():
        raise fr.InputError(_("The chosen segments of {name} are empty.").format(name=node.GetName()))
    return _inWorld(segmentsOf(node).marking(volumeFromImage(image), gridOf(node)), image, node, smooth=False)


def gridOf(node: Node) -> tuple[tuple[int, ...], Any] | None:
    """The shape and matrix of a segmentation's reference geometry, which moves when the node is hardened."""
    converter, image = slicer.vtkSegmentationConverter, slicer.vtkOrientedImageData()
    geometry = node.GetSegmentation().GetConversionParameter(
        converter.GetReferenceImageGeometryParameterName()
    )
    if not geometry or not converter.DeserializeImageGeometry(geometry, image, False):
        return None
    return image.GetDimensions()[::-1], _affineOf(image)


def volumeFromImage(image: Any) -> fr.Volume:
    """An oriented image, on its own grid."""
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    return fr.Volume(voxels, _affineOf(image))


def _affineOf(image: Any) -> Any:
    toWorld = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(toWorld)
    affine = slicer.util.arrayFromVTKMatrix(toWorld)
    affine[:3, 3] += affine[:3, :3] @ image.GetExtent()[::2]
    return affine[:, [2, 1, 0, 3]]


def _inWorld(volume: fr.Volume, image: Any, node: Node, smooth: bool) -> fr.Volume:
    """`volume` is `image`, with its marks."""
    parent = node.GetParentTransformNode()
    if parent is None:
        return volume
    if parent.IsTransformToWorldLinear():
        toWorld = vtk.vtkMatrix4x4()
        parent.GetMatrixTransformToWorld(toWorld)
        return volume.moved_by(slicer.util.arrayFromVTKMatrix(toWorld))
    warped, air = slicer.vtkOrientedImageData(), [image.GetScalarRange()[0]] * 4
    warped.DeepCopy(image)
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(
        warped, _toWorld(node), False, False, smooth, air
    )
    result = volumeFromImage(warped)
    if volume.coverage is not None:  # its cells are coarse, so the nearest linear map serves
        volume = volume.moved_by(_nearestLinear(volume, _toWorld(node)))
    return volume.regridded(result.voxels, result.affine)


def _nearestLinear(volume: fr.Volume, transform: Any) -> Any:
    points = volume.to_world(np.indices((5, 5, 5)).reshape(3, -1).T / 4 * volume.voxels.shape)
    moved = np.array([transform.TransformPoint(point) for point in points])
    rows = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), moved, rcond=None)[0].T
    return np.vstack([rows, [0, 0, 0, 1]])


def _toWorld(node: Node) -> Any:
    transform = vtk.vtkGeneralTransform()
    node.GetParentTransformNode().GetTransformToWorld(transform)
    return transform
