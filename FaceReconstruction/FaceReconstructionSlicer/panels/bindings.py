"""Each kind of widget as a value that can be read, shown and watched."""

from collections.abc import Mapping
from typing import Any

import qt

from ..state.fields import Node

# For each plain widget: the property that holds its value, and the signals that say it changed.
_PLAIN: dict[str, tuple[str, ...]] = {
    "QCheckBox": ("checked", "toggled(bool)"),
    "QLineEdit": ("text", "textChanged(QString)"),
    "QPlainTextEdit": ("plainText", "textChanged()"),
    "QSpinBox": ("value", "valueChanged(int)"),
    "ctkPathLineEdit": ("currentPath", "currentPathChanged(QString)", "validInputChanged(bool)"),
    "ctkSliderWidget": ("value", "valueChanged(double)"),
}


class PlainBinding:
    def __init__(self, widget: Any) -> None:
        self.widget = widget
        self._property, *self.signals = _PLAIN[widget.className()]

    def read(self) -> Any:
        value = getattr(self.widget, self._property)
        return value.strip() if isinstance(value, str) else value

    def show(self, value: Any) -> None:
        setattr(self.widget, self._property, value)


class ChoiceBinding:
    """It fills the combo box, so that a row's caption and its value cannot part."""

    signals = ("currentIndexChanged(int)",)

    def __init__(self, widget: Any, captions: Mapping[Any, str]) -> None:
        self.widget = widget
        self._captions: dict[Any, str] = {}
        self.offer(captions)

    def offer(self, captions: Mapping[Any, str]) -> None:
        if list(captions.items()) != list(self._captions.items()):
            self._captions, self._values = dict(captions), list(captions)
            self.widget.clear()
            self.widget.addItems(list(captions.values()))

    def read(self) -> Any:
        return self._values[self.widget.currentIndex]

    def show(self, value: Any) -> None:
        """A value that is not on offer becomes the first."""
        self.widget.currentIndex = self._values.index(value) if value in self._values else 0


class NodeBinding:
    signals = ("currentNodeChanged(vtkMRMLNode*)",)

    def __init__(self, widget: Any) -> None:
        self.widget = widget

    def read(self) -> Node:
        return self.widget.currentNode()

    def show(self, node: Node | None) -> None:
        self.widget.setCurrentNodeID(node.GetID() if node else "")


class CheckedNodesBinding:
    signals = ("checkedNodesChanged()",)

    def __init__(self, widget: Any) -> None:
        self.widget = widget

    def read(self) -> list[Node]:
        return list(self.widget.checkedNodes())

    def show(self, nodes: list[Node]) -> None:
        for listed in (*self.widget.checkedNodes(), *self.widget.uncheckedNodes()):
            self.widget.setCheckState(listed, qt.Qt.Checked if listed in nodes else qt.Qt.Unchecked)


Binding = PlainBinding | ChoiceBinding | NodeBinding | CheckedNodesBinding


def bindingOf(widget: Any, choices: Mapping[str, Mapping[Any, str]]) -> Binding:
    """`choices` has the captions of each combo box, by the widget's name."""
    match widget.className():
        case "QComboBox":
            return ChoiceBinding(widget, choices[widget.name])
        case "qMRMLNodeComboBox":
            return NodeBinding(widget)
        case "qMRMLCheckableNodeComboBox":
            return CheckedNodesBinding(widget)
    return PlainBinding(widget)
