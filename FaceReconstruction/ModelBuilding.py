"""Building, exploring and fitting a dense surface model."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.background import requireMatch, runInBackground
from FaceReconstructionSlicer.inputs import Node, landmarksFromNode, surfaceFromNode
from FaceReconstructionSlicer.outputs import (
    SOURCE,
    checkOutputs,
    outputNode,
    putSurface,
    recall,
    remember,
    removeNode,
)
from FaceReconstructionSlicer.panel import Panel, centreViews, describeModule
from FaceReconstructionSlicer.stored_models import MODEL, modelContents, storedModel, storeModel
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
)

import FaceReconstructionLib as lib
from FaceReconstructionLib.progress import Progress, silent

_SURFACE = "vtkMRMLModelNode"
_SLIDERS = 5
_FIT_COLOUR = (0.95, 0.5, 0.3)


class ModelBuilding(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        describeModule(
            parent,
            _("Model Building"),
            _(
                "Builds a dense surface model (Hutton et al. 2001) from surfaces with a few landmarks each. "
                "Tick the surfaces or choose a folder, and press <b>Build</b>. Then walk its modes, or fit "
                "it to a new surface. To try it, load <i>Generated cohort</i> from Sample Data."
            ),
        )
        icon = Path(parent.path).parent / "Resources/Icons/ModelBuilding.png"
        samples.registerSample(_("Generated cohort"), samples.generateCohort, icon)


class ModelBuildingLogic(ScriptedLoadableModuleLogic):
    """A `shape` is a model node that shows one shape of a dense surface model, and carries that model."""

    def build(
        self,
        subjects: Sequence[Node] | str | Path,
        pointLists: Sequence[Node] = (),
        shape: Node | None = None,
        *,
        template: Node | str | None = None,
        progress: Progress = silent,
    ) -> Node:
        """Build from model nodes or a folder, and show the mean.

        Each surface takes the point list that was placed on it or is named after it, from `pointLists` or,
        if none are given, from the whole scene.
        """
        from FaceReconstructionLib.io.model_file import write_surface_model
        from FaceReconstructionLib.workflows.jobs import BuildJob

        name = template if template is None or isinstance(template, str) else template.GetName()
        source = None
        if isinstance(subjects, str | Path):
            job = BuildJob((), str(Path(subjects).resolve()), name)
        else:
            checkOutputs(list(subjects), shape)
            job = BuildJob(tuple(self._specimen(surface, pointLists) for surface in subjects), None, name)
            source = subjects[0] if subjects else None
        answer = runInBackground(job, progress)
        with tempfile.TemporaryDirectory() as folder:
            write_surface_model(Path(folder) / "model", answer.model)
            shape = self._adopt((Path(folder) / "model").read_bytes(), "Shape", shape, source)
        remember(shape, "Verdict", answer.verdict)
        return shape

    def load(self, path: str | Path, shape: Node | None = None) -> Node:
        lib.read_surface_model(Path(path))  # refuses anything else, by its name
        shape = self._adopt(Path(path).read_bytes(), Path(path).stem, shape, None)
        remember(shape, "Verdict", None)
        return shape

    def save(self, shape: Node, path: str | Path) -> None:
        from FaceReconstructionLib.io.output import replacing

        self.modelOf(shape)
        with replacing(Path(path)) as draft:
            draft.write_bytes(modelContents(shape.GetNodeReference(MODEL)))

    def modelOf(self, shape: Node) -> Any:
        """The library's `SurfaceModel` behind a shape."""
        if not self.hasModel(shape):
            raise lib.InputError(_("{name} is not the shape of a built model.").format(name=shape.GetName()))
        return storedModel(shape.GetNodeReference(MODEL), lib.read_surface_model)

    def hasModel(self, shape: Node | None) -> bool:
        return shape is not None and bool(recall(shape.GetNodeReference(MODEL), "SurfaceModel"))

    def setModes(self, shape: Node, sds: Sequence[float] = ()) -> Node:
        """Show the shape at so many standard deviations along the first modes; with none, the mean."""
        putSurface(shape, self.modelOf(shape).surface(sds))
        remember(shape, "Modes", [float(sd) for sd in sds])
        return shape

    def setWireframe(self, shape: Node, wanted: bool = True) -> Node:
        display = shape.GetDisplayNode()
        display.SetRepresentation(
            display.WireframeRepresentation if wanted else display.SurfaceRepresentation
        )
        return shape

    def export(self, shape: Node, mean: bool = False) -> Node:
        """A new, ordinary model node with the shape on display, or with the mean."""
        surface = self.modelOf(shape).surface(() if mean else recall(shape, "Modes"))
        node = outputNode(None, _SURFACE, f"{shape.GetName()} {'mean' if mean else 'copy'}", shape)
        node.SetAndObserveTransformNodeID(shape.GetTransformNodeID())
        return putSurface(node, surface)

    def fitTo(
        self,
        shape: Node,
        target: Node,
        fitted: Node | None = None,
        *,
        landmarks: Node | None = None,
        progress: Progress = silent,
    ) -> Node:
        """Fit the model to a surface, and make that translucent. Without `landmarks`, search for the pose."""
        from FaceReconstructionLib.workflows.jobs import SurfaceFitJob

        checkOutputs([shape, target], fitted)
        job = SurfaceFitJob(
            self.modelOf(shape), surfaceFromNode(target), landmarksFromNode(landmarks) if landmarks else None
        )
        answer = runInBackground(job, progress)
        requireMatch(answer.verdict)
        fitted = putSurface(
            outputNode(fitted, _SURFACE, f"{target.GetName()} fit", target), answer.surface, _FIT_COLOUR
        )
        distance = _("The fit lies {distance:.2f} mm from the surface on average.").format(
            distance=answer.mean_distance
        )
        remember(fitted, "Verdict", answer.verdict.noting([distance]))
        remember(fitted, "Modes", answer.scores.tolist())
        if slicer.mrmlScene.IsNodePresent(target):
            target.CreateDefaultDisplayNodes()
            target.SetDisplayVisibility(True)
            target.GetDisplayNode().SetOpacity(0.4)
        return fitted

    def _adopt(self, contents: bytes, name: str, shape: Node | None, source: Node | None) -> Node:
        shape = outputNode(shape, _SURFACE, name, source)
        earlier, stored = (
            shape.GetNodeReference(MODEL),
            storeModel(contents, "SurfaceModel", f"{shape.GetName()} model"),
        )
        shape.SetNodeReferenceID(MODEL, stored.GetID())
        if earlier and not any(
            node.GetNodeReference(MODEL) is earlier for node in slicer.util.getNodesByClass(_SURFACE)
        ):
            removeNode(earlier)
        return self.setModes(shape)

    def _specimen(self, surface: Node, pointLists: Sequence[Node]) -> Any:
        name, lists = (
            surface.GetName(),
            pointLists or slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode"),
        )
        own = [points for points in lists if points.GetNodeReference(SOURCE) is surface]
        # Slicer appends _1 when it loads NAME.mrk.json after NAME.ply.
        own = own or [
            points for points in lists if points.GetName() in (name, f"{name}_1", f"{name} landmarks")
        ]
        if len(own) != 1:
            message = _(
                "{name} needs one point list that is named after it or was placed on it, but has {count}."
            )
            raise lib.InputError(message.format(name=name, count=len(own)))
        return lib.Specimen(name, surfaceFromNode(surface), landmarksFromNode(own[0]))


class ModelBuildingWidget(Panel):
    logicClass = ModelBuildingLogic
    saved = (
        *("sourceComboBox", "surfacesSelector", "pointListsSelector", "folderEdit", "templateEdit"),
        *("shapeSelector", "firstModeSpinBox", "targetSelector", "targetPointsSelector", "fittedSelector"),
    )

    def connectWidgets(self) -> None:
        ui, logic, shape = self.ui, self.logic, self.ui.shapeSelector.currentNode
        self._sliders = [
            (getattr(ui, f"mode{n}Label"), getattr(ui, f"mode{n}Slider")) for n in range(_SLIDERS)
        ]
        for _label, slider in self._sliders:
            slider.connect("valueChanged(double)", self._walk)
        self.onClick(ui.tickAllButton, self._tickAll)
        self.onClick(ui.buildButton, self._build)
        self.onClick(ui.resetButton, lambda: logic.setModes(shape()))
        self.onClick(ui.wireframeCheckBox, lambda: logic.setWireframe(shape(), ui.wireframeCheckBox.checked))
        self.onClick(ui.exportMeanButton, lambda: self._export(mean=True))
        self.onClick(ui.exportShapeButton, lambda: self._export(mean=False))
        self.onClick(ui.saveButton, self._save)
        self.onClick(ui.loadButton, self._load)
        self.onClick(ui.fitButton, self._fit)

    def changed(self, name: str) -> None:
        if name == "targetSelector":
            self.forgetOutputsOfOtherInputs(
                self.ui.targetSelector.currentNode(), self.ui.fittedSelector, self.ui.targetPointsSelector
            )

    def refresh(self) -> None:
        ui, shape = self.ui, self.ui.shapeSelector.currentNode()
        model = self.logic.modelOf(shape) if self.logic.hasModel(shape) else None
        fromFolder, built = ui.sourceComboBox.currentIndex == 1, (model, _("Build or load a model first."))
        ui.nodesFrame.visible, ui.folderEdit.visible = not fromFolder, fromFolder
        if fromFolder:
            self.allow(ui.buildButton, (ui.folderEdit.currentPath, _("Choose a folder first.")))
        else:
            self.allow(
                ui.buildButton,
                (len(ui.surfacesSelector.checkedNodes()) >= 3, _("Tick at least three surfaces.")),
            )
        for widget in (
            ui.resetButton,
            ui.wireframeCheckBox,
            ui.exportMeanButton,
            ui.exportShapeButton,
            ui.saveButton,
            ui.firstModeSpinBox,
        ):
            self.allow(widget, built)
        self.allow(ui.loadButton)
        self.allow(ui.fitButton, built, (ui.targetSelector.currentNode(), _("Pick a surface to fit first.")))
        summary = ""
        if model is not None:
            counts = {
                "subjects": model.subject_count,
                "vertices": len(model.shape.mean),
                "modes": model.shape.mode_count,
            }
            summary = _("{subjects} subjects, {vertices} vertices, {modes} modes.").format(**counts)
            display = shape.GetDisplayNode()
            ui.wireframeCheckBox.checked = display.GetRepresentation() == display.WireframeRepresentation
        self._showSliders(model.explained if model else [], recall(shape, "Modes", []))
        self.showVerdict(shape if model else None, summary)
        ui.fitLabel.text = " ".join(
            recall(ui.fittedSelector.currentNode(), "Verdict", {}).get("warnings", [])
        )

    def _showSliders(self, explained: Sequence[float], sds: Sequence[float]) -> None:
        with self.quietly():
            if len(explained):
                self.ui.firstModeSpinBox.maximum = len(explained)
            for mode, (label, slider) in enumerate(self._sliders, self.ui.firstModeSpinBox.value - 1):
                label.visible = slider.visible = mode < len(explained)
                if mode < len(explained):
                    label.text = _("Mode {number} ({share:.0%}):").format(
                        number=mode + 1, share=explained[mode]
                    )
                    slider.value = sds[mode] if mode < len(sds) else 0

    def _walk(self) -> None:
        shape = self.ui.shapeSelector.currentNode()
        if self.restoring or not self.logic.hasModel(shape):
            return
        count, first = self.logic.modelOf(shape).shape.mode_count, self.ui.firstModeSpinBox.value - 1
        sds = recall(shape, "Modes") + [0.0] * count
        sds[first : first + _SLIDERS] = [slider.value for _label, slider in self._sliders]
        self.logic.setModes(shape, sds[:count]).SetDisplayVisibility(True)

    def _tickAll(self) -> None:
        """Every surface but the results of this module."""
        for node in self.ui.surfacesSelector.uncheckedNodes():
            source = node.GetNodeReference(SOURCE)
            if recall(node, "Modes") is None and not self.logic.hasModel(source):
                self.ui.surfacesSelector.setCheckState(node, qt.Qt.Checked)

    def _build(self) -> None:
        ui, surfaces = self.ui, self.ui.surfacesSelector.checkedNodes()
        with self.working() as progress:
            shape = self.logic.build(
                ui.folderEdit.currentPath if ui.sourceComboBox.currentIndex == 1 else surfaces,
                ui.pointListsSelector.checkedNodes(),
                ui.shapeSelector.currentNode(),
                template=ui.templateEdit.text.strip() or None,
                progress=progress,
            )
        for node in (*surfaces, *slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")):
            if node in surfaces or node.GetNodeReference(SOURCE) in surfaces:  # they would hide the mean
                node.SetDisplayVisibility(False)
        self._show(shape)

    def _show(self, shape: Node) -> None:
        self.ui.shapeSelector.setCurrentNode(shape)
        shape.SetDisplayVisibility(True)
        centreViews()

    def _export(self, mean: bool) -> None:
        node = self.logic.export(self.ui.shapeSelector.currentNode(), mean)
        node.SetDisplayVisibility(False)
        slicer.util.infoDisplay(
            _("Added {name} to the scene, hidden. Show or save it from the Data module.").format(
                name=node.GetName()
            )
        )

    def _save(self) -> None:
        path = qt.QFileDialog.getSaveFileName(
            self.parent, _("Save the model"), "model.frmodel", _("Models (*.frmodel)")
        )
        if path:
            self.logic.save(self.ui.shapeSelector.currentNode(), path)

    def _load(self) -> None:
        path = qt.QFileDialog.getOpenFileName(self.parent, _("Load a model"), "", _("Models (*.frmodel)"))
        if path:
            self._show(self.logic.load(path))

    def _fit(self) -> None:
        ui, shape = self.ui, self.ui.shapeSelector.currentNode()
        with self.working() as progress:
            fitted = self.logic.fitTo(
                shape,
                ui.targetSelector.currentNode(),
                ui.fittedSelector.currentNode(),
                landmarks=ui.targetPointsSelector.currentNode(),
                progress=progress,
            )
        ui.fittedSelector.setCurrentNode(fitted)
        shape.SetDisplayVisibility(False)
        centreViews()


class ModelBuildingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        from FaceReconstructionLib.geometry.closest import closest_points

        slicer.mrmlScene.Clear()
        self.delayDisplay("Building a model of generated faces, and fitting it to one of them")
        logic, surfaces = ModelBuildingLogic(), samples.generateCohort(6)[0]
        fitted = logic.fitTo(logic.build(surfaces), surfaces[0])
        distances = closest_points(surfaceFromNode(surfaces[0]), surfaceFromNode(fitted).vertices).distances
        self.assertLess(distances.mean(), 0.6)
        self.delayDisplay("Test passed")
