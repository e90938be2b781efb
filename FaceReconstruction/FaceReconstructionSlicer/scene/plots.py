"""The library's charts as Slicer's own, and the subjects behind their points."""

from typing import Any

import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from ..state.fields import Node
from ..state.nodes import ResultState
from .outputs import outputNode, removeNode

SELECTED = "dataSelected(vtkStringArray*,vtkCollection*)"
_SUBJECT = "Subject"


def putChart(chart: Any, source: Node) -> Node:
    """Each source has one chart node, which is reused."""

    own = (
        node
        for node in slicer.util.getNodesByClass("vtkMRMLPlotChartNode")
        if ResultState(node).source is source
    )
    node = next(own, None) or outputNode(None, "vtkMRMLPlotChartNode", f"{source.GetName()} plot", source)
    earlier = [node.GetNthPlotSeriesNode(index) for index in range(node.GetNumberOfPlotSeriesNodes())]
    node.RemoveAllPlotSeriesNodeIDs()
    for series in filter(None, earlier):
        for each in filter(None, (series.GetTableNode(), series)):
            removeNode(each)
    for series, colour in chart.coloured():
        drawn = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", series.name)
        drawn.SetAndObserveTableNodeID(_table(series).GetID())
        drawn.SetPlotType(drawn.PlotTypeScatter)
        drawn.SetXColumnName("x")
        drawn.SetYColumnName("y")
        drawn.SetMarkerStyle(drawn.MarkerStyleCircle)
        drawn.SetColor(*(band / 255 for band in colour))
        if series.subjects:
            drawn.SetLabelColumnName(_SUBJECT)
            drawn.SetLineStyle(drawn.LineStyleNone)
        node.AddAndObservePlotSeriesNodeID(drawn.GetID())
    node.SetTitle(chart.title)
    node.SetXAxisTitle(chart.x_label)
    node.SetYAxisTitle(chart.y_label)
    node.SetLegendVisibility(len(chart.series) > 1)
    return node


def showChart(node: Node) -> Any:
    """The view that now shows it, set to choose points; None if Slicer has no window."""
    layout = slicer.app.layoutManager()
    if layout is None:
        return None
    slicer.modules.plots.logic().ShowChartInLayout(node)
    widget = layout.plotWidget(0)
    view = widget.mrmlPlotViewNode()
    view.SetPlotChartNodeID(node.GetID())
    view.SetInteractionMode(view.InteractionModeSelectPoints)
    return widget.plotView()


def chosenSubject(seriesIds: Any, selections: Any, chart: Node | None) -> str | None:
    """The first subject among the chosen points of this chart."""
    for index in range(seriesIds.GetNumberOfValues() if chart else 0):
        rows = selections.GetItemAsObject(index)
        series = slicer.mrmlScene.GetNodeByID(seriesIds.GetValue(index))
        if chart and rows.GetNumberOfValues() and chart.HasPlotSeriesNodeID(series.GetID()):
            names = series.GetTableNode().GetTable().GetColumnByName(_SUBJECT)
            return names.GetValue(rows.GetValue(0)) if names else None
    return None


def _table(series: Any) -> Node:
    table = slicer.mrmlScene.AddNewNodeByClass(
        "vtkMRMLTableNode", slicer.mrmlScene.GenerateUniqueName(f"{series.name} points")
    )
    columns = {
        "x": numpy_to_vtk(series.x.astype(float), deep=True),
        "y": numpy_to_vtk(series.y.astype(float), deep=True),
    }
    if series.subjects:
        columns[_SUBJECT] = vtk.vtkStringArray()
        for name in series.subjects:
            columns[_SUBJECT].InsertNextValue(name)
    for name, column in columns.items():
        column.SetName(name)
        table.AddColumn(column)
    return table
