"""The application: a real scene and logics, with the four modules loaded as Slicer loads them."""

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


def _as_shown(text, box):
    """A message box takes text that looks like HTML for HTML, unless it is told otherwise."""
    if box.get("textFormat") == QtCore.Qt.PlainText or not QtCore.Qt.mightBeRichText(text):
        return text
    return QtGui.QTextDocumentFragment.fromHtml(text).toPlainText()


def _is_kept_out_of_tree(node):
    """Such a node gets no item, and the tree's filter hides one that it has."""
    excluded = slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName()
    return node.GetHideFromEditors() or node.GetAttribute(excluded)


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
    startupCompleted, lastWindowClosed = QtCore.pyqtSignal(), QtCore.pyqtSignal()

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def applicationLogic(self):
        return self.logic

    def layoutManager(self):
        return self.layout


class Host:
    """With `dropped`, the modules come as by drag and drop: after start-up, with Sample Data already open."""

    def __init__(self, module_folder, scratch, dropped=True):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        self.qt = QtWidgets.QApplication(["host"])
        self.qt.setFont(QtGui.QFont("Sans", 9))
        self.errors, self.notices, self.crashes, self.dialog_answers = [], [], [], []
        self.questions, self.consents = [], []
        self.effects, self.panels, self.current = [], {}, None
        self.window = QtWidgets.QMainWindow()
        sys.excepthook = lambda kind, error, trace: self.crashes.append(
            error
        )  # VTK's observers report here too
        self._make_scene(scratch)
        self._provide_python(scratch)
        bindings.install(self)
        self.editor = widgets.qMRMLSegmentEditorWidget()
        vars(slicer.util).update(
            errorDisplay=lambda text, **box: self.errors.append(_as_shown(text, box)),
            infoDisplay=lambda text, **box: self.notices.append(_as_shown(text, box)),
            confirmOkCancelDisplay=self._ask,
            mainWindow=lambda: Proxy(self.window),
            selectModule=self.select,
            getModuleWidget=lambda name: (
                self.panel(name) if name in MODULES else types.SimpleNamespace(editor=Proxy(self.editor))
            ),
            createProgressDialog=lambda windowTitle: Proxy(QtWidgets.QProgressDialog()),
        )
        steps = [lambda: self._load_modules(module_folder), self._complete_startup]
        for step in reversed(steps) if dropped else steps:
            step()

    def _load_modules(self, folder):
        sys.path.insert(0, str(folder))
        for name in MODULES:
            entry = types.SimpleNamespace(path=str(Path(folder, f"{name}.py")))
            getattr(bindings.load_source(name, entry.path), name)(entry)
            setattr(slicer.modules, name.lower(), entry)

    def _complete_startup(self):
        self.window.show()
        unwrap(slicer.app).startupCompleted.emit()
        self.sample_data = slicer.modules.SampleDataWidget = bindings.SampleDataWidget()

    @property
    def samples(self):
        return self.sample_data.buttons

    def _ask(self, question, **box):
        self.questions.append(_as_shown(question, box))
        return self.consents.pop(0)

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
        def file_new_node(scene, event, node):
            if not scene.IsImporting():
                self._file_in_tree(node)

        def file_imported_nodes(scene, event):
            for node in list(scene.GetNodes()):
                self._file_in_tree(node)

        self.scene.AddObserver(self.scene.NodeAddedEvent, file_new_node)
        self.scene.AddObserver(self.scene.EndImportEvent, file_imported_nodes)

    def _file_in_tree(self, node):
        """As the app's subject hierarchy plugins do."""
        if _is_kept_out_of_tree(node):
            return
        if node.IsA("vtkMRMLDisplayableNode") or node.IsA("vtkMRMLTextNode"):
            hierarchy = self.scene.GetSubjectHierarchyNode()
            if not hierarchy.GetItemByDataNode(node):
                hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)

    def longest_tooltip(self):
        """In the Data module's tree, where a text node's tooltip is its whole text."""
        hierarchy = self.scene.GetSubjectHierarchyNode()
        lengths = (
            len(node.GetText())
            for node in slicer.util.getNodesByClass("vtkMRMLTextNode")
            if hierarchy.GetItemByDataNode(node) and not _is_kept_out_of_tree(node)
        )
        return max(lengths, default=0)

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

    def close_window(self):
        """Quitting does not close the scene, and `aboutToQuit` would wait for a running job."""
        unwrap(slicer.app).lastWindowClosed.emit()

    def restart(self):
        """Slicer's Restart ends every event loop, and closes no window."""
        self.qt.exit()

    def resume(self):
        """After `restart`, Qt runs no event loop until the main one has been entered again."""
        QtCore.QTimer.singleShot(0, self.qt.exit)
        self.qt.exec()

    def reopen_scene(self, path):
        assert self.scene.WriteToMRB(str(path))
        self.scene.Clear()
        assert self.scene.ReadFromMRB(str(path), True)
