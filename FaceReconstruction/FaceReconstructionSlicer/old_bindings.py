"""Keeping a widget and a parameter node in step, so that its value is saved with the scene."""

import json
from collections.abc import Callable
from typing import Any

import qt

from .inputs import Node

# For each kind of widget: the property that holds its value, and the signal that says it changed.
_VALUES = {
    "QCheckBox": ("checked", "toggled(bool)"),
    "QComboBox": ("currentIndex", "currentIndexChanged(int)"),
    "QLineEdit": ("text", "textChanged(QString)"),
    "QPlainTextEdit": ("plainText", "textChanged()"),
    "QSpinBox": ("value", "valueChanged(int)"),
    "ctkPathLineEdit": ("currentPath", "currentPathChanged(QString)"),
    "ctkSliderWidget": ("value", "valueChanged(double)"),
}


class ValueBinding:
    def __init__(self, widget: Any, changed: Callable[[], None]) -> None:
        self.widget = widget
        self._property, signal = _VALUES[widget.className()]
        self._default = getattr(widget, self._property)
        widget.connect(signal, changed)

    def store(self, node: Node) -> None:
        node.SetParameter(self.widget.name, json.dumps(getattr(self.widget, self._property)))

    def restore(self, node: Node) -> None:
        text = node.GetParameter(self.widget.name)
        value = json.loads(text) if text else self._default
        if getattr(self.widget, self._property) != value:
            setattr(self.widget, self._property, value)


class NodeBinding:
    def __init__(self, widget: Any, changed: Callable[[], None]) -> None:
        self.widget = widget
        widget.connect("currentNodeChanged(vtkMRMLNode*)", changed)

    def store(self, node: Node) -> None:
        node.SetNodeReferenceID(self.widget.name, self.widget.currentNodeID or None)

    def restore(self, node: Node) -> None:
        self.widget.setCurrentNodeID(node.GetNodeReferenceID(self.widget.name) or "")


class CheckedNodesBinding:
    def __init__(self, widget: Any, changed: Callable[[], None]) -> None:
        self.widget = widget
        widget.connect("checkedNodesChanged()", changed)

    def store(self, node: Node) -> None:
        node.RemoveNodeReferenceIDs(self.widget.name)
        for checked in self.widget.checkedNodes():
            node.AddNodeReferenceID(self.widget.name, checked.GetID())

    def restore(self, node: Node) -> None:
        role = self.widget.name
        wanted = {
            node.GetNthNodeReferenceID(role, index) for index in range(node.GetNumberOfNodeReferences(role))
        }
        for listed in (*self.widget.checkedNodes(), *self.widget.uncheckedNodes()):
            self.widget.setCheckState(listed, qt.Qt.Checked if listed.GetID() in wanted else qt.Qt.Unchecked)


Binding = ValueBinding | NodeBinding | CheckedNodesBinding


def bind(widget: Any, changed: Callable[[], None]) -> Binding:
    """The parameter has the widget's name."""
    if widget.className() == "qMRMLCheckableNodeComboBox":
        return CheckedNodesBinding(widget, changed)
    if widget.className() == "qMRMLNodeComboBox":
        return NodeBinding(widget, changed)
    return ValueBinding(widget, changed)
