"""Reading and arranging the scene by Slicer's own calls, so as not to trust the code under test."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import slicer
import slicer.util
import vtk


def vertices(node):
    return slicer.util.arrayFromModelPoints(node).astype(float)


def node_ids():
    return sorted(node.GetID() for node in slicer.mrmlScene.GetNodes())


def put_under(pose, *nodes):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([pose.rotation, pose.translation])
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())


def bend(*nodes):
    """Put nodes under a smooth non-linear transform, and return it as a function."""
    source, target, spline = vtk.vtkPoints(), vtk.vtkPoints(), vtk.vtkThinPlateSplineTransform()
    for corner in [*(np.indices((2, 2, 2)).reshape(3, -1).T * 300.0 - 150), np.array([0.0, 60, 0])]:
        source.InsertNextPoint(corner)
        target.InsertNextPoint(corner + [30, 0, 0] + ([0, 8, 0] if corner[0] == 0 else np.zeros(3)))
    spline.SetBasisToR()
    spline.SetSourceLandmarks(source)
    spline.SetTargetLandmarks(target)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(spline)
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())
    return lambda points: np.array([spline.TransformPoint(point) for point in points])


def file_in_study(node):
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(
        hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Patient"), "Study"
    )
    hierarchy.SetItemParent(hierarchy.GetItemByDataNode(node), study)
    return study


def parent_item(node):
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    return hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node))


def children(command="background.child_process"):
    """The ids of the processes that this host has started, directly or not."""
    found = subprocess.run(["pgrep", "-f", command], capture_output=True, text=True)
    ours = []
    for pid in found.stdout.split():
        with suppress(OSError):  # other test processes have their own, and their own launcher on the path
            if os.environ["PATH"].encode() in Path(f"/proc/{pid}/environ").read_bytes():
                ours.append(int(pid))
    return ours
