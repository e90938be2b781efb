"""Skin and skull from a head MR or CT."""

from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import qt
import slicer
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.application import centreViews, clearSceneForTest, whenStarted
from FaceReconstructionSlicer.fit_logic import MAPS, FitNodes, MRIFittingLogic
from FaceReconstructionSlicer.marks import isDefaced, keepMarksOfLoadedModels
from FaceReconstructionSlicer.outputs import SOURCE, outputNode, recall, verdictOf
from FaceReconstructionSlicer.panel import Panel, headModelPath, setUpModule
from FaceReconstructionSlicer.placement import placeInto
from FaceReconstructionSlicer.segmentations import isEdited
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from FaceReconstructionLib.progress import Progress

# Each correction: its keyword in the Logic, which also names its widgets, and the kind of node that holds it.
_CORRECTIONS = {"start": "Fiducial", "skinPoints": "Fiducial", "bonePoints": "Fiducial", "mask": "ROI"}


class MRIFitting(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        setUpModule(
            parent,
            _("MRI Fitting"),
            _(
                "Finds the skin and the skull in a head MR or CT. Pick the volume and press <b>Fit</b>, "
                "then check the outlines in the slice views: where the scan shows no bone, the skull is the "
                "model's guess."
            ),
        )
        icon = Path(parent.path).parent / "Resources/Icons/MRIFitting.png"
        samples.registerSample(_("Generated head"), samples.generateHead, icon)
        keepMarksOfLoadedModels()
        parent.dependencies = ["Segmentations"]
        whenStarted(_registerEffect)


def _registerEffect() -> None:
    import qSlicerSegmentationsEditorEffectsPythonQt as effects

    effect = effects.qSlicerSegmentEditorScriptedEffect(None)
    source = Path(__file__).parent / "FaceReconstructionEffect" / "SegmentEditorHeadFitEffect.py"
    effect.setPythonSource(source.as_posix())
    effect.self().register()


class MRIFittingWidget(Panel):
    logicClass = MRIFittingLogic
    _outputs = ("skinSelector", "skullSelector", "segmentationSelector", "landmarksSelector")
    saved = (
        "volumeSelector",
        "modelPathEdit",
        "casesEdit",
        "resultsEdit",
        "taskComboBox",
        "schedulerEdit",
        *_outputs,
        *(f"{name}Selector" for name in _CORRECTIONS),
    )

    def connectWidgets(self) -> None:
        self._selectors = [getattr(self.ui, name) for name in self._outputs]
        self._corrections = {name: getattr(self.ui, f"{name}Selector") for name in _CORRECTIONS}
        for name in _CORRECTIONS:
            self.onClick(getattr(self.ui, f"{name}Button"), partial(self._place, name))
        self.onClick(self.ui.fitButton, lambda: self._fit(refit=False))
        self.onClick(self.ui.refitButton, lambda: self._fit(refit=True))
        self.onClick(
            self.ui.measureButton, lambda: self.logic.measure(self.ui.segmentationSelector.currentNode())
        )
        self.onClick(self.ui.stlButton, self._exportStl)
        self.onClick(self.ui.exportButton, self._export)
        self.ui.mapComboBox.connect("currentIndexChanged(int)", self._colour)
        self.onClick(self.ui.batchButton, self._batch)
        self.onClick(self.ui.listButton, self._listCases)
        self.ui.caseList.connect("currentRowChanged(int)", self._openCase)
        self._cases: list[Any] = []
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
        segmentation = self.ui.segmentationSelector.currentNode()
        # As on returning from Segment Editor.
        if recall(segmentation, "Measurements") and isEdited(segmentation):
            with self.explainingErrors():
                self.logic.measure(segmentation)
            self.refresh()

    def useSample(self, progress: Progress) -> None:
        self.ui.volumeSelector.setCurrentNode(samples.generateHead(progress=progress))

    def changed(self, name: str) -> None:
        if name == "volumeSelector":
            self.forgetOutputsOfOtherInputs(
                self.ui.volumeSelector.currentNode(), *self._selectors, *self._corrections.values()
            )

    def refresh(self) -> None:
        skull = self.ui.skullSelector.currentNode()
        self.allow(self.ui.volumeSelector)
        self.allow(
            self.ui.fitButton, (self.ui.volumeSelector.currentNode(), _("Pick a head MR or CT first."))
        )
        hasFolder = (self.ui.resultsEdit.currentPath, _("Choose a folder for the results first."))
        self.allow(
            self.ui.batchButton, (self.ui.casesEdit.currentPath, _("Choose the cases first.")), hasFolder
        )
        self.allow(self.ui.listButton, hasFolder)
        self.allow(self.ui.caseList)
        fitted = (verdictOf(skull), _("Fit a scan first."))
        segmentation = self.ui.segmentationSelector.currentNode()
        whole = (
            not (skull and isDefaced(skull)),
            _("The face was removed from this scan. Fit another first."),
        )
        self.allow(self.ui.sendButton, fitted, whole)
        self.allow(self.ui.refitButton, fitted, (self.ui.skinSelector.currentNode(), _("Fit a scan first.")))
        self.allow(self.ui.mapComboBox, fitted)
        for button in (self.ui.editButton, self.ui.measureButton, self.ui.stlButton, self.ui.exportButton):
            self.allow(button, (segmentation, _("Fit a scan first.")))
        for name in _CORRECTIONS:
            self.allow(
                getattr(self.ui, f"{name}Button"),
                (self.ui.volumeSelector.currentNode(), _("Pick a head MR or CT first.")),
            )
        with self.quietly():
            self.ui.mapComboBox.currentIndex = MAPS.index(recall(skull, "Map"))
        self._showMeasurements(recall(segmentation, "Measurements", []))
        self.showVerdict(skull)

    def _showMeasurements(self, measurements: list[dict[str, Any]]) -> None:
        rows = []
        if measurements:
            from FaceReconstructionLib.segmentation.measurements import Measurement

            headings = (_("Measure"), _("This head"), _("Published mean ± SD"))
            rows = ["".join(f'<th align="left">{escape(text)}&nbsp;&nbsp;</th>' for text in headings)]
            rows += [
                "".join(f"<td>{escape(cell)}&nbsp;&nbsp;</td>" for cell in Measurement(**one).row())
                for one in measurements
            ]
        self.ui.measurementsLabel.text = "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"

    def _colour(self, index: int) -> None:
        for node in (self.ui.skinSelector.currentNode(), self.ui.skullSelector.currentNode()):
            if node is not None and not self.restoring:
                self.logic.colourBy(node, MAPS[index])

    def _place(self, name: str) -> None:
        """Start clicking. A new start or box replaces the old one; points are added to."""
        volume = self.ui.volumeSelector.currentNode()
        selector = self._corrections[name]
        className = f"vtkMRMLMarkups{_CORRECTIONS[name]}Node"
        node = selector.currentNode()
        if node is None or not node.IsA(className) or name == "mask":
            node = outputNode(
                None, className, f"{volume.GetName()} {name.replace('Points', ' points')}", volume
            )
            node.CreateDefaultDisplayNodes()
            # A label would lie over the very edge that is being corrected.
            node.GetDisplayNode().SetPointLabelsVisibility(False)
            node.GetDisplayNode().SetPropertiesLabelVisibility(False)
            selector.setCurrentNode(node)
        if name == "start":
            node.RemoveAllControlPoints()
            node.SetMaximumNumberOfControlPoints(3)
        placeInto(node, persistent=name != "mask")

    def _exportStl(self) -> None:
        path = qt.QFileDialog.getSaveFileName(
            self.parent, _("Export the skull"), "skull.stl", _("STL (*.stl)")
        )
        if path:
            self.logic.exportStl(self.ui.segmentationSelector.currentNode(), path)

    def _export(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.parent, _("Choose a folder for the report"))
        if folder:
            self.logic.export(self.ui.segmentationSelector.currentNode(), folder)

    def _fit(self, refit: bool) -> None:
        volume, outputs = self.ui.volumeSelector.currentNode(), (s.currentNode() for s in self._selectors)
        corrections = {name: selector.currentNode() for name, selector in self._corrections.items()}
        if refit:
            del corrections["start"]  # the earlier fit has already followed it
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        with self.working() as progress:
            nodes = self.logic.fit(
                volume,
                *outputs,
                **corrections,
                refit=refit,
                model=headModelPath(self.ui.modelPathEdit),
                progress=progress,
            )
        self._show(nodes, centre=not refit)  # after a refit, the user is looking at what they corrected

    def _show(self, nodes: FitNodes, centre: bool) -> None:
        volume = nodes.skull.GetNodeReference(SOURCE)
        self.ui.volumeSelector.setCurrentNode(volume)
        for selector, node in zip(self._selectors, nodes, strict=True):
            selector.setCurrentNode(node)
        self._showSkinIn3D(True)
        if centre:
            slicer.util.setSliceViewerLayers(background=volume, fit=True)
            centreViews()

    def _batch(self) -> None:
        ui = self.ui
        with self.working() as progress:
            self.logic.batch(
                ui.casesEdit.currentPath.strip(),
                ui.resultsEdit.currentPath.strip(),
                task=("fit", "reconstruct")[ui.taskComboBox.currentIndex],
                scheduler=ui.schedulerEdit.text.strip() or None,
                model=headModelPath(ui.modelPathEdit),
                progress=progress,
            )
        self._listCases()

    def _listCases(self) -> None:
        self._listed = self.ui.resultsEdit.currentPath.strip()
        self._cases = self.logic.casesIn(self._listed)
        with self.quietly():
            self.ui.caseList.clear()
            self.ui.caseList.addItems(
                [f"{one.name}: {one.quality}. {' '.join(one.warnings[:1])}" for one in self._cases]
            )

    def _openCase(self, row: int) -> None:
        if row >= 0 and not self.restoring:
            with self.explainingErrors():
                nodes = self.logic.openCase(
                    self._listed, self._cases[row].name, headModelPath(self.ui.modelPathEdit)
                )
                if isinstance(nodes, FitNodes):
                    self._show(nodes, centre=True)
                else:
                    centreViews()
            self.refresh()

    def _send(self) -> None:
        self.logic.sendToReconstruction(
            self.ui.skullSelector.currentNode(), self.ui.segmentationSelector.currentNode()
        )
        self._showSkinIn3D(False)  # it would be mistaken for the predicted face
        slicer.util.selectModule("Reconstruction")

    def _showSkinIn3D(self, wanted: bool) -> None:
        for node in (self.ui.skinSelector.currentNode(), self.ui.landmarksSelector.currentNode()):
            if node is not None and node.GetDisplayNode():
                node.GetDisplayNode().SetVisibility3D(wanted)


class MRIFittingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        if not clearSceneForTest():
            return
        self.delayDisplay("Fitting a generated head")
        nodes = MRIFittingLogic().fit(samples.generateHead())
        self.assertEqual(nodes.verdict.quality, "good")
        self.assertEqual(nodes.segmentation.GetSegmentation().GetNumberOfSegments(), 4)
        self.delayDisplay("Test passed")
