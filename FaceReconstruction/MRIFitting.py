"""Skin and skull from a head MR or CT."""

from pathlib import Path
from typing import Any, NamedTuple

import slicer
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.background import requireMatch, runInBackground
from FaceReconstructionSlicer.inputs import Node, volumeFromNode
from FaceReconstructionSlicer.outputs import (
    SKIN_COLOUR,
    SOURCE,
    checkOutputs,
    outputNode,
    putLandmarks,
    putSurface,
    remember,
    verdictOf,
)
from FaceReconstructionSlicer.panel import Panel, centreViews, describeModule, headModelPath
from FaceReconstructionSlicer.segmentations import isEdited, putSegmentation
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
)

from FaceReconstructionLib.progress import Progress, silent


class MRIFitting(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        describeModule(
            parent,
            _("MRI Fitting"),
            _(
                "Finds the skin and the skull in a head MR or CT. Pick the volume and press <b>Fit</b>, "
                "then check the outlines in the slice views: where the scan shows no bone, the skull is the "
                "model's guess. To try it, load <i>Generated head</i> from Sample Data."
            ),
        )
        icon = Path(parent.path).parent / "Resources/Icons/MRIFitting.png"
        samples.registerSample(_("Generated head"), samples.generateHead, icon)


class FitNodes(NamedTuple):
    skin: Node
    skull: Node
    segmentation: Node
    landmarks: Node

    @property
    def verdict(self) -> Any:
        return verdictOf(self.skull)


class MRIFittingLogic(ScriptedLoadableModuleLogic):
    def fit(
        self,
        volume: Node,
        skin: Node | None = None,
        skull: Node | None = None,
        segmentation: Node | None = None,
        landmarks: Node | None = None,
        *,
        model: str | Path | None = None,
        progress: Progress = silent,
    ) -> FitNodes:
        """Fit skin and skull to a volume node. Outputs that are not given are made.

        A segmentation that has been edited is left alone, and a new one is made in its place.
        """
        from FaceReconstructionLib.workflows.jobs import FitJob

        checkOutputs([], skin, skull)
        answer = runInBackground(
            FitJob(volumeFromNode(volume), str(Path(model).resolve()) if model else None), progress
        )
        verdict = answer.verdict
        requireMatch(verdict)
        if segmentation is not None and isEdited(segmentation):
            note = _("{name} has been edited, so it was kept and a new segmentation was made.")
            verdict, segmentation = verdict.noting([note.format(name=segmentation.GetName())]), None

        def output(node: Node | None, kind: str, part: str) -> Node:
            return outputNode(node, f"vtkMRML{kind}Node", f"{volume.GetName()} {part}", volume)

        nodes = FitNodes(
            putSurface(output(skin, "Model", "skin"), answer.skin, SKIN_COLOUR, 0.3),
            putSurface(output(skull, "Model", "skull"), answer.skull),
            putSegmentation(
                output(segmentation, "Segmentation", "segmentation"), answer.segmentation, volume
            ),
            putLandmarks(output(landmarks, "MarkupsFiducial", "landmarks"), answer.landmarks),
        )
        remember(nodes.skull, "Verdict", verdict)
        remember(nodes.skull, "Estimated", answer.attributes)
        remember(nodes.skull, "ModelPath", str(model or ""))
        return nodes

    def sendToReconstruction(self, skull: Node) -> None:
        """Make a fitted skull the input of the Reconstruction module."""
        from Reconstruction import ReconstructionLogic

        ReconstructionLogic().useSkull(skull)

    def editSegmentation(self, segmentation: Node) -> None:
        """Open a fit's segmentation, over its scan, in Segment Editor."""
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(segmentation.GetNodeReference(SOURCE))


class MRIFittingWidget(Panel):
    logicClass = MRIFittingLogic
    _outputs = ("skinSelector", "skullSelector", "segmentationSelector", "landmarksSelector")
    saved = ("volumeSelector", "modelPathEdit", *_outputs)

    def connectWidgets(self) -> None:
        self._selectors = [getattr(self.ui, name) for name in self._outputs]
        self.onClick(self.ui.fitButton, self._fit)
        self.onClick(self.ui.sendButton, self._send)
        self.onClick(
            self.ui.editButton,
            lambda: self.logic.editSegmentation(self.ui.segmentationSelector.currentNode()),
        )

    def enter(self) -> None:
        super().enter()
        scan = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode")
        if self.ui.volumeSelector.currentNode() is None and scan is not None:
            self.ui.volumeSelector.setCurrentNode(scan)

    def changed(self, name: str) -> None:
        if name == "volumeSelector":
            self.forgetOutputsOfOtherInputs(self.ui.volumeSelector.currentNode(), *self._selectors)

    def refresh(self) -> None:
        skull = self.ui.skullSelector.currentNode()
        self.allow(self.ui.volumeSelector)
        self.allow(
            self.ui.fitButton, (self.ui.volumeSelector.currentNode(), _("Pick a head MR or CT first."))
        )
        self.allow(self.ui.sendButton, (verdictOf(skull), _("Fit a scan first.")))
        self.allow(self.ui.editButton, (self.ui.segmentationSelector.currentNode(), _("Fit a scan first.")))
        self.showVerdict(skull)

    def _fit(self) -> None:
        volume, outputs = self.ui.volumeSelector.currentNode(), (s.currentNode() for s in self._selectors)
        with self.working() as progress:
            nodes = self.logic.fit(
                volume, *outputs, model=headModelPath(self.ui.modelPathEdit), progress=progress
            )
        for selector, node in zip(self._selectors, nodes, strict=True):
            selector.setCurrentNode(node)
        self._showSkinIn3D(True)
        slicer.util.setSliceViewerLayers(background=volume, fit=True)
        centreViews()

    def _send(self) -> None:
        self.logic.sendToReconstruction(self.ui.skullSelector.currentNode())
        self._showSkinIn3D(False)  # it would be mistaken for the predicted face
        slicer.util.selectModule("Reconstruction")

    def _showSkinIn3D(self, wanted: bool) -> None:
        for node in (self.ui.skinSelector.currentNode(), self.ui.landmarksSelector.currentNode()):
            if node is not None and node.GetDisplayNode():
                node.GetDisplayNode().SetVisibility3D(wanted)


class MRIFittingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        slicer.mrmlScene.Clear()
        self.delayDisplay("Fitting a generated head")
        nodes = MRIFittingLogic().fit(samples.generateHead())
        self.assertEqual(nodes.verdict.quality, "good")
        self.assertEqual(nodes.segmentation.GetSegmentation().GetNumberOfSegments(), 4)
        self.delayDisplay("Test passed")
