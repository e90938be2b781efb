"""What every module's panel does: follow the scene, run work with Cancel, and explain itself."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from html import escape
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

import FaceReconstructionLib as fr
from FaceReconstructionLib import background as jobs

from ..application import showError, showNotice
from ..scene.watch import watchScene
from ..state.fields import Node
from ..state.nodes import ResultState
from ..state.settings import SETTINGS
from .bindings import NodeBinding, bindingOf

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


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A subclass sets `logicClass`, and writes `connectWidgets`, `refresh` and `useSample`.

    Its .ui file has a `statusLabel`, a `sampleButton`, a `progressBar` and a `cancelButton`.
    """

    logicClass: type
    settings: Any  # the module's own `State`, which follows the widgets

    def __init__(self, parent: Any = None) -> None:
        # Without a parent the base class calls setup() at once, so all state must exist by then.
        VTKObservationMixin.__init__(self)
        self.busy = self.restoring = self._cancelled = False
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(self.form)
        self.ui = slicer.util.childWidgetVariables(self.form)
        self.form.setMRMLScene(slicer.mrmlScene)
        self.logic = self.logicClass()
        self._toolTips = {name: w.toolTip for name, w in vars(self.ui).items() if w.inherits("QWidget")}
        self.settings, choices = SETTINGS[self.moduleName](None), self.choices()
        self._bindings = {
            field.name: bindingOf(getattr(self.ui, field.widget), choices)
            for field in self.settings.fields()
            if field.widget
        }
        for name, binding in self._bindings.items():
            for signal in binding.signals:
                binding.widget.connect(signal, self._follower(name))
        self.ui.cancelButton.connect("clicked()", self.cancel)
        self._showProgress(False)
        self.onClick(self.ui.sampleButton, self._trySample)
        self.connectWidgets()
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._deselect, priority=100)
        # Selectors rebuild their lists on these events too, so the panel lets go first and returns last.
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            self.addObserver(scene, event, self._release, priority=100)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self.restore, priority=-100)
        self.restore()

    def choices(self) -> Mapping[str, Mapping[Any, str]]:
        """For each setting's combo box, its values with their captions."""
        return {}

    def connectWidgets(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Bring buttons and labels up to date with the settings."""
        raise NotImplementedError

    def useSample(self, progress: fr.Progress) -> None:
        """Generate something to try the module on, and make it the input."""
        raise NotImplementedError

    def changed(self, name: str) -> None:
        """Called when a setting has been changed, but not while they are restored."""

    def released(self) -> None:
        """Called when the scene or the module is about to go: let go of every node."""

    def enter(self) -> None:
        self.restore()

    def exit(self) -> None:
        self._followPaths()

    def cleanup(self) -> None:
        self.removeObservers()
        self._release()

    def restore(self, *event: Any) -> None:
        """Set the widgets from the scene's parameter node."""
        if slicer.mrmlScene.IsImporting() or slicer.mrmlScene.IsClosing():
            return
        self.settings.node = self.logic.getParameterNode()
        with self.quietly():
            for name, binding in self._bindings.items():
                if binding.read() != getattr(self.settings, name):
                    binding.show(getattr(self.settings, name))
                    setattr(self.settings, name, binding.read())  # a slider has its ends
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
        self.settings.node = None

    def choose(self, **values: Any) -> None:
        """Change settings as the user would, through their widgets."""
        for name, value in values.items():
            self._bindings[name].show(value)

    def _follower(self, name: str) -> Callable[[], None]:
        return lambda: self._follow(name)  # PythonQt would fill a default argument from the signal

    def _follow(self, name: str) -> None:
        value = self._bindings[name].read()
        # A selector repeats its signal when a node is renamed, or one above it is removed.
        if self.settings.node is None or self.restoring or value == getattr(self.settings, name):
            return
        setattr(self.settings, name, value)
        with self.explainingErrors():
            self.changed(name)
        self.refresh()

    def _followPaths(self) -> None:
        """A path box is silent about text that its name filters do not match."""
        for name, binding in self._bindings.items():
            if binding.widget.className() == "ctkPathLineEdit":
                self._follow(name)

    def onClick(self, button: Any, action: Callable[[], object]) -> None:
        def clicked() -> None:
            self._followPaths()
            with jobs.announcements() as setAside, self.explainingErrors():
                action()
            if setAside:
                showNotice(" ".join(setAside))
            if self.settings.node is not None:
                self.refresh()

        button.connect("clicked()", clicked)

    @contextmanager
    def explainingErrors(self) -> Iterator[None]:
        try:
            yield
        except fr.Cancelled:
            logging.info("%s was cancelled.", self.moduleName)
        except Exception as error:
            logging.exception("%s stopped.", self.moduleName)
            if isinstance(error, MemoryError):
                showError(_("There is not enough memory for this. Close other programs or scans."))
                return
            expected = isinstance(error, fr.FaceReconstructionError | OSError)
            showError(str(error) if expected else _("Something went wrong. The log has the details."))

    @contextmanager
    def working(self) -> Iterator[fr.Progress]:
        """Shows the progress bar and Cancel, and gives the callback to pass to the Logic."""

        def progress(fraction: float, step: str) -> None:
            if self._cancelled:
                raise fr.Cancelled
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

    def forgetOutputsOfOtherInputs(self, source: Node | None, *names: str) -> None:
        """So that a run on the next patient does not replace the last one's results."""
        for name in names:
            if ResultState(getattr(self.settings, name)).source not in (None, source):
                self.choose(**{name: None})

    def showVerdict(self, node: Node | None, lead: str = "") -> None:
        verdict, text = ResultState(node).verdict, escape(lead)
        if verdict is not None:
            grades = {"good": _("good"), "check": _("check the result"), "failed": _("failed")}
            grade = f'<b style="color:{_QUALITY_COLOURS[verdict.quality]}">{grades[verdict.quality]}</b>'
            lines = [text, _("Quality: {grade}").format(grade=grade), *map(escape, verdict.warnings)]
            text = "<br>".join(filter(None, lines))
        self.ui.statusLabel.text = text
