"""A value at each vertex, shown as colour."""

import numpy as np
import slicer
from vtk.util.numpy_support import numpy_to_vtk

from FaceReconstructionLib.geometry.vectors import Array

from .inputs import Node
from .outputs import recall, remember


def putHeatMap(node: Node, title: str, values: Array | None, limit: float | None = None) -> Node:
    """White at zero, and red and blue on either side. With None, the node has its plain colour again."""
    from FaceReconstructionLib.reports.shape_views import heat_limit

    display, colours = node.GetDisplayNode(), slicer.modules.colors.logic()
    legend = colours.GetColorLegendDisplayNode(node)
    display.SetScalarVisibility(values is not None)
    if values is not None:
        array, limit = (
            numpy_to_vtk(np.ascontiguousarray(values, np.float32), deep=True),
            limit or heat_limit(values),
        )
        array.SetName(title)
        node.GetPolyData().GetPointData().AddArray(array)
        display.SetActiveScalar(title, 0)
        display.SetAndObserveColorNodeID(_palette().GetID())
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(-limit, limit)
        legend = legend or colours.AddDefaultColorLegendDisplayNode(node)
        legend.SetTitleText(title)
    if legend is not None:
        legend.SetVisibility(values is not None)
    return node


def _palette() -> Node:
    from FaceReconstructionLib.reports.shape_views import heat_colours

    for node in slicer.util.getNodesByClass("vtkMRMLColorTableNode"):
        if recall(node, "HeatMap"):
            return node
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", "Blue, white and red")
    node.SetTypeToUser()
    node.SetNumberOfColors(255)
    for index, colour in enumerate(heat_colours(np.linspace(-1, 1, 255), 1) / 255):
        node.SetColor(index, str(index), *colour, 1.0)
    remember(node, "HeatMap", True)
    return node
