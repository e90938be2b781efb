"""Stand-ins for the CTK and MRML widgets that the modules use, with the real ones' rules."""

import re
from fnmatch import fnmatchcase

import slicer
import vtk
from PyQt5 import QtCore, QtWidgets
from PyQt5.QtCore import pyqtProperty, pyqtSignal


def stored(kind, name, default, after=None):
    """A Qt property with the setter that Designer's loader calls."""

    def write(self, value):
        vars(self)["_" + name] = value
        if after:
            getattr(self, after)()

    return pyqtProperty(kind, lambda self: vars(self).get("_" + name, default), write)


class StandIn:
    def __getattr__(self, name):
        # The .ui loader calls setFoo() for each property. The proxy hides these from the modules.
        own = name[3:4].lower() + name[4:]
        if name.startswith("set") and isinstance(getattr(type(self), own, None), pyqtProperty):
            return lambda value: setattr(self, own, value)
        raise AttributeError(name)

    def lay_out(self, *parts):
        row = QtWidgets.QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for part in parts:
            row.addWidget(part)


class qMRMLWidget(StandIn, QtWidgets.QWidget):
    mrmlSceneChanged = pyqtSignal(object)

    def setMRMLScene(self, scene):
        self.mrmlSceneChanged.emit(scene)


class ctkCollapsibleButton(StandIn, QtWidgets.QGroupBox):
    text = pyqtProperty(str, QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)
    collapsed = stored(bool, "collapsed", False, "_fold")

    def _fold(self):
        self.setMaximumHeight(24 if self.collapsed else 10_000)


class ctkPathLineEdit(StandIn, QtWidgets.QWidget):
    Dirs, Files, Drives, Readable, NoDotAndDotDot = 1, 2, 4, 16, 0x6000
    currentPathChanged, validInputChanged = pyqtSignal(str), pyqtSignal(bool)
    was_valid = False
    currentPath = pyqtProperty(str, lambda self: self.edit.text(), lambda self, path: self.edit.setText(path))
    filters = stored(int, "filters", 0)
    nameFilters = stored("QStringList", "nameFilters", [])

    def __init__(self, parent=None):
        super().__init__(parent)
        self.edit = QtWidgets.QLineEdit()
        self.edit.textChanged.connect(self._typed)
        self.lay_out(self.edit, QtWidgets.QToolButton(text="..."))

    def _typed(self, path):
        """Of a path that its name filters do not match, an empty one too, it says only that."""
        patterns = re.findall(r"\*[.\w]*", " ".join(self.nameFilters)) or ["*"]
        is_valid = any(fnmatchcase(path, pattern) for pattern in patterns)
        if is_valid:
            self.currentPathChanged.emit(path)
        if is_valid != self.was_valid:
            self.was_valid = is_valid
            self.validInputChanged.emit(is_valid)


class ctkSliderWidget(StandIn, QtWidgets.QWidget):
    valueChanged = pyqtSignal(float)
    pageStep = stored(float, "pageStep", 10.0)

    def _of_box(kind, name):
        return pyqtProperty(
            kind, lambda self: self.box.property(name), lambda self, v: self.box.setProperty(name, v)
        )

    value, minimum, maximum = _of_box(float, "value"), _of_box(float, "minimum"), _of_box(float, "maximum")
    singleStep = _of_box(float, "singleStep")
    decimals = _of_box(int, "decimals")
    suffix = _of_box(str, "suffix")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.box, self.slider = QtWidgets.QDoubleSpinBox(), QtWidgets.QSlider(QtCore.Qt.Horizontal)
        self.box.valueChanged.connect(self.valueChanged)
        self.lay_out(self.slider, self.box)

    def paintEvent(self, event):
        self.slider.setValue(round(99 * (self.value - self.minimum) / (self.maximum - self.minimum)))


class qMRMLNodeComboBox(StandIn, QtWidgets.QWidget):
    currentNodeChanged = pyqtSignal(object)
    nodeTypes = stored("QStringList", "nodeTypes", [])
    hideChildNodeTypes = stored("QStringList", "hideChildNodeTypes", [])
    noneDisplay = stored(str, "noneDisplay", "None")
    noneEnabled, renameEnabled = stored(bool, "noneEnabled", False), stored(bool, "renameEnabled", False)
    addEnabled, removeEnabled = stored(bool, "addEnabled", True), stored(bool, "removeEnabled", True)
    currentNodeID = pyqtProperty(str, lambda self: self.node.GetID() if self.node else "")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.scene, self.node, self.observers, self.box = None, None, [], QtWidgets.QComboBox()
        self.lay_out(self.box)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        while self.observers:
            self.scene.RemoveObserver(self.observers.pop())
        self.scene = scene
        self.setEnabled(scene is not None)
        if scene:
            self.observers.append(scene.AddObserver(scene.NodeRemovedEvent, self._removed))
            # Observers of equal priority run in no promised order, so this takes the unlucky one.
            self.observers.append(scene.AddObserver(scene.EndImportEvent, self._imported, -1))
            self.setCurrentNode(None if self.noneEnabled else next(iter(self.nodes()), None))

    def nodes(self):
        return [
            node
            for node in (self.scene.GetNodes() if self.scene else ())
            if any(map(node.IsA, self.nodeTypes))
            and not any(map(node.IsA, self.hideChildNodeTypes))
            and not node.GetHideFromEditors()
        ]

    def _removed(self, *event):
        if self.node is not None and self.node not in self.nodes():
            self.setCurrentNode(next(reversed(self.nodes()), None))  # a neighbour, and not None

    def _imported(self, *event):
        """The real list is built anew, and forgets what was chosen."""
        self.setCurrentNode(None)

    def currentNode(self):
        return self.node

    def setCurrentNode(self, node):
        before, self.node = self.node, node if node in self.nodes() else None
        if self.node is not before or self.node is None:
            self.currentNodeChanged.emit(self.node)

    def setCurrentNodeID(self, node_id):
        self.setCurrentNode(self.scene.GetNodeByID(node_id) if node_id else None)

    def caption(self):
        return self.node.GetName() if self.node else self.noneDisplay

    def paintEvent(self, event):
        if self.box.currentText() != self.caption():
            self.box.clear()
            self.box.addItem(self.caption())


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    checkedNodesChanged = pyqtSignal()
    ticked = frozenset()

    def _imported(self, *event):
        self.ticked = frozenset()
        self.checkedNodesChanged.emit()

    def checkedNodes(self):
        return [node for node in self.nodes() if node in self.ticked]

    def uncheckedNodes(self):
        return [node for node in self.nodes() if node not in self.ticked]

    def setCheckState(self, node, state):
        if bool(state) != (node in self.ticked):
            self.ticked = self.ticked ^ {node}
            self.checkedNodesChanged.emit()

    def caption(self):
        return ", ".join(node.GetName() for node in self.checkedNodes())[:24] or "None"


class qMRMLSegmentEditorWidget(qMRMLWidget):
    def setSegmentationNode(self, node):
        self.segmentation = node

    def setSourceVolumeNode(self, node):
        self.volume = node


class qMRMLPlotView(qMRMLWidget):
    dataSelected = pyqtSignal(object, object)

    def choose(self, series, row):
        """As when the user draws a box around one point."""
        ids, rows, selections = vtk.vtkStringArray(), vtk.vtkIdTypeArray(), vtk.vtkCollection()
        ids.InsertNextValue(series.GetID())
        rows.InsertNextValue(row)
        selections.AddItem(rows)
        self.dataSelected.emit(ids, selections)


class qMRMLPlotWidget(qMRMLWidget):
    def __init__(self):
        super().__init__()
        self.view = qMRMLPlotView()

    def plotView(self):
        return self.view

    def mrmlPlotViewNode(self):
        scene, kind = slicer.mrmlScene, "vtkMRMLPlotViewNode"
        return scene.GetFirstNodeByClass(kind) or scene.AddNewNodeByClass(kind)
