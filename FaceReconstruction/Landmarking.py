"""Placing a protocol's landmarks on one surface, or on a folder of them."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.inputs import Node, landmarksFromNode, surfaceFromNode
from FaceReconstructionSlicer.outputs import SOURCE, outputNode, putSurface, recall, remember, removeNode
from FaceReconstructionSlicer.panel import Panel, centreViews, describeModule, headModelPath
from FaceReconstructionSlicer.placement import Placement, addPoint
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
)

import FaceReconstructionLib as lib
from FaceReconstructionLib.models.protocols import landmark_protocol

_POINT_LIST = "vtkMRMLMarkupsFiducialNode"


class Landmarking(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        describeModule(
            parent,
            _("Landmarking"),
            _(
                "Guides you through a list of landmarks. Pick a surface and a protocol, press <b>Start</b>, "
                "and click each point on the surface. For a folder of subjects, each one's points are saved "
                "beside its mesh as you go, ready for Model Building."
            ),
        )


class LandmarkingLogic(ScriptedLoadableModuleLogic):
    """Holds one placement at a time. `protocol` is "face", "skull", or text with a point on each line."""

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self.placement: Placement | None = None
        self.subjects: list[str] = []  # of the open folder
        self.subjectIndex = 0
        self.onChange: Callable[[], None] = lambda: None
        self._files: dict[str, tuple[Path, Path | None]] = {}
        self._protocol = "face"

    def start(self, surface: Node, protocol: str = "face", points: Node | None = None) -> Node:
        """The point list for a surface, with the protocol's points added unplaced. Placed ones are kept."""
        wanted = landmark_protocol(protocol)
        surfaceFromNode(surface)  # refuses an empty model
        self.stop()
        own = (
            node
            for node in slicer.util.getNodesByClass(_POINT_LIST)
            if node.GetNodeReference(SOURCE) is surface
        )
        points = (
            points
            or next(own, None)
            or outputNode(None, _POINT_LIST, f"{surface.GetName()} landmarks", surface)
        )
        for node in (surface, points):  # no longer saved to a folder, so no longer to be swept away
            remember(node, "FromFolder", False)
        return self._begin(surface, points, wanted, self._notify)

    def stop(self) -> None:
        if self.placement is not None:
            self.placement.close()
        self.placement, self.subjects = None, []

    def place(self, position: Sequence[float]) -> Node:
        """Put the next point on the surface, nearest to a position in world coordinates, as a click does."""
        return self._edit(lambda placement: placement.place(position))

    def skip(self) -> Node:
        return self._edit(Placement.skip)

    def undo(self) -> Node:
        return self._edit(Placement.undo)

    def redo(self) -> Node:
        return self._edit(Placement.redo)

    def openFolder(self, folder: str | Path, protocol: str = "face") -> Node:
        """Start on the first mesh in a folder whose points are not all placed or skipped."""
        from FaceReconstructionLib.io.landmarks import read_settled_names
        from FaceReconstructionLib.io.subject_folder import surface_subjects

        files, wanted = surface_subjects(Path(folder)), {point.name for point in landmark_protocol(protocol)}
        unfinished = (
            i
            for i, (_mesh, saved) in enumerate(files.values())
            if not saved or wanted - read_settled_names(saved)
        )
        self._files, self._protocol = files, protocol
        return self.goToSubject(next(unfinished, len(files) - 1))

    def goToSubject(self, index: int) -> Node:
        """Show one subject of the open folder, counted from zero, with the points that it has so far."""
        from FaceReconstructionLib.io.meshes import read_surface

        if not 0 <= index < len(self._files):
            raise lib.InputError(_("The open folder has no subject {index}.").format(index=index))
        name, (mesh, saved) = list(self._files.items())[index]
        self.stop()
        self.subjects, self.subjectIndex = list(self._files), index  # so that an unreadable one can be passed
        shape, points = read_surface(mesh), slicer.vtkMRMLMarkupsFiducialNode()
        if saved is not None and not self._storageFor(saved).ReadData(points):
            raise lib.InputError(_("{path} could not be read as landmarks.").format(path=saved))
        for className in ("vtkMRMLModelNode", _POINT_LIST):
            for node in slicer.util.getNodesByClass(className):
                if recall(node, "FromFolder"):
                    removeNode(node)
        surface = putSurface(outputNode(None, "vtkMRMLModelNode", name), shape)
        surface.SetName(name)
        points.SetName(f"{name} landmarks")
        slicer.mrmlScene.AddNode(points)
        for node in (surface, points):
            remember(node, "FromFolder", True)
        path = saved or mesh.with_name(f"{name}.mrk.json")

        def saveAndNotify() -> None:
            self._save(points, path)
            self._files[name] = mesh, path
            self._notify()

        return self._begin(surface, points, landmark_protocol(self._protocol), saveAndNotify)

    def _begin(self, surface: Node, points: Node, wanted: Sequence[Any], changed: Callable[[], None]) -> Node:
        points.SetNodeReferenceID(SOURCE, surface.GetID())
        points.CreateDefaultDisplayNodes()
        present = landmarksFromNode(points).names
        for point in wanted:
            if point.name not in present:
                addPoint(points, point.name, point.description, points.PositionUndefined)
        points.GetDisplayNode().SetPointLabelsVisibility(False)
        for node in (surface, points):
            node.SetDisplayVisibility(True)
        self.placement = Placement(surface, points, changed)
        return points

    def _edit(self, action: Callable[[Placement], None]) -> Node:
        if self.placement is None:
            raise lib.InputError(_("Start on a surface or open a folder first."))
        action(self.placement)
        return self.placement.points

    def _notify(self) -> None:
        self.onChange()

    def _storageFor(self, path: Path) -> Node:
        isLegacy = path.suffix.lower() == ".fcsv"
        storage = (
            slicer.vtkMRMLMarkupsFiducialStorageNode() if isLegacy else slicer.vtkMRMLMarkupsJsonStorageNode()
        )
        storage.SetScene(slicer.mrmlScene)
        storage.SetFileName(str(path))
        return storage

    def _save(self, points: Node, path: Path) -> None:
        from FaceReconstructionLib.io.output import replacing

        try:
            with replacing(path) as draft:
                if not self._storageFor(draft).WriteData(points):
                    raise OSError
        except OSError:  # raised inside a VTK observer, an error would reach no one
            slicer.util.errorDisplay(_("The points could not be saved to {path}.").format(path=path))


class LandmarkingWidget(Panel):
    logicClass = LandmarkingLogic
    saved = ("surfaceSelector", "protocolComboBox", "ownListEdit", "folderEdit", "modelPathEdit")

    def connectWidgets(self) -> None:
        ui, logic = self.ui, self.logic
        self._guide: tuple[str | None, Any] | None = None
        logic.onChange = self.refresh
        for button, action in (
            (ui.startButton, self._start),
            (ui.skipButton, logic.skip),
            (ui.undoButton, logic.undo),
            (ui.redoButton, logic.redo),
            (
                ui.openFolderButton,
                lambda: self._show(logic.openFolder(ui.folderEdit.currentPath, self._protocol())),
            ),
            (ui.previousButton, lambda: self._show(logic.goToSubject(logic.subjectIndex - 1))),
            (ui.nextButton, lambda: self._show(logic.goToSubject(logic.subjectIndex + 1))),
        ):
            self.onClick(button, self._thenPlace(action))

    def exit(self) -> None:
        if self.logic.placement is not None:
            self.logic.placement.placeWithMouse(False)

    def released(self) -> None:
        self.logic.stop()

    def changed(self, name: str) -> None:
        placement = self.logic.placement
        if (
            name == "surfaceSelector"
            and placement
            and placement.surface is not self.ui.surfaceSelector.currentNode()
        ):
            self.logic.stop()

    def refresh(self) -> None:
        ui, logic, placement = self.ui, self.logic, self.logic.placement
        index = placement.nextIndex if placement else None
        started, inFolder = (placement, _("Press Start first.")), (logic.subjects, _("Open a folder first."))
        listed = (self._protocol().strip(), _("Type the names of your points first."))
        ui.ownListEdit.visible = ui.protocolComboBox.currentIndex == 2
        self.allow(ui.startButton, (ui.surfaceSelector.currentNode(), _("Pick a surface first.")), listed)
        self.allow(ui.skipButton, started, (index is not None, _("Every point has been placed or skipped.")))
        self.allow(ui.undoButton, started, (placement and placement.canUndo, _("There is nothing to undo.")))
        self.allow(ui.redoButton, started, (placement and placement.canRedo, _("There is nothing to redo.")))
        self.allow(
            ui.openFolderButton, (ui.folderEdit.currentPath, _("Choose a folder of meshes first.")), listed
        )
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
            name, description = (
                points.GetNthControlPointLabel(index),
                points.GetNthControlPointDescription(index),
            )
            picture = self._guide[1](name) if self._guide else None
            if picture is not None:  # one of the model's names, such as skin_cheilion_right
                name = ", ".join(name.split("_")[1:])
            heading = _("Point {number} of {count}: {name}").format(
                number=index + 1, count=points.GetNumberOfControlPoints(), name=name
            )
        self.ui.pointLabel.text, self.ui.statusLabel.text = heading, description
        self.ui.referenceLabel.visible = picture is not None
        if picture is not None:
            with tempfile.TemporaryDirectory() as folder:
                picture.save(Path(folder) / "reference.png")
                self.ui.referenceLabel.setPixmap(qt.QPixmap(str(Path(folder) / "reference.png")))

    def _protocol(self) -> str:
        return ("face", "skull", self.ui.ownListEdit.plainText)[self.ui.protocolComboBox.currentIndex]

    def _start(self) -> None:
        surface, placement = self.ui.surfaceSelector.currentNode(), self.logic.placement
        if placement and self.logic.subjects and recall(surface, "FromFolder"):
            return  # only resumes clicking: starting afresh would stop the saving
        self.logic.start(surface, self._protocol())

    def _show(self, points: Node) -> None:
        self.ui.surfaceSelector.setCurrentNode(points.GetNodeReference(SOURCE))
        centreViews()

    def _thenPlace(self, action: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            from FaceReconstructionLib.reports.landmark_guide import LandmarkGuide

            path = headModelPath(self.ui.modelPathEdit)
            if self._guide is None or self._guide[0] != path:
                self._guide = path, LandmarkGuide(lib.load_model(path).prior)
            action()
            self.logic.placement.placeWithMouse()

        return run


class LandmarkingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        slicer.mrmlScene.Clear()
        self.delayDisplay("Placing the nine face points on a generated face")
        (surface,), (truth,) = samples.generateCohort(1)
        logic, wanted = LandmarkingLogic(), landmarksFromNode(truth)
        points = logic.start(surface, "face", slicer.mrmlScene.AddNewNodeByClass(_POINT_LIST))
        for position in wanted.points:
            logic.place(position)
        logic.undo()
        logic.stop()
        placed = landmarksFromNode(points)
        self.assertEqual(placed.placed.tolist(), [True] * 8 + [False])
        self.assertLess(abs(placed.points - wanted.points)[:8].max(), 0.01)
        self.delayDisplay("Test passed")
