"""Scene nodes as the library's types, in world coordinates: where the user sees them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

import FaceReconstructionLib as lib

from .marks import withModelMarks, withVolumeMarks

Node = Any


def surfaceFromNode(node: Node) -> lib.Surface:
    from FaceReconstructionLib.geometry.meshing.polydata import surface_from_polydata

    mesh = node.GetPolyData()
    if mesh is not None and node.GetParentTransformNode():
        mover = vtk.vtkTransformPolyDataFilter()
        mover.SetTransform(_toWorld(node))
        mover.SetInputData(mesh)
        mover.Update()
        mesh = mover.GetOutput()
    surface = None if mesh is None else surface_from_polydata(mesh)
    if surface is None or not len(surface.triangles):
        raise lib.InputError(_("{name} is an empty model: it has no triangles.").format(name=node.GetName()))
    return withModelMarks(node, surface)


def landmarksFromNode(node: Node) -> lib.Landmarks:
    """Points that are unplaced, skipped or only previewed keep stale coordinates, and become missing."""
    from FaceReconstructionLib.io.landmarks.point_marks import origin_of

    count = node.GetNumberOfControlPoints()
    points = np.full((count, 3), np.nan)
    for index in range(count):
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined:
            points[index] = node.GetNthControlPointPositionWorld(index)
    origins = (
        origin_of(node.GetNthControlPointDescription(index), np.array(node.GetNthControlPointPosition(index)))
        for index in range(count)
    )
    return lib.Landmarks(tuple(map(node.GetNthControlPointLabel, range(count))), points, tuple(origins))


def volumeFromNode(node: Node) -> lib.Volume:
    voxels = node.GetImageData()
    if voxels is None or min(voxels.GetDimensions()) < 2 or voxels.GetNumberOfScalarComponents() != 1:
        raise lib.InputError(
            _("{name} is not a 3D scan with one value per voxel.").format(name=node.GetName())
        )
    image, toRas = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    image.ShallowCopy(voxels)
    node.GetIJKToRASMatrix(toRas)
    image.SetImageToWorldMatrix(toRas)
    volume = withVolumeMarks(node, volumeFromImage(image))
    return _inWorld(volume, image, node, smooth=not node.IsA("vtkMRMLLabelMapVolumeNode"))


def maskFromSegments(node: Node, segmentIds: Sequence[str]) -> lib.Volume:
    volume = labelsFromSegments(node, segmentIds)
    return volume.holding((volume.voxels > 0).astype(np.uint8))


def maskFromNode(node: Node) -> lib.Volume:
    """What is inside a box, in any segment, or not zero in a label map."""
    if node.IsA("vtkMRMLSegmentationNode"):
        return maskFromSegments(node, node.GetSegmentation().GetSegmentIDs())
    if not node.IsA("vtkMRMLMarkupsROINode"):
        return volumeFromNode(node)
    size = np.zeros(3)
    node.GetSizeWorld(size)
    if size.min() <= 0:
        raise lib.InputError(_("The box {name} has not been drawn.").format(name=node.GetName()))
    toBox = np.diag([*size, 1])  # two voxels each way, at its corners
    toBox[:3, 3] = -size / 2
    axes = slicer.util.arrayFromVTKMatrix(node.GetObjectToWorldMatrix())
    axes[:3, :3] /= np.linalg.norm(axes[:3, :3], axis=0)
    return lib.Volume(np.ones((2, 2, 2), np.uint8), axes @ toBox)


def labelsFromSegments(node: Node, segmentIds: Sequence[str]) -> lib.Volume:
    """Numbered from 1 in that order. The node is copied, since making its labelmap would change it."""
    from FaceReconstructionLib.io.marks import with_marks

    copy = slicer.vtkMRMLSegmentationNode()
    merged, source = copy.GetSegmentation(), node.GetSegmentation()
    merged.SetSourceRepresentationName(source.GetSourceRepresentationName())
    merged.CopyConversionParameters(source)
    for segmentId in segmentIds:
        if source.GetSegment(segmentId) is None:
            raise lib.InputError(_("{name} has no segment {id}.").format(name=node.GetName(), id=segmentId))
        merged.CopySegmentFromSegmentation(source, segmentId)
    image = slicer.vtkOrientedImageData()
    if merged.CreateRepresentation("Binary labelmap"):
        copy.GenerateMergedLabelmapForAllSegments(image, merged.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED)
    if image.IsEmpty():
        raise lib.InputError(_("The chosen segments of {name} are empty.").format(name=node.GetName()))
    tags = [segment.tags for segment in segmentsOf(node)]
    return _inWorld(with_marks(volumeFromImage(image), tags, gridOf(node)), image, node, smooth=False)


def segmentsOf(node: Node) -> list[Any]:
    """As the library's `Segment`s, by which it tells what each one is."""
    from FaceReconstructionLib.io.marks import COVERAGE, DEFACED
    from FaceReconstructionLib.io.volumes.segmentations import Segment
    from FaceReconstructionLib.segmentation.segments import LABEL_TAG

    segments = []
    for segmentId in node.GetSegmentation().GetSegmentIDs():
        segment, text = node.GetSegmentation().GetSegment(segmentId), vtk.reference("")
        tags = {name: str(text) for name in (LABEL_TAG, DEFACED, COVERAGE) if segment.GetTag(name, text)}
        colour = tuple(round(255 * channel) for channel in segment.GetColor())
        segments.append(Segment(segmentId, segment.GetName(), colour, tags=tags))
    return segments


def gridOf(node: Node) -> tuple[tuple[int, ...], Any] | None:
    """The shape and matrix of a segmentation's reference geometry, which moves when the node is hardened."""
    converter, image = slicer.vtkSegmentationConverter, slicer.vtkOrientedImageData()
    geometry = node.GetSegmentation().GetConversionParameter(
        converter.GetReferenceImageGeometryParameterName()
    )
    if not geometry or not converter.DeserializeImageGeometry(geometry, image, False):
        return None
    return image.GetDimensions()[::-1], _affineOf(image)


def volumeFromImage(image: Any) -> lib.Volume:
    """An oriented image, on its own grid."""
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    return lib.Volume(voxels, _affineOf(image))


def _affineOf(image: Any) -> Any:
    toWorld = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(toWorld)
    affine = slicer.util.arrayFromVTKMatrix(toWorld)
    affine[:3, 3] += affine[:3, :3] @ image.GetExtent()[::2]
    return affine[:, [2, 1, 0, 3]]


def _inWorld(volume: lib.Volume, image: Any, node: Node, smooth: bool) -> lib.Volume:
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


def _nearestLinear(volume: lib.Volume, transform: Any) -> Any:
    points = volume.to_world(np.indices((5, 5, 5)).reshape(3, -1).T / 4 * volume.voxels.shape)
    moved = np.array([transform.TransformPoint(point) for point in points])
    rows = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), moved, rcond=None)[0].T
    return np.vstack([rows, [0, 0, 0, 1]])


def _toWorld(node: Node) -> Any:
    transform = vtk.vtkGeneralTransform()
    node.GetParentTransformNode().GetTransformToWorld(transform)
    return transform
