"""Building, exploring and fitting a shape model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.application import centreViews, clearSceneForTest, showNotice
from FaceReconstructionSlicer.inputs import Node, surfaceFromNode
from FaceReconstructionSlicer.model_logic import ModelBuildingLogic
from FaceReconstructionSlicer.outputs import SOURCE, recall
from FaceReconstructionSlicer.panel import Panel, setUpModule
from FaceReconstructionSlicer.study_controls import StudyControls
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from FaceReconstructionLib.cli.lists import names_in, values_in
from FaceReconstructionLib.progress import Progress

_SLIDERS = 5
_TRAINING = {
    "trainCt": "ct",
    "trainMr": "mr",
    "trainFaces": "faces",
    "trainSkulls": "skulls",
    "trainTable": "attributes",
    "trainBase": "model",
    "trainOut": "out",
}
_METHODS = ("icp", "distance-map", "hutton")  # in the order of the list in the panel


class ModelBuilding(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        setUpModule(
            parent,
            _("Model Building"),
            _(
                "Builds a shape model and its statistics from raw surfaces of any anatomy, with or without "
                "landmarks. Tick the surfaces or choose a folder, and press <b>Build</b>. Then review the "
                "subjects, walk the modes, compare groups, or fit it to a new surface."
            ),
        )
        icon = Path(parent.path).parent / "Resources/Icons/ModelBuilding.png"
        samples.registerSample(_("Generated cohort"), samples.generateCohort, icon)


class ModelBuildingWidget(Panel):
    logicClass = ModelBuildingLogic
    saved = (
        *("sourceComboBox", "surfacesSelector", "pointListsSelector", "folderEdit", "templateEdit"),
        *("shapeSelector", "firstModeSpinBox", "targetSelector", "targetPointsSelector", "fittedSelector"),
        *("attributesEdit", "groupsEdit", "covariatesEdit", "personEdit", "completeCheckBox", "statedEdit"),
        *(f"{name}Edit" for name in _TRAINING),
        "ownOnlyCheckBox",
        *("methodComboBox", "growSpinBox", "modeCountSpinBox", "plotComboBox", "acrossSpinBox", "upSpinBox"),
        *(
            "removeSizeCheckBox",
            "smoothCheckBox",
            "symmetricCheckBox",
            "trimCheckBox",
            "landmarksOnlyCheckBox",
        ),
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
        self._study, self._samples = StudyControls(self), 0
        self.onClick(ui.updateButton, self._update)
        self.onClick(ui.resetButton, lambda: logic.showShape(logic.reset(shape())))
        self.onClick(ui.randomButton, self._sample)
        self.onClick(ui.exportResultsButton, self._exportResults)
        self.onClick(ui.wireframeCheckBox, lambda: logic.setWireframe(shape(), ui.wireframeCheckBox.checked))
        self.onClick(ui.exportMeanButton, lambda: self._export(mean=True))
        self.onClick(ui.exportShapeButton, lambda: self._export(mean=False))
        self.onClick(ui.saveButton, self._save)
        self.onClick(ui.loadButton, self._load)
        self.onClick(ui.fitButton, self._fit)
        self.onClick(ui.trainButton, self._train)
        self.onClick(ui.validateButton, self._crossValidate)

    def released(self) -> None:
        self._study.release()

    def useSample(self, progress: Progress) -> None:
        surfaces, _pointLists = samples.generateCohort(progress=progress)
        self.ui.sourceComboBox.currentIndex = 0
        for node in (*self.ui.surfacesSelector.checkedNodes(), *self.ui.surfacesSelector.uncheckedNodes()):
            self.ui.surfacesSelector.setCheckState(
                node, qt.Qt.Checked if node in surfaces else qt.Qt.Unchecked
            )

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
                (
                    len(ui.surfacesSelector.checkedNodes() or ui.pointListsSelector.checkedNodes()) >= 3,
                    _("Tick at least three surfaces, or three point lists alone."),
                ),
            )
        for widget in (
            ui.resetButton,
            ui.randomButton,
            ui.wireframeCheckBox,
            ui.exportMeanButton,
            ui.exportShapeButton,
            ui.saveButton,
            ui.firstModeSpinBox,
        ):
            self.allow(widget, built)
        self.allow(ui.loadButton)
        for button in (ui.trainButton, ui.validateButton):
            self.allow(button, (ui.trainOutEdit.currentPath, _("Choose a folder for the head model first.")))
        for widget in (ui.updateButton, ui.exportResultsButton):
            self.allow(widget, (self.logic.hasStudy(shape), _("Build a model or load a study first.")))
        if model is None or len(model.triangles):
            self.allow(
                ui.fitButton, built, (ui.targetSelector.currentNode(), _("Pick a surface to fit first."))
            )
        else:
            self.allow(
                ui.fitButton, (ui.targetPointsSelector.currentNode(), _("Pick landmarks to fit first."))
            )
        self._study.refresh(model)
        summary = ""
        if model is not None:
            counts = {
                "subjects": model.subject_count or "?",  # other programs' files do not say
                "vertices": len(model.shape.mean),
                "modes": model.shape.mode_count,
            }
            summary = _("{subjects} subjects, {vertices} vertices, {modes} modes.").format(**counts)
            display = shape.GetDisplayNode()
            ui.wireframeCheckBox.checked = display.GetRepresentation() == display.WireframeRepresentation
        shares = [*model.explained, *[None] * model.smooth_modes] if model else []
        self._showSliders(shares, recall(shape, "Modes", []))
        self.showVerdict(shape if model else None, summary)
        ui.fitLabel.text = " ".join(
            recall(ui.fittedSelector.currentNode(), "Verdict", {}).get("warnings", [])
        )

    def _showSliders(self, explained: Sequence[float | None], sds: Sequence[float]) -> None:
        with self.quietly():
            if len(explained):
                self.ui.firstModeSpinBox.maximum = len(explained)
            for mode, (label, slider) in enumerate(self._sliders, self.ui.firstModeSpinBox.value - 1):
                label.visible = slider.visible = mode < len(explained)
                if mode < len(explained):
                    share = _("smooth") if explained[mode] is None else f"{explained[mode]:.0%}"
                    label.text = _("Mode {number} ({share}):").format(number=mode + 1, share=share)
                    slider.value = sds[mode] if mode < len(sds) else 0

    def _walk(self) -> None:
        shape = self.ui.shapeSelector.currentNode()
        if self.restoring or not self.logic.hasModel(shape):
            return
        count, first = self.logic.modelOf(shape).shape.mode_count, self.ui.firstModeSpinBox.value - 1
        sds = recall(shape, "Modes") + [0.0] * count
        sds[first : first + _SLIDERS] = [slider.value for _label, slider in self._sliders]
        self.logic.showShape(self.logic.setModes(shape, sds[:count]))

    def _sample(self) -> None:
        self._samples += 1
        self.logic.showShape(self.logic.sample(self.ui.shapeSelector.currentNode(), self._samples))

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
                method=_METHODS[ui.methodComboBox.currentIndex],
                grow=ui.growSpinBox.value,
                landmarks_only=ui.landmarksOnlyCheckBox.checked,
                progress=progress,
                **self._statisticsOptions(),
            )
        for node in (*surfaces, *slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")):
            if node in surfaces or node.GetNodeReference(SOURCE) in surfaces:  # they would hide the mean
                node.SetDisplayVisibility(False)
        self._show(shape)

    def _update(self) -> None:
        with self.working() as progress:
            self.logic.reanalyse(
                self.ui.shapeSelector.currentNode(), progress=progress, **self._statisticsOptions()
            )

    def _statisticsOptions(self) -> dict[str, Any]:
        ui = self.ui
        return {
            "attributes": ui.attributesEdit.currentPath.strip() or None,
            "groups": ui.groupsEdit.text.strip() or None,
            "covariates": names_in(ui.covariatesEdit.text),
            "person": ui.personEdit.text.strip() or None,
            "modes": ui.modeCountSpinBox.value or None,
            "remove_size": ui.removeSizeCheckBox.checked,
            "smooth": ui.smoothCheckBox.checked,
            "symmetric": ui.symmetricCheckBox.checked,
            "trim": 0.0 if ui.trimCheckBox.checked else None,
        }

    def _train(self) -> None:
        paths = {
            option: getattr(self.ui, f"{name}Edit").currentPath.strip() for name, option in _TRAINING.items()
        }
        with self.working() as progress:
            verdict = self.logic.train(**paths, own_only=self.ui.ownOnlyCheckBox.checked, progress=progress)
        saved = _("Saved {path}. Choose it as the head model under Options in the other modules.")
        self.ui.trainLabel.text = " ".join(
            [saved.format(path=Path(paths["out"], "model.frmodel")), *verdict.warnings]
        )

    def _crossValidate(self) -> None:
        with self.working() as progress:
            report = self.logic.crossValidate(self.ui.trainOutEdit.currentPath.strip(), progress=progress)
        self.ui.trainLabel.text = _("The tables and plots are in {path}.").format(path=report)

    def _exportResults(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.parent, _("Choose a folder for the results"))
        if folder:
            with self.working() as progress:
                self.logic.exportResults(self.ui.shapeSelector.currentNode(), folder, progress)

    def _show(self, shape: Node) -> None:
        self.ui.shapeSelector.setCurrentNode(shape)
        shape.SetDisplayVisibility(True)
        centreViews()

    def _export(self, mean: bool) -> None:
        node = self.logic.export(self.ui.shapeSelector.currentNode(), mean)
        node.SetDisplayVisibility(False)
        showNotice(
            _("Added {name} to the scene, hidden. Show or save it from the Data module.").format(
                name=node.GetName()
            )
        )

    def _save(self) -> None:
        path = qt.QFileDialog.getSaveFileName(
            self.parent, _("Save the model"), "model.frmodel", _("Models (*.frmodel);;statismo (*.h5)")
        )
        if path:
            self.logic.save(self.ui.shapeSelector.currentNode(), path)

    def _load(self) -> None:
        path = qt.QFileDialog.getOpenFileName(
            self.parent, _("Load a model"), "", _("Models and studies (*.frmodel *.frstudy *.h5 *.mat)")
        )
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
                complete=ui.completeCheckBox.checked,
                covariates=values_in(ui.statedEdit.text),
                progress=progress,
            )
        ui.fittedSelector.setCurrentNode(fitted)
        shape.SetDisplayVisibility(False)
        centreViews()


class ModelBuildingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        from FaceReconstructionLib.geometry.closest import closest_points

        if not clearSceneForTest():
            return
        self.delayDisplay("Building a model of generated faces, and fitting it to one of them")
        logic, surfaces = ModelBuildingLogic(), samples.generateCohort(6)[0]
        fitted = logic.fitTo(logic.build(surfaces), surfaces[0])
        distances = closest_points(surfaceFromNode(surfaces[0]), surfaceFromNode(fitted).vertices).distances
        self.assertLess(distances.mean(), 0.6)
        self.delayDisplay("Test passed")
