"""What every module's panel does: follow the scene, run work with Cancel, and explain itself."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

import FaceReconstructionLib as lib
from FaceReconstructionLib.progress import Progress

from .application import showError
from .bindings import NodeBinding, bind
from .inputs import Node
from .outputs import SOURCE, verdictOf
from .scene_watch import watchScene

_QUALITY_COLOURS = {"good": "#2e9e50", "check": "#d08000", "failed": "#d0342c"}


def setUpModule(module: Any, title: str, helpText: str) -> None:
    """What each of the four modules does as Slicer loads it."""
    watchScene()
    module.title = title
    module.categories = [translate("qSlicerAbstractCoreModule", "Face Reconstruction")]
    module.contributors = ["The FaceReconstruction contributors"]
    module.helpText = helpText
    module.acknowledgementText = _(
        "For research use only. The starter model is CC BY-SA 4.0, and was learnt from IXI (Imperial College "
        "London) and OpenKBP (Babier et al. 2021), guided by ICT-FaceKit (USC) and BodyParts3D (DBCLS)."
    )


def headModelPath(pathEdit: Any) -> str | None:
    return pathEdit.currentPath.strip() or None


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A subclass sets `logicClass` and `saved`, and writes `connectWidgets`, `refresh` and `useSample`.

    Its .ui file has a `statusLabel`, a `sampleButton`, a `progressBar` and a `cancelButton`.
    """

    logicClass: type
    saved: tuple[str, ...] = ()  # the widgets whose values are kept in the scene

    def __init__(self, parent: Any = None) -> None:
        # Without a parent the base class calls setup() at once, so all state must exist by then.
        VTKObservationMixin.__init__(self)
        self.busy = self.restoring = self._cancelled = False
        self.parameters: Node = None
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(self.form)
        self.ui = slicer.util.childWidgetVariables(self.form)
        self.form.setMRMLScene(slicer.mrmlScene)
        self.logic = self.logicClass()
        self._toolTips = {name: w.toolTip for name, w in vars(self.ui).items() if w.inherits("QWidget")}
        self._bindings = {name: bind(getattr(self.ui, name), self._storer(name)) for name in self.saved}
        self.ui.cancelButton.connect("clicked()", self.cancel)
        self._showProgress(False)
        self.onClick(self.ui.sampleButton, self._trySample)
        self.connectWidgets()
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._deselect, priority=100)
        self.addObserver(scene, scene.StartCloseEvent, self._release)
        self.addObserver(scene, scene.StartImportEvent, self._release)
        self.addObserver(scene, scene.EndCloseEvent, self.restore)
        self.addObserver(scene, scene.EndImportEvent, self.restore)
        self.restore()

    def connectWidgets(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Bring buttons and labels up to date with the widgets' values."""
        raise NotImplementedError

    def useSample(self, progress: Progress) -> None:
        """Generate something to try the module on, and make it the input."""
        raise NotImplementedError

    def changed(self, name: str) -> None:
        """Called when one of the `saved` widgets has been changed, but not while they are restored."""

    def released(self) -> None:
        """Called when the scene or the module is about to go: let go of every node."""

    def enter(self) -> None:
        self.restore()

    def cleanup(self) -> None:
        self.removeObservers()
        self._release()

    def restore(self, *event: Any) -> None:
        """Set the widgets from the scene's parameter node."""
        if slicer.mrmlScene.IsImporting() or slicer.mrmlScene.IsClosing():
            return
        self.parameters = self.logic.getParameterNode()
        with self.quietly():
            for binding in self._bindings.values():
                binding.restore(self.parameters)
        self.refresh()

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Changes to widgets inside this are not taken for the user's."""
        before, self.restoring = self.restoring, True
        try:
            yield
        finally:
            self.restoring = before

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _deselect(self, scene: Any, event: str, node: Node) -> None:
        """Left alone, a selector would move on to a neighbour, which the next run would overwrite."""
        for binding in self._bindings.values():
            if isinstance(binding, NodeBinding) and binding.widget.currentNode() is node:
                binding.widget.setCurrentNode(None)

    def _release(self, *event: Any) -> None:
        self.cancel()
        self.released()
        self.parameters = None

    def _storer(self, name: str) -> Callable[[], None]:
        def store() -> None:
            if self.parameters is not None and not self.restoring:
                self._bindings[name].store(self.parameters)
                with self.explainingErrors():
                    self.changed(name)
                self.refresh()

        return store

    def onClick(self, button: Any, action: Callable[[], object]) -> None:
        def clicked() -> None:
            with self.explainingErrors():
                action()
            if self.parameters is not None:
                self.refresh()

        button.connect("clicked()", clicked)

    @contextmanager
    def explainingErrors(self) -> Iterator[None]:
        try:
            yield
        except lib.Cancelled:
            logging.info("%s was cancelled.", self.moduleName)
        except Exception as error:
            logging.exception("%s stopped.", self.moduleName)
            expected = isinstance(error, lib.FaceReconstructionError | OSError)
            showError(str(error) if expected else _("Something went wrong. The log has the details."))

    @contextmanager
    def working(self) -> Iterator[Progress]:
        """Shows the progress bar and Cancel, and gives the callback to pass to the Logic."""

        def progress(fraction: float, step: str) -> None:
            if self._cancelled:
                raise lib.Cancelled
            self.ui.progressBar.value = round(100 * fraction)
            self.ui.progressBar.format = step

        self._cancelled = False
        self._showProgress(True)
        self.refresh()
        try:
            yield progress
        finally:
            self._showProgress(False)

    def _trySample(self) -> None:
        with self.working() as progress:
            self.useSample(progress)

    def cancel(self) -> None:
        self._cancelled = True

    def _showProgress(self, busy: bool) -> None:
        self.busy = self.ui.progressBar.visible = self.ui.cancelButton.visible = busy
        self.allow(self.ui.sampleButton)

    def allow(self, widget: Any, *conditions: tuple[object, str]) -> None:
        """Enable a widget if each condition holds; else its tooltip gives the first one's reason."""
        waiting = (not self.busy, _("Wait for the running job, or cancel it."))
        reason = next((why for holds, why in (waiting, *conditions) if not holds), None)
        widget.enabled = reason is None
        widget.toolTip = reason or self._toolTips[widget.name]

    def forgetOutputsOfOtherInputs(self, source: Node | None, *selectors: Any) -> None:
        """So that a run on the next patient does not replace the last one's results."""
        for selector in selectors:
            output = selector.currentNode()
            if output is not None and output.GetNodeReference(SOURCE) not in (None, source):
                selector.setCurrentNode(None)

    def showVerdict(self, node: Node | None, lead: str = "") -> None:
        verdict, text = verdictOf(node), escape(lead)
        if verdict is not None:
            grades = {"good": _("good"), "check": _("check the result"), "failed": _("failed")}
            grade = f'<b style="color:{_QUALITY_COLOURS[verdict.quality]}">{grades[verdict.quality]}</b>'
            lines = [text, _("Quality: {grade}").format(grade=grade), *map(escape, verdict.warnings)]
            text = "<br>".join(filter(None, lines))
        self.ui.statusLabel.text = text
