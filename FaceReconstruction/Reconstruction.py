"""A face from a skull."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import slicer
from FaceReconstructionSlicer.background import requireMatch, runInBackground
from FaceReconstructionSlicer.defaced import isDefaced
from FaceReconstructionSlicer.inputs import Node, maskFromSegments, surfaceFromNode, volumeFromNode
from FaceReconstructionSlicer.outputs import checkOutputs, outputNode, putSurface, recall, remember, verdictOf
from FaceReconstructionSlicer.panel import Panel, centreViews, describeModule, headModelPath
from FaceReconstructionSlicer.stored_models import MODEL, storedModel, storeModel
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
)

import FaceReconstructionLib as lib
from FaceReconstructionLib.progress import Progress, silent

_SKULL = "FaceReconstruction.Skull"
_CLAY = (0.82, 0.78, 0.75)  # a skull says nothing of complexion
_SEXES = (None, "female", "male")
_MEASURES = ("age", "weight", "height")


class Reconstruction(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        describeModule(
            parent,
            _("Reconstruction"),
            _(
                "Predicts a face from a skull: a model in any pose, a segment, or a CT. Tick what you know "
                "of the person and press <b>Reconstruct</b>; the sliders then reshape the face at once. The "
                "face is an approximation and no evidence of identity."
            ),
        )


class FaceNodes(NamedTuple):
    face: Node
    skull: Node

    @property
    def verdict(self) -> Any:
        return verdictOf(self.face)


class ReconstructionLogic(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self._prepared: tuple[Any, Any] = (None, None)  # the last skull's key, and its predictor

    def reconstruct(
        self,
        skull: Node,
        face: Node | None = None,
        fittedSkull: Node | None = None,
        *,
        segmentIds: Sequence[str] = (),
        model: str | Path | None = None,
        progress: Progress = silent,
        **attributes: Any,
    ) -> FaceNodes:
        """Predict a face from a model, segmentation, label map or CT node. Missing outputs are made.

        `attributes` are any of sex, age, weight and height. Without `segmentIds`, a segmentation's bone is
        found by the names of its segments.
        """
        from FaceReconstructionLib.io.model_file import STARTER_MODEL
        from FaceReconstructionLib.workflows.jobs import SkullJob

        lib.Attributes(**attributes)  # refuses a wrong value before the long work
        if isDefaced(skull):
            raise lib.InputError(
                _(
                    "{name} is from a scan whose face was removed to protect the person, so no face is "
                    "predicted."
                ).format(name=skull.GetName())
            )
        checkOutputs([skull], face, fittedSkull)
        path = Path(model or STARTER_MODEL).resolve()
        if skull.IsA("vtkMRMLModelNode"):
            job = SkullJob(surfaceFromNode(skull), None, str(path))
        elif skull.IsA("vtkMRMLSegmentationNode"):
            job = SkullJob(None, maskFromSegments(skull, segmentIds or self.boneSegments(skull)), str(path))
        else:
            job = SkullJob(None, volumeFromNode(skull), str(path))
        answer = runInBackground(job, progress)
        requireMatch(answer.verdict)

        name = skull.GetName().removesuffix(" skull")
        fittedSkull = putSurface(
            outputNode(fittedSkull, "vtkMRMLModelNode", f"{name} completed skull", skull), answer.skull
        )
        face = outputNode(face, "vtkMRMLModelNode", f"{name} predicted face", skull)
        face.SetNodeReferenceID(_SKULL, fittedSkull.GetID())
        face.SetNodeReferenceID(
            MODEL, storeModel(path.read_bytes(), "HeadModel", f"Head model ({path.stem})").GetID()
        )
        remember(fittedSkull, "Verdict", answer.verdict)
        return FaceNodes(self.reshape(face, **attributes), fittedSkull)

    def reshape(self, face: Node, **attributes: Any) -> Node:
        """Give a predicted face other attributes, without fitting its skull again."""
        from FaceReconstructionLib.io.model_file import read_model
        from FaceReconstructionLib.reconstruction.predictor import FacePredictor, attribute_warnings

        if not self.canReshape(face):
            raise lib.InputError(
                _("The completed skull or the model behind this face is gone. Reconstruct again.")
            )
        stated, skull = lib.Attributes(**attributes), face.GetNodeReference(_SKULL)
        model = storedModel(face.GetNodeReference(MODEL), read_model)
        anatomy, bone = model.prior.anatomy, surfaceFromNode(skull).vertices
        if len(bone) != len(anatomy.parts[anatomy.skull]):
            raise lib.InputError(
                _("{name} has been remeshed. Reconstruct again.").format(name=skull.GetName())
            )
        key = recall(face.GetNodeReference(MODEL), "Digest"), bone.tobytes()
        if self._prepared[0] != key:
            self._prepared = (
                key,
                FacePredictor(model, np.vstack([model.prior.shape.mean[anatomy.skin], bone])),
            )
        face.SetAndObserveTransformNodeID(None)  # the face follows its skull, wherever that has been moved
        putSurface(face, anatomy.skin_surface(self._prepared[1](stated)), _CLAY, 0.8)
        face.GetDisplayNode().SetBackfaceCulling(True)  # or its far side shows through it
        remember(
            face, "Verdict", (verdictOf(skull) or lib.Verdict()).noting(attribute_warnings(model, stated))
        )
        remember(face, "Stated", stated)
        return face

    def canReshape(self, face: Node | None) -> bool:
        return face is not None and all(face.GetNodeReference(role) for role in (_SKULL, MODEL))

    def boneSegments(self, segmentation: Node) -> list[str]:
        """The ids of the segments named as bone, or of the only segment."""
        from FaceReconstructionLib.fitting.bone_source import names_bone

        segments = segmentation.GetSegmentation()
        ids = list(segments.GetSegmentIDs())
        bone = (
            ids if len(ids) == 1 else [one for one in ids if names_bone(segments.GetSegment(one).GetName())]
        )
        if not bone:
            raise lib.InputError(
                _("No segment of {name} is named as bone. Choose one.").format(name=segmentation.GetName())
            )
        return bone

    def useSkull(self, skull: Node) -> None:
        """Make a skull the panel's input. A fit's estimates start the sliders, but are not stated."""
        parameters, estimated = self.getParameterNode(), recall(skull, "Estimated", {})
        if parameters.GetNodeReference("inputSelector") is not skull:
            for name in ("faceSelector", "skullSelector"):
                parameters.SetNodeReferenceID(name, None)
            for name in ("sexComboBox", *(f"{measure}CheckBox" for measure in _MEASURES)):
                parameters.UnsetParameter(name)
            for measure in _MEASURES:
                if estimated.get(measure) is not None:
                    parameters.SetParameter(f"{measure}Slider", str(round(estimated[measure])))
        parameters.SetNodeReferenceID("inputSelector", skull.GetID())
        parameters.SetParameter("modelPathEdit", json.dumps(recall(skull, "ModelPath", "")))


class ReconstructionWidget(Panel):
    logicClass = ReconstructionLogic
    _attributes = (
        "sexComboBox",
        *(measure + kind for measure in _MEASURES for kind in ("CheckBox", "Slider")),
    )
    saved = ("inputSelector", "faceSelector", "skullSelector", "modelPathEdit", *_attributes)

    def connectWidgets(self) -> None:
        self.onClick(self.ui.reconstructButton, self._reconstruct)
        self.ui.opacitySlider.connect("valueChanged(double)", self._setOpacity)
        self.ui.segmentSelector.connect("currentSegmentChanged(QString)", self._storeSegment)

    def changed(self, name: str) -> None:
        face = self.ui.faceSelector.currentNode()
        if name == "inputSelector":
            self.parameters.UnsetParameter("segmentSelector")
            self.forgetOutputsOfOtherInputs(
                self.ui.inputSelector.currentNode(), self.ui.faceSelector, self.ui.skullSelector
            )
        elif name in self._attributes:
            box = getattr(self.ui, name.replace("Slider", "CheckBox"))
            if name.endswith("Slider") and not box.checked:
                box.checked = True  # moving a slider states its value, and comes back here
            elif self.logic.canReshape(face):
                self.logic.reshape(face, **self._stated())

    def refresh(self) -> None:
        ui, skull, face = self.ui, self.ui.inputSelector.currentNode(), self.ui.faceSelector.currentNode()
        isSegmentation = skull is not None and bool(skull.IsA("vtkMRMLSegmentationNode"))
        display = face.GetDisplayNode() if face else None
        ui.segmentSelector.visible = ui.segmentLabel.visible = isSegmentation
        with self.quietly():
            ui.segmentSelector.setCurrentNode(skull if isSegmentation else None)
            ui.segmentSelector.setCurrentSegmentID(self.parameters.GetParameter("segmentSelector"))
            if display is not None:
                ui.opacitySlider.value = display.GetOpacity()
        for name in ("inputSelector", *self._attributes):
            self.allow(getattr(ui, name))
        self.allow(ui.reconstructButton, (skull, _("Pick a skull first.")))
        self.allow(ui.opacitySlider, (display, _("Reconstruct a face first.")))
        self.showVerdict(face, _("An approximation, and no evidence of identity.") if display else "")

    def _stated(self) -> dict[str, Any]:
        ticked = (measure for measure in _MEASURES if getattr(self.ui, f"{measure}CheckBox").checked)
        stated = {measure: getattr(self.ui, f"{measure}Slider").value for measure in ticked}
        return {"sex": _SEXES[self.ui.sexComboBox.currentIndex], **stated}

    def _reconstruct(self) -> None:
        ui, segment = self.ui, self.ui.segmentSelector.currentSegmentID()
        skull = ui.inputSelector.currentNode()
        with self.working() as progress:
            nodes = self.logic.reconstruct(
                skull,
                ui.faceSelector.currentNode(),
                ui.skullSelector.currentNode(),
                segmentIds=[segment] if segment else (),
                model=headModelPath(ui.modelPathEdit),
                progress=progress,
                **self._stated(),
            )
        ui.faceSelector.setCurrentNode(nodes.face)
        ui.skullSelector.setCurrentNode(nodes.skull)
        if skull.IsA("vtkMRMLModelNode"):  # two skulls in one place would flicker through each other
            nodes.skull.GetDisplayNode().SetVisibility3D(not skull.GetDisplayVisibility())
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
        slicer.mrmlScene.Clear()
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
