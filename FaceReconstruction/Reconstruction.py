"""A face from a skull."""

from typing import Any

import numpy as np
import qt
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.application import centreViews, clearSceneForTest
from FaceReconstructionSlicer.face_logic import GUIDES, MAPS, MEASURES, ReconstructionLogic
from FaceReconstructionSlicer.inputs import surfaceFromNode
from FaceReconstructionSlicer.outputs import outputNode, putSurface, recall, verdictOf
from FaceReconstructionSlicer.panel import Panel, headModelPath, setUpModule
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

import FaceReconstructionLib as lib
from FaceReconstructionLib.cli.lists import METHOD_NAMES, values_in
from FaceReconstructionLib.progress import Progress

_SEXES = (None, "female", "male")


class Reconstruction(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        setUpModule(
            parent,
            _("Reconstruction"),
            _(
                "Predicts a face from a skull: a model in any pose, a segment, or a CT. Tick what you know "
                "of the person and press <b>Reconstruct</b>; the sliders then reshape the face at once. The "
                "face is an approximation and no evidence of identity."
            ),
        )


class ReconstructionWidget(Panel):
    logicClass = ReconstructionLogic
    _shownInputId = ""
    _attributes = (
        "sexComboBox",
        "ageSpreadSpinBox",
        *(measure + kind for measure in MEASURES for kind in ("CheckBox", "Slider")),
    )
    _shaping = (*_attributes, "methodComboBox", "seedSpinBox")
    saved = (
        "inputSelector",
        "faceSelector",
        "skullSelector",
        "modelPathEdit",
        "othersEdit",
        "depthsEdit",
        "scanSelector",
        *GUIDES,
        *_shaping,
    )

    def connectWidgets(self) -> None:
        ui, face = self.ui, self.ui.faceSelector.currentNode
        self.onClick(ui.reconstructButton, self._reconstruct)
        self.onClick(ui.othersButton, lambda: self.logic.reshape(face(), **self._shape()))
        self.onClick(ui.pegsCheckBox, self._showPegs)
        self.onClick(ui.exportButton, self._export)
        self.onClick(ui.skullButton, self._skullFromFace)
        ui.mapComboBox.connect("currentIndexChanged(int)", self._colour)
        ui.opacitySlider.connect("valueChanged(double)", self._setOpacity)
        ui.segmentSelector.connect("currentSegmentChanged(QString)", self._storeSegment)

    def useSample(self, progress: Progress) -> None:
        self.ui.inputSelector.setCurrentNode(samples.generateSkull(progress=progress))

    def changed(self, name: str) -> None:
        ui, face = self.ui, self.ui.faceSelector.currentNode()
        if name == "inputSelector":
            # A selector repeats its signal when another node is renamed or removed.
            if ui.inputSelector.currentNodeID != self._shownInputId:
                self.parameters.UnsetParameter("segmentSelector")
            self.forgetOutputsOfOtherInputs(ui.inputSelector.currentNode(), ui.faceSelector, ui.skullSelector)
            if face is not None and ui.faceSelector.currentNode() is None:  # they were another person's
                for guide in GUIDES:
                    getattr(ui, guide).setCurrentNode(None)
        elif name.endswith("Slider") and not getattr(ui, name.replace("Slider", "CheckBox")).checked:
            getattr(ui, name.replace("Slider", "CheckBox")).checked = True  # stated now; it comes back here
        elif name in self._shaping and self.logic.canReshape(face):
            self.logic.reshape(face, **self._shape())
        elif name == "trueFaceSelector" and self.logic.canReshape(face):
            trueFace = ui.trueFaceSelector.currentNode()
            self.logic.colourBy(face, trueFace and "error", trueFace)

    def refresh(self) -> None:
        ui, skull, face = self.ui, self.ui.inputSelector.currentNode(), self.ui.faceSelector.currentNode()
        self._shownInputId = ui.inputSelector.currentNodeID
        isSegmentation = skull is not None and bool(skull.IsA("vtkMRMLSegmentationNode"))
        display = face.GetDisplayNode() if self.logic.canReshape(face) else None
        ui.segmentSelector.visible = ui.segmentLabel.visible = isSegmentation
        with self.quietly():
            ui.segmentSelector.setCurrentNode(skull if isSegmentation else None)
            ui.segmentSelector.setCurrentSegmentID(self.parameters.GetParameter("segmentSelector"))
            ui.mapComboBox.currentIndex = MAPS.index(recall(face, "Map"))
            ui.pegsCheckBox.checked = self.logic.hasPegs(face)
            if display is not None:
                ui.opacitySlider.value = display.GetOpacity()
        for name in ("inputSelector", *self._shaping):
            self.allow(getattr(ui, name))
        self.allow(ui.reconstructButton, (skull, _("Pick a skull first.")))
        self.allow(ui.skullButton, (ui.scanSelector.currentNode(), _("Pick a face first.")))
        for widget in (ui.opacitySlider, ui.mapComboBox, ui.pegsCheckBox, ui.exportButton, ui.othersButton):
            self.allow(widget, (display, _("Reconstruct a face first.")))
        lead = [_("An approximation, and no evidence of identity.")] if display else []
        if recall(face, "Assumed"):
            lead.append(
                _("Assumed to be usual for such a skull: {names}.").format(
                    names=", ".join(recall(face, "Assumed"))
                )
            )
        if recall(face, "MeanError") is not None:
            lead.append(
                _("It lies {mm:.2f} mm from the true face on average.").format(mm=recall(face, "MeanError"))
            )
        self.showVerdict(face, " ".join(lead))

    def _shape(self) -> dict[str, Any]:
        ui, spread = self.ui, self.ui.ageSpreadSpinBox.value
        stated = {
            name: getattr(ui, f"{name}Slider").value
            for name in MEASURES
            if getattr(ui, f"{name}CheckBox").checked
        }
        if spread and "age" in stated:
            stated["age"] = max(stated["age"] - spread, 0), stated["age"] + spread
        return stated | {
            "sex": _SEXES[ui.sexComboBox.currentIndex],
            "attributes": values_in(ui.othersEdit.text),
            "method": METHOD_NAMES[ui.methodComboBox.currentIndex],
            "seed": ui.seedSpinBox.value or None,
        }

    def _reconstruct(self) -> None:
        ui, segment = self.ui, self.ui.segmentSelector.currentSegmentID()
        skull = ui.inputSelector.currentNode()
        with self.working() as progress:
            nodes = self.logic.reconstruct(
                skull,
                ui.faceSelector.currentNode(),
                ui.skullSelector.currentNode(),
                segmentIds=[segment] if segment else (),
                mandible=ui.mandibleSelector.currentNode(),
                exclude=ui.excludeSelector.currentNode(),
                landmarks=ui.landmarksSelector.currentNode(),
                model=headModelPath(ui.modelPathEdit),
                progress=progress,
                **self._shape(),
            )
        ui.faceSelector.setCurrentNode(nodes.face)
        ui.skullSelector.setCurrentNode(nodes.skull)
        if skull.IsA("vtkMRMLModelNode"):  # two skulls in one place would flicker through each other
            nodes.skull.GetDisplayNode().SetVisibility3D(not skull.GetDisplayVisibility())
        centreViews()
        self.logic.useDepths(nodes.face, ui.depthsEdit.currentPath.strip())
        if ui.trueFaceSelector.currentNode() is not None:
            self.logic.colourBy(nodes.face, "error", ui.trueFaceSelector.currentNode())

    def _colour(self, index: int) -> None:
        if not self.restoring:
            with self.explainingErrors():
                self.logic.colourBy(
                    self.ui.faceSelector.currentNode(), MAPS[index], self.ui.trueFaceSelector.currentNode()
                )
            self.refresh()

    def _showPegs(self) -> None:
        face = self.logic.useDepths(
            self.ui.faceSelector.currentNode(), self.ui.depthsEdit.currentPath.strip()
        )
        self.logic.showPegs(face, self.ui.pegsCheckBox.checked)

    def _export(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.parent, _("Choose a folder for the report"))
        if folder:
            self.logic.export(self.ui.faceSelector.currentNode(), folder)

    def _skullFromFace(self) -> None:
        scan = self.ui.scanSelector.currentNode()
        with self.working() as progress:
            skull = self.logic.skullFromFace(
                scan, model=headModelPath(self.ui.modelPathEdit), progress=progress
            )
        scan.CreateDefaultDisplayNodes()
        scan.GetDisplayNode().SetOpacity(0.4)
        notes = [
            _("All of this skull is inferred from the face."),
            *(verdictOf(skull) or lib.Verdict()).warnings,
        ]
        self.ui.skullLabel.text = " ".join(notes)
        centreViews()

    def _setOpacity(self, opacity: float) -> None:
        face = self.ui.faceSelector.currentNode()
        if face is not None and face.GetDisplayNode() and not self.restoring:
            face.GetDisplayNode().SetOpacity(opacity)

    def _storeSegment(self, segmentId: str) -> None:
        if self.parameters is not None and not self.restoring:
            self.parameters.SetParameter("segmentSelector", segmentId)


class ReconstructionTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        if not clearSceneForTest():
            return
        self.delayDisplay("Predicting a face for the mean skull")
        prior, logic = lib.load_model().prior, ReconstructionLogic()
        skull = putSurface(
            outputNode(None, "vtkMRMLModelNode", "Mean skull"), prior.anatomy.skull_surface(prior.shape.mean)
        )
        face = logic.reconstruct(skull).face
        errors = np.linalg.norm(surfaceFromNode(face).vertices - prior.shape.mean[prior.anatomy.skin], axis=1)
        self.assertLess(errors.mean(), 2.0)
        light, heavy = (surfaceFromNode(logic.reshape(face, weight=kg)).enclosed_volume for kg in (55, 100))
        self.assertGreater(heavy, light)
        self.delayDisplay("Test passed")
