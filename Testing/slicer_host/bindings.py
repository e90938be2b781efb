"""The Python modules that only the desktop app has: qt, SampleData, and parts of slicer."""

import importlib.util
import io
import sys
import types
import unittest
from pathlib import Path
from xml.etree import ElementTree

import slicer
from PyQt5 import QtCore, QtGui, QtWidgets, uic

from . import widgets
from .proxy import Proxy


def load_source(name, path):
    """As Slicer loads a script: whatever had that name in `sys.modules` is replaced."""
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class QUiLoader:
    def load(self, file):
        """PyQt knows neither Slicer's headers nor its signals, so both are redirected."""
        form = ElementTree.parse(file.fileName()).getroot()
        for header in form.iter("header"):
            header.text = widgets.__name__
        connections = form.find("connections")
        form.remove(connections)
        top = uic.loadUi(io.BytesIO(ElementTree.tostring(form)), widgets.qMRMLWidget())
        for connection in connections:
            signal, slot = (connection.findtext(tag).split("(")[0] for tag in ("signal", "slot"))
            getattr(top, signal).connect(getattr(getattr(top, connection.findtext("receiver")), slot))
        return Proxy(top)


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.moduleName = type(self).__name__.removesuffix("Widget")
        self.parent = parent
        self.layout = parent.layout()

    def setup(self):
        pass

    def resourcePath(self, name):
        return str(Path(slicer.util.modulePath(self.moduleName)).parent / "Resources" / name)


class ScriptedLoadableModuleLogic:
    def __init__(self):
        self.moduleName = type(self).__name__.removesuffix("Logic")

    def getParameterNode(self):
        node = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self.moduleName)
            node = slicer.mrmlScene.AddNode(node)
        return node


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        pass


class qSlicerSegmentEditorScriptedEffect(QtCore.QObject):
    """It loads a file under the name of its folder, and takes the class that is named as the file."""

    name, title = widgets.stored(str, "name", ""), widgets.stored(str, "title", "")
    perSegment = widgets.stored(bool, "perSegment", True)
    requireSegments = widgets.stored(bool, "requireSegments", True)
    editor, undo_states = None, 0

    def setPythonSource(self, path):
        folder, name = Path(path).parent.name, Path(path).stem
        if not hasattr(sys.modules.get(folder), name):
            load_source(folder, path)
        self.script = getattr(sys.modules[folder], name)(Proxy(self))
        self.frame = QtWidgets.QWidget()

    def self(self):
        return self.script

    def addOptionsWidget(self, widget):
        widget.setParent(self.frame)

    def parameterSetNode(self):
        return self.editor

    def saveStateForUndo(self):
        self.undo_states += 1


class SampleDataWidget:
    """It makes its buttons once, when it is first opened."""

    categoryLayout, developerMode = None, False
    logic = types.SimpleNamespace(developmentCategoryName="Development")

    def __init__(self):
        self.setCategoriesFromSampleDataSources(None, slicer.modules.sampleDataSources, self.logic)
        self.setCategoryVisible("Development", False)

    def setCategoriesFromSampleDataSources(self, categoryLayout, dataSources, logic):
        self.buttons = {source["sampleName"]: source for group in dataSources.values() for source in group}
        self.hidden = set()

    def setCategoryVisible(self, category, visible):
        self.hidden = self.hidden - {category} if visible else self.hidden | {category}


def install(host):
    class AbstractScriptedSegmentEditorEffect:
        def __init__(self, scriptedEffect):
            self.scriptedEffect = scriptedEffect

        def register(self):
            host.effects.append(self)

    def proxied(kind):
        return lambda *arguments: Proxy(kind(*arguments))

    def module(name, **contents):
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(contents)

    def answer(*arguments):
        return str(host.dialog_answers.pop())

    def register(**source):
        slicer.modules.sampleDataSources.setdefault(source["category"], []).append(source)

    slicer.modules.sampleDataSources = {}

    files = types.SimpleNamespace(getOpenFileName=answer, getSaveFileName=answer, getExistingDirectory=answer)
    module(
        "qt", QFile=QtCore.QFile, QUiLoader=QUiLoader, QPixmap=QtGui.QPixmap, Qt=QtCore.Qt, QFileDialog=files
    )
    vars(sys.modules["qt"]).update(
        QPushButton=proxied(QtWidgets.QPushButton),
        QLabel=proxied(QtWidgets.QLabel),
        QIcon=QtGui.QIcon,
        QEventLoop=proxied(QtCore.QEventLoop),
        QTimer=types.SimpleNamespace(singleShot=QtCore.QTimer.singleShot),
    )
    module("SegmentEditorEffects", AbstractScriptedSegmentEditorEffect=AbstractScriptedSegmentEditorEffect)
    module(
        "qSlicerSegmentationsEditorEffectsPythonQt",
        qSlicerSegmentEditorScriptedEffect=proxied(qSlicerSegmentEditorScriptedEffect),
    )
    module("SampleData", SampleDataLogic=types.SimpleNamespace(registerCustomSampleDataSource=register))
    module("slicer.i18n", tr=lambda text: text, translate=lambda context, text: text)
    module(
        "slicer.ScriptedLoadableModule", **{k: v for k, v in globals().items() if k.startswith("Scripted")}
    )
