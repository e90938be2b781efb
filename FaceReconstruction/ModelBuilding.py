"""Building, exploring and fitting a shape model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.application import centreViews, clearSceneForTest, showNotice
from FaceReconstructionSlicer.background import ensurePackage
from FaceReconstructionSlicer.logic.model_logic import ModelBuildingLogic
from FaceReconstructionSlicer.panels.panel import Panel, setUpModule
from FaceReconstructionSlicer.panels.study_controls import StudyControls
from FaceReconstructionSlicer.scene.inputs import surfaceFromNode
from FaceReconstructionSlicer.state.fields import Node
from FaceReconstructionSlicer.state.nodes import ResultState, ShapeState
from FaceReconstructionSlicer.state.settings import ModelBuildingSettings
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

import FaceReconstructionLib as fr

_SLIDERS = 5
_FEWEST_SUBJECTS = 3  # as the library's `build` asks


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
    settings: ModelBuildingSettings

    def choices(self) -> dict[str, dict[str, str]]:
        return {
            "sourceComboBox": {"nodes": _("Nodes in the scene"), "folder": _("A folder")},
            "methodComboBox": {
                "icp": _("Non-rigid ICP"),
                "distance-map": _("Distance maps"),
                "hutton": _("Hutton's warp (needs landmarks)"),
            },
            "plotComboBox": {
                "scores": _("Scores"),
                "groups": _("Groups"),
                "variance": _("Variance"),
                "compactness": _("Compactness"),
                "generalisation": _("Generalisation"),
                "specificity": _("Specificity"),
                "allometry": _("Allometry"),
            },
        }

    def connectWidgets(self) -> None:
        ui, logic, settings = self.ui, self.logic, self.settings
        self._sliders = [
            (getattr(ui, f"mode{n}Label"), getattr(ui, f"mode{n}Slider")) for n in range(_SLIDERS)
        ]
        for _label, slider in self._sliders:
            slider.connect("valueChanged(double)", self._walk)
        self.onClick(ui.tickAllButton, self._tickAll)
        self.onClick(ui.buildButton, self._build)
        self._study, self._samples = StudyControls(self), 0
        self.onClick(ui.updateButton, self._update)
        self.onClick(ui.resetButton, lambda: logic.showShape(logic.reset(settings.shape)))
        self.onClick(ui.randomButton, self._sample)
        self.onClick(ui.exportResultsButton, self._exportResults)
        self.onClick(
            ui.wireframeCheckBox, lambda: logic.setWireframe(settings.shape, ui.wireframeCheckBox.checked)
        )
        self.onClick(ui.exportMeanButton, lambda: self._export(mean=True))
        self.onClick(ui.exportShapeButton, lambda: self._export(mean=False))
        self.onClick(ui.saveButton, self._save)
        self.onClick(ui.loadButton, self._load)
        self.onClick(ui.fitButton, self._fit)
        self.onClick(ui.trainButton, self._train)
        self.onClick(ui.validateButton, self._crossValidate)

    def released(self) -> None:
        self._study.release()

    def useSample(self, progress: fr.Progress) -> None:
        surfaces, _pointLists = samples.generateCohort(progress=progress)
        self.choose(subjectsFrom="nodes", surfaces=surfaces, pointLists=[])

    def changed(self, name: str) -> None:
        if name == "target":
            self.forgetOutputsOfOtherInputs(self.settings.target, "fitted", "targetPoints")

    def refresh(self) -> None:
        ui, settings, shape = self.ui, self.settings, self.settings.shape
        model = self.logic.modelOf(shape) if self.logic.hasModel(shape) else None
        fromFolder, built = settings.subjectsFrom == "folder", (model, _("Build or load a model first."))
        ui.nodesFrame.visible, ui.folderEdit.visible = not fromFolder, fromFolder
        if fromFolder:
            self.allow(ui.buildButton, (settings.folder, _("Choose a folder first.")))
        else:
            self.allow(
                ui.buildButton,
                (
                    len(settings.surfaces or settings.pointLists) >= _FEWEST_SUBJECTS,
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
            self.allow(button, (settings.trainOut, _("Choose a folder for the head model first.")))
        for widget in (ui.updateButton, ui.exportResultsButton):
            self.allow(widget, (self.logic.hasStudy(shape), _("Build a model or load a study first.")))
        if model is None or len(model.triangles):
            self.allow(ui.fitButton, built, (settings.target, _("Pick a surface to fit first.")))
        else:
            self.allow(ui.fitButton, (settings.targetPoints, _("Pick landmarks to fit first.")))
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
        self._showSliders(shares, ShapeState(shape).modes or [])
        self.showVerdict(shape if model else None, summary)
        ui.fitLabel.text = " ".join(ResultState(settings.fitted).warnings)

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
        shape = self.settings.shape
        if self.restoring or not self.logic.hasModel(shape):
            return
        count, first = self.logic.modelOf(shape).shape.mode_count, self.ui.firstModeSpinBox.value - 1
        sds = (ShapeState(shape).modes or []) + [0.0] * count
        sds[first : first + _SLIDERS] = [slider.value for _label, slider in self._sliders]
        self.logic.showShape(self.logic.setModes(shape, sds[:count]))

    def _sample(self) -> None:
        self._samples += 1
        self.logic.showShape(self.logic.sample(self.settings.shape, self._samples))

    def _tickAll(self) -> None:
        """Every surface but the results of this module."""
        subjects = [
            node
            for node in self.ui.surfacesSelector.uncheckedNodes()
            if ShapeState(node).modes is None and not self.logic.hasModel(ResultState(node).source)
        ]
        self.choose(surfaces=self.settings.surfaces + subjects)

    def _build(self) -> None:
        settings, surfaces = self.settings, self.settings.surfaces
        with self.working() as progress:
            shape = self.logic.build(
                settings.folder if settings.subjectsFrom == "folder" else surfaces,
                settings.pointLists,
                settings.shape,
                template=settings.template or None,
                method=settings.method,
                grow=settings.growingRounds,
                landmarks_only=settings.landmarksOnly,
                progress=progress,
                **self._statisticsOptions(),
            )
        for node in (*surfaces, *slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")):
            if node in surfaces or ResultState(node).source in surfaces:  # they would hide the mean
                node.SetDisplayVisibility(False)
        self._show(shape)
        self._offerClassifier()

    def _update(self) -> None:
        with self.working() as progress:
            self.logic.reanalyse(self.settings.shape, progress=progress, **self._statisticsOptions())

        self._offerClassifier()

    def _offerClassifier(self) -> None:
        """The model is already shown, and stays if the user will not have scikit-learn."""
        comparison = self.logic.modelOf(self.settings.shape).comparison
        if comparison is not None and comparison.errors is None:
            with self.working() as progress:
                ensurePackage("sklearn")
                self.logic.reanalyse(self.settings.shape, progress=progress, **self._statisticsOptions())

    def _statisticsOptions(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "attributes": settings.attributes or None,
            "groups": settings.groups or None,
            "covariates": settings.covariates,
            "person": settings.person or None,
            "formula": settings.formula or None,
            "controls": settings.controls or None,
            "asymmetry": settings.asymmetry,
            "modes": settings.modeCount or None,
            "remove_size": settings.removeSize,
            "smooth": settings.smooth,
            "symmetric": settings.symmetric,
            "trim": 0.0 if settings.trim else None,
        }

    def _train(self) -> None:
        settings, out = self.settings, self.settings.trainOut
        with self.working() as progress:
            verdict = self.logic.train(
                out,
                ct=settings.trainCt,
                mr=settings.trainMr,
                faces=settings.trainFaces,
                skulls=settings.trainSkulls,
                attributes=settings.trainAttributes,
                model=settings.trainBase,
                own_only=settings.trainOwnOnly,
                progress=progress,
            )
        saved = _("Saved {path}. Choose it as the head model under Options in the other modules.")
        self.ui.trainLabel.text = " ".join([saved.format(path=Path(out, "model.frmodel")), *verdict.warnings])

    def _crossValidate(self) -> None:
        with self.working() as progress:
            report = self.logic.crossValidate(self.settings.trainOut, progress=progress)
        self.ui.trainLabel.text = _("The tables and plots are in {path}.").format(path=report)

    def _exportResults(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.parent, _("Choose a folder for the results"))
        if folder:
            with self.working() as progress:
                self.logic.exportResults(self.settings.shape, folder, progress)

    def _show(self, shape: Node) -> None:
        self.choose(shape=shape)
        shape.SetDisplayVisibility(True)
        centreViews()

    def _export(self, mean: bool) -> None:
        node = self.logic.export(self.settings.shape, mean)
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
            self.logic.save(self.settings.shape, path)

    def _load(self) -> None:
        path = qt.QFileDialog.getOpenFileName(
            self.parent, _("Load a model"), "", _("Models and studies (*.frmodel *.frstudy *.h5 *.mat)")
        )
        if path:
            self._show(self.logic.load(path))

    def _fit(self) -> None:
        settings, shape = self.settings, self.settings.shape
        with self.working() as progress:
            fitted = self.logic.fitTo(
                shape,
                settings.target,
                settings.fitted,
                landmarks=settings.targetPoints,
                complete=settings.complete,
                zScores=settings.zScores,
                covariates=settings.targetCovariates,
                progress=progress,
            )
        self.choose(fitted=fitted)
        self.logic.hideShape(shape)
        centreViews()


class ModelBuildingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:

        if not clearSceneForTest():
            return
        self.delayDisplay("Building a model of generated faces, and fitting it to one of them")
        logic, surfaces = ModelBuildingLogic(), samples.generateCohort(6)[0]
        fitted = logic.fitTo(logic.build(surfaces), surfaces[0])
        distances = surfaceFromNode(surfaces[0]).closest(surfaceFromNode(fitted).vertices).distances
        self.assertLess(distances.mean(), 0.6)
        self.delayDisplay("Test passed")
