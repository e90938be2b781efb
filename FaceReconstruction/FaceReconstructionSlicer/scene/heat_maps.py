"""A value at each vertex, shown as colour."""

import numpy as np
import slicer
from vtk.util.numpy_support import numpy_to_vtk

import FaceReconstructionLib as fr

from ..state.fields import Node
from ..state.nodes import PaletteState


def putHeatMap(node: Node, title: str, values: np.ndarray | None, limit: float | None = None) -> Node:
    """White at zero, and red and blue on either side. With None, the node has its plain colour again."""

    display, colours = node.GetDisplayNode(), slicer.modules.colors.logic()
    legend = colours.GetColorLegendDisplayNode(node)
    display.SetScalarVisibility(values is not None)
    if values is not None:
        limit, signed = limit or fr.heat_limit(values), bool(values.min() < 0)
        putArray(node, title, values)
        display.SetActiveScalar(title, 0)
        display.SetAndObserveColorNodeID(_palette(signed).GetID())
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(-limit if signed else 0, limit)
        legend = legend or colours.AddDefaultColorLegendDisplayNode(node)
        legend.SetTitleText(title)
    if legend is not None:
        legend.SetVisibility(values is not None)
    return node


def putArray(node: Node, name: str, values: np.ndarray) -> None:
    """A landmark is drawn as a bead, whose corners all take its value."""
    corners = node.GetPolyData().GetNumberOfPoints() // len(values)
    array = numpy_to_vtk(values.astype(np.float32).repeat(corners), deep=True)
    array.SetName(name)
    node.GetPolyData().GetPointData().AddArray(array)


def _palette(signed: bool) -> Node:

    for node in slicer.util.getNodesByClass("vtkMRMLColorTableNode"):
        if PaletteState(node).signed is signed:
            return node
    node = slicer.mrmlScene.AddNewNodeByClass(
        "vtkMRMLColorTableNode", "Blue, white and red" if signed else "White and red"
    )
    node.SetTypeToUser()
    node.HideFromEditorsOff()  # or the Save dialog leaves it out
    node.SetNumberOfColors(255)
    for index, colour in enumerate(fr.heat_colours(np.linspace(-1 if signed else 0, 1, 255), 1) / 255):
        node.SetColor(index, str(index), *colour, 1.0)
    PaletteState(node).signed = signed
    return node
