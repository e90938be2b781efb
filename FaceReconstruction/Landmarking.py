"""Placing a protocol's landmarks on one surface, or on a folder of them."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.application import centreViews, clearSceneForTest
from FaceReconstructionSlicer.logic.landmark_logic import POINT_LIST, LandmarkingLogic, pointsOf
from FaceReconstructionSlicer.panels.panel import Panel, setUpModule
from FaceReconstructionSlicer.scene.inputs import landmarksFromNode
from FaceReconstructionSlicer.scene.outputs import removeNode
from FaceReconstructionSlicer.state.fields import Node
from FaceReconstructionSlicer.state.nodes import LandmarkedState
from FaceReconstructionSlicer.state.settings import LandmarkingSettings, Protocol
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
)

import FaceReconstructionLib as fr


class Landmarking(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        setUpModule(
            parent,
            _("Landmarking"),
            _(
                "Guides you through a list of landmarks. Pick a surface and a protocol, press <b>Start</b>, "
                "and click each point on the surface or its texture, or press <b>Auto</b>. For a folder of "
                "subjects, each one's points are saved beside its mesh as you go, ready for Model Building."
            ),
        )


class LandmarkingWidget(Panel):
    logicClass = LandmarkingLogic
    settings: LandmarkingSettings

    def choices(self) -> dict[str, dict[Protocol, str]]:
        return {
            "protocolComboBox": {
                "face": _("Face: nine points"),
                "skull": _("Skull: sixteen points"),
                "own list": _("My own list"),
                "template": _("From a template"),
            }
        }

    def connectWidgets(self) -> None:
        ui, logic = self.ui, self.logic
        self._guide: tuple[str | None, fr.LandmarkGuide] | None = None
        logic.onChange = self.refresh
        for button, action in (
            (ui.startButton, self._start),
            (ui.autoButton, self._auto),
            (ui.textureButton, logic.showTexture),
            (ui.skipButton, logic.skip),
            (ui.undoButton, logic.undo),
            (ui.redoButton, logic.redo),
            (ui.openFolderButton, self._openFolder),
            (ui.previousButton, lambda: self._show(logic.goToSubject(logic.subjectIndex - 1))),
            (ui.nextButton, lambda: self._show(logic.goToSubject(logic.subjectIndex + 1))),
        ):
            self.onClick(button, self._thenPlace(action))
        self.onClick(ui.checkButton, self._check)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeRemovedEvent, self._stopIfDeleted)

    def _stopIfDeleted(self, scene: Any, event: str) -> None:
        if self.logic.placement and not scene.IsNodePresent(self.logic.placement.points):
            self.logic.stop()
            self.refresh()

    def exit(self) -> None:
        super().exit()
        if self.logic.placement is not None:
            self.logic.placement.placeWithMouse(False)

    def released(self) -> None:
        self.logic.stop()

    def useSample(self, progress: fr.Progress) -> None:
        (surface,), (points,) = samples.generateCohort(1, progress=progress)
        removeNode(points)  # these are what the user is about to place
        self.choose(surface=surface)

    def changed(self, name: str) -> None:
        placement = self.logic.placement
        if name == "surface" and placement and placement.surface is not self.settings.surface:
            self.logic.stop()

    def refresh(self) -> None:
        ui, logic, settings, placement = self.ui, self.logic, self.settings, self.logic.placement
        index = placement.nextIndex if placement else None
        started, inFolder = (placement, _("Press Start first.")), (logic.subjects, _("Open a folder first."))
        ui.ownListEdit.visible = settings.protocol == "own list"
        ui.templateFrame.visible = fromTemplate = settings.protocol == "template"
        if fromTemplate:
            listed = (self._protocol(), _("Pick the template's point list first."))
        else:
            listed = (self._protocol(), _("Type the names of your points first."))
        picked = (settings.surface, _("Pick a surface first."))
        known = (
            settings.protocol != "own list",
            _("Place your own points on a template first."),
        )
        self.allow(ui.startButton, picked, listed)
        self.allow(
            ui.autoButton,
            picked,
            known,
            listed,
            (not fromTemplate or settings.template, _("Pick the template first.")),
        )
        self.allow(ui.checkButton, started)
        self.allow(ui.textureButton, started)
        self.allow(ui.skipButton, started, (index is not None, _("Every point has been placed or skipped.")))
        self.allow(ui.undoButton, started, (placement and placement.canUndo, _("There is nothing to undo.")))
        self.allow(ui.redoButton, started, (placement and placement.canRedo, _("There is nothing to redo.")))
        self.allow(ui.openFolderButton, (settings.folder, _("Choose a folder of meshes first.")), listed)
        self.allow(ui.previousButton, inFolder, (logic.subjectIndex > 0, _("This is the first subject.")))
        self.allow(
            ui.nextButton,
            inFolder,
            (logic.subjectIndex < len(logic.subjects) - 1, _("This is the last subject.")),
        )
        ui.subjectLabel.text = (
            _("Subject {number} of {count}: {name}").format(
                number=logic.subjectIndex + 1,
                count=len(logic.subjects),
                name=logic.subjects[logic.subjectIndex],
            )
            if logic.subjects
            else ""
        )
        self._describe(placement.points if placement else None, index)

    def _describe(self, points: Node | None, index: int | None) -> None:
        picture = None
        if points is None:
            heading, description = "", ""
        elif index is None:
            heading, description = _("All points are done."), _("Drag a point to correct it.")
        else:
            name = points.GetNthControlPointLabel(index)
            description = points.GetNthControlPointDescription(index)
            picture = self._guide[1](name) if self._guide else None
            if picture is not None:  # one of the model's names, such as skin_cheilion_right
                name = ", ".join(name.split("_")[1:])
            heading = _("Point {number} of {count}: {name}").format(
                number=index + 1, count=points.GetNumberOfControlPoints(), name=name
            )
        self.ui.pointLabel.text, self.ui.statusLabel.text = heading, description
        self.ui.warningLabel.text = " ".join(LandmarkedState(points).warnings)
        self.ui.referenceLabel.visible = picture is not None
        if picture is not None:
            with tempfile.TemporaryDirectory() as folder:
                picture.save(Path(folder) / "reference.png")
                self.ui.referenceLabel.setPixmap(qt.QPixmap(str(Path(folder) / "reference.png")))

    def _protocol(self) -> str | Node:
        match self.settings.protocol:
            case "own list":
                return self.settings.ownList
            case "template":
                return self.settings.templatePoints
        return self.settings.protocol

    def _template(self) -> tuple[Node | None, Node | None]:
        if self.settings.protocol != "template":
            return None, None
        return self.settings.template, self.settings.templatePoints

    def _auto(self) -> None:
        placement, wanted = self.logic.placement, set(pointsOf(self._protocol()))
        if placement is None or wanted - set(landmarksFromNode(placement.points).names):
            self._start()
        self.logic.placement.placeWithMouse(False)
        with self.working() as progress:
            self.logic.auto(*self._template(), model=self.settings.modelPath or None, progress=progress)

    def _check(self) -> None:
        found = self.logic.check(self._template()[1], model=self.settings.modelPath or None)
        warnings = tuple(found or [_("No mistake was found.")])
        LandmarkedState(self.logic.placement.points).verdict = fr.Verdict(warnings=warnings)

    def _start(self) -> None:
        surface, placement = self.settings.surface, self.logic.placement
        if placement and self.logic.subjects and LandmarkedState(surface).fromFolder:
            return  # only resumes clicking: starting afresh would stop the saving
        self.logic.start(surface, self._protocol())

    def _openFolder(self) -> None:
        self._show(self.logic.openFolder(self.settings.folder, self._protocol()))

    def _show(self, points: Node) -> None:
        self.choose(surface=LandmarkedState(points).source)
        centreViews()

    def _thenPlace(self, action: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:

            path = self.settings.modelPath or None
            if self._guide is None or self._guide[0] != path:
                self._guide = path, fr.LandmarkGuide(fr.load_model(path))
            action()
            self.logic.placement.placeWithMouse()

        return run


class LandmarkingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        if not clearSceneForTest():
            return
        self.delayDisplay("Placing the nine face points on a generated face")
        (surface,), (truth,) = samples.generateCohort(1)
        logic, wanted = LandmarkingLogic(), landmarksFromNode(truth)
        points = logic.start(surface, "face", slicer.mrmlScene.AddNewNodeByClass(POINT_LIST))
        for position in wanted.points:
            logic.place(position)
        logic.undo()
        logic.stop()
        placed = landmarksFromNode(points)
        self.assertEqual(placed.placed.tolist(), [True] * 8 + [False])
        self.assertLess(abs(placed.points - wanted.points)[:8].max(), 0.01)
        self.delayDisplay("Test passed")
