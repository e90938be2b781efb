"""The application: a real scene and logics, with the four modules loaded as Slicer loads them."""

import importlib
import os
import sys
import types
from pathlib import Path

import slicer
import slicer.util
import vtk
from PyQt5 import QtCore, QtGui, QtWidgets

from . import bindings, widgets
from .proxy import Proxy, unwrap

MODULES = ("Landmarking", "ModelBuilding", "MRIFitting", "Reconstruction")
_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Texts": "vtkSlicerTextsLogic",
    "Transforms": "vtkSlicerTransformLogic",
}


class qSlicerLayoutManager(QtCore.QObject):
    """One plot view, and no slice or 3D view: tests make those as they need them."""

    def __init__(self):
        super().__init__()
        self.plot = widgets.qMRMLPlotWidget()

    def plotWidget(self, index):
        return self.plot

    def resetThreeDViews(self):
        pass

    def mrmlSliceLogics(self):
        return vtk.vtkCollection()


class qSlicerApplication(QtCore.QObject):
    startupCompleted = QtCore.pyqtSignal()

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def applicationLogic(self):
        return self.logic

    def layoutManager(self):
        return self.layout


class Host:
    def __init__(self, module_folder, scratch):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        self.qt = QtWidgets.QApplication(["host"])
        self.qt.setFont(QtGui.QFont("Sans", 9))
        self.errors, self.notices, self.crashes, self.dialog_answers = [], [], [], []
        self.samples, self.effects, self.panels, self.current = {}, [], {}, None
        sys.excepthook = lambda kind, error, trace: self.crashes.append(
            error
        )  # VTK's observers report here too
        self._make_scene(scratch)
        self._provide_python(scratch)
        bindings.install(self)
        self.editor = widgets.qMRMLSegmentEditorWidget()
        vars(slicer.util).update(
            errorDisplay=self.errors.append,
            infoDisplay=self.notices.append,
            selectModule=self.select,
            getModuleWidget=lambda name: (
                self.panel(name) if name in MODULES else types.SimpleNamespace(editor=Proxy(self.editor))
            ),
            createProgressDialog=lambda windowTitle: Proxy(QtWidgets.QProgressDialog()),
        )
        sys.path.insert(0, str(module_folder))
        for name in MODULES:
            entry = types.SimpleNamespace(path=str(Path(module_folder, f"{name}.py")))
            setattr(slicer.modules, name.lower(), entry)
            getattr(importlib.import_module(name), name)(entry)
        unwrap(slicer.app).startupCompleted.emit()

    def _make_scene(self, scratch):
        self.scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        cache, transfers = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(str(scratch / "cache"))
        transfers.SetCacheManager(cache)
        self.scene.SetCacheManager(cache)
        self.scene.SetDataIOManager(transfers)
        app = qSlicerApplication()
        app.layout = self.layout = qSlicerLayoutManager()
        app.logic = self.logic = slicer.vtkSlicerApplicationLogic()
        self.logic.SetMRMLScene(self.scene)
        slicer.app, slicer.modules, self._logics = Proxy(app), types.SimpleNamespace(), []
        for name, class_name in _LOGICS.items():
            logic = getattr(slicer, class_name)()
            logic.SetMRMLApplicationLogic(self.logic)
            self.logic.SetModuleLogic(name, logic)
            logic.SetMRMLScene(self.scene)
            setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def file_in_hierarchy(scene, event, node):  # the app's subject hierarchy plugins do this
            kinds = ("vtkMRMLDisplayableNode", "vtkMRMLTextNode")
            if any(map(node.IsA, kinds)) and not (scene.IsImporting() or node.GetHideFromEditors()):
                hierarchy = scene.GetSubjectHierarchyNode()
                hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)

        self.scene.AddObserver(self.scene.NodeAddedEvent, file_in_hierarchy)

    def _provide_python(self, scratch):
        """Like Slicer's, this launcher starts Python as a child of its own."""
        launcher = scratch / "PythonSlicer"
        launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
        launcher.chmod(0o755)
        os.environ["PATH"] = f"{scratch}{os.pathsep}{os.environ['PATH']}"

    def panel(self, name):
        if name not in self.panels:
            frame = widgets.qMRMLWidget()
            QtWidgets.QVBoxLayout(frame)
            self.panels[name] = getattr(sys.modules[name], f"{name}Widget")(Proxy(frame))
            self.panels[name].setup()
            frame.show()
        return self.panels[name]

    def select(self, name):
        """Switch modules, and give the widgets of the one that is now shown."""
        getattr(self.panels.get(self.current), "exit", lambda: None)()
        self.current = name
        if name in MODULES:
            self.panel(name).enter()
            return self.panels[name].ui

    def unload(self, name):
        panel = self.panels.pop(name)
        panel.cleanup()
        panel.form.setMRMLScene(None)
        unwrap(panel.parent).close()

    def click(self, button):
        assert button.enabled and button.visible, f"{button.name} cannot be clicked: {button.toolTip}"
        button.click()

    def later(self, seconds, action):
        """Act as a user would while a job runs. It happens only if the event loop is alive."""
        QtCore.QTimer.singleShot(round(1000 * seconds), action)

    def reopen_scene(self, path):
        assert self.scene.WriteToMRB(str(path))
        self.scene.Clear()
        assert self.scene.ReadFromMRB(str(path), True)
