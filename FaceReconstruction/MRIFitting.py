"""Skin and skull from a head MR or CT."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import qt
import slicer
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.application import centreViews, clearSceneForTest, showNotice, whenStarted
from FaceReconstructionSlicer.logic.fit_logic import FitNodes, MRIFittingLogic
from FaceReconstructionSlicer.logic.placement import placeInto
from FaceReconstructionSlicer.panels.bindings import ChoiceBinding
from FaceReconstructionSlicer.panels.panel import Panel, setUpModule
from FaceReconstructionSlicer.scene.marks import isDefaced
from FaceReconstructionSlicer.scene.outputs import outputNode
from FaceReconstructionSlicer.scene.segmentations import isEdited
from FaceReconstructionSlicer.state.nodes import FittedState, ResultState, SegmentationState
from FaceReconstructionSlicer.state.settings import MRIFittingSettings, Task
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

import FaceReconstructionLib as fr

# Each correction with its kind of node. The names are also those of its setting, keyword and button.
_CORRECTIONS = {
    "start": "Fiducial",
    "skinPoints": "Fiducial",
    "bonePoints": "Fiducial",
    "airPoints": "Fiducial",
    "mask": "ROI",
}
# Each kind of export with its setting.
_EXPORTS = {
    "nifti": "exportNifti",
    "tissues": "exportTissues",
    "pseudo-ct": "exportPseudoCt",
    "mne": "exportMne",
    "electrodes": "exportElectrodes",
    "dicom": "exportDicom",
}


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
    settings: MRIFittingSettings

    def choices(self) -> dict[str, dict[Task, str]]:
        return {"taskComboBox": {"fit": _("Fit skin and skull"), "reconstruct": _("Predict a face")}}

    def connectWidgets(self) -> None:
        ui, logic, settings = self.ui, self.logic, self.settings
        self._cases: list[fr.CaseResult] = []
        maps = {
            None: _("Nothing"),
            "uncertainty": _("Uncertainty"),
            "supported": _("What the image does not support"),
            "thickness": _("Bone thickness"),
            "tissue_depth": _("Tissue depth"),
        }
        self._map = ChoiceBinding(ui.mapComboBox, maps)
        ui.mapComboBox.connect("currentIndexChanged(int)", self._colour)
        ui.caseList.connect("currentRowChanged(int)", self._openCase)
        for name in _CORRECTIONS:
            self.onClick(getattr(ui, f"{name}Button"), partial(self._place, name))
        self.onClick(ui.fitButton, lambda: self._fit(refit=False))
        self.onClick(ui.refitButton, lambda: self._fit(refit=True))
        self.onClick(ui.editButton, lambda: logic.editSegmentation(settings.segmentation))
        self.onClick(ui.measureButton, lambda: logic.measure(settings.segmentation))
        self.onClick(ui.stlButton, self._exportStl)
        self.onClick(ui.exportButton, self._export)
        self.onClick(ui.exportToButton, self._exportTo)
        self.onClick(ui.batchButton, self._batch)
        self.onClick(ui.listButton, self._listCases)
        self.onClick(ui.sendButton, self._send)

    def enter(self) -> None:
        super().enter()
        if self.settings.volume is None:
            volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
            scans = (node for node in volumes if node.GetClassName() == "vtkMRMLScalarVolumeNode")
            self.choose(volume=next(scans, None))
        segmentation = self.settings.segmentation
        # As on returning from Segment Editor.
        if SegmentationState(segmentation).measurements and isEdited(segmentation):
            with self.explainingErrors():
                self.logic.measure(segmentation)
            self.refresh()

    def useSample(self, progress: fr.Progress) -> None:
        self.choose(volume=samples.generateHead(progress=progress))

    def changed(self, name: str) -> None:
        if name == "volume":
            self.forgetOutputsOfOtherInputs(self.settings.volume, *FitNodes._fields, *_CORRECTIONS)

    def refresh(self) -> None:
        ui, settings, skull = self.ui, self.settings, FittedState(self.settings.skull)
        picked = (settings.volume, _("Pick a head MR or CT first."))
        hasFolder = (settings.results, _("Choose a folder for the results first."))
        fitted = (skull.verdict, _("Fit a scan first."))
        whole = (
            not (skull.node and isDefaced(skull.node)),
            _("The face was removed from this scan. Fit another first."),
        )
        self.allow(ui.volumeSelector)
        for button in (ui.fitButton, *(getattr(ui, f"{name}Button") for name in _CORRECTIONS)):
            self.allow(button, picked)
        self.allow(ui.batchButton, (settings.cases, _("Choose the cases first.")), hasFolder)
        self.allow(ui.listButton, hasFolder)
        self.allow(ui.caseList)
        self.allow(ui.sendButton, fitted, whole)
        self.allow(ui.refitButton, fitted, picked, (settings.skin, _("Fit a scan first.")))
        self.allow(ui.mapComboBox, fitted)
        for button in (ui.editButton, ui.measureButton, ui.stlButton, ui.exportButton):
            self.allow(button, (settings.segmentation, _("Fit a scan first.")))
        kinds = self._exportKinds()
        self.allow(
            ui.exportToButton,
            (settings.segmentation, _("Fit a scan first.")),
            (kinds, _("Tick what to export first.")),
            (
                settings.exportFolder or not {"nifti", "dicom"} & set(kinds),
                _("Choose a folder for the files first."),
            ),
        )
        with self.quietly():
            self._map.show(skull.map)
        self._showMeasurements(SegmentationState(settings.segmentation).measurements)
        self.showVerdict(skull.node)

    def _showMeasurements(self, measurements: Sequence[fr.Measurement]) -> None:
        rows = ["".join(f"<td>{escape(cell)}&nbsp;&nbsp;</td>" for cell in one.row()) for one in measurements]
        if rows:
            headings = (_("Measure"), _("This head"), _("Published mean ± SD"))
            rows.insert(0, "".join(f'<th align="left">{escape(text)}&nbsp;&nbsp;</th>' for text in headings))
        self.ui.measurementsLabel.text = "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"

    def _colour(self) -> None:
        if not self.restoring:
            for node in filter(None, (self.settings.skin, self.settings.skull)):
                self.logic.colourBy(node, self._map.read())

    def _place(self, name: str) -> None:
        """Start clicking. A new start or box replaces the old one; points are added to."""
        volume, node = self.settings.volume, getattr(self.settings, name)
        className = f"vtkMRMLMarkups{_CORRECTIONS[name]}Node"
        if node is None or not node.IsA(className) or name == "mask":
            node = outputNode(
                None, className, f"{volume.GetName()} {name.replace('Points', ' points')}", volume
            )
            node.CreateDefaultDisplayNodes()
            # A label would lie over the very edge that is being corrected.
            node.GetDisplayNode().SetPointLabelsVisibility(False)
            node.GetDisplayNode().SetPropertiesLabelVisibility(False)
            self.choose(**{name: node})
        if name == "start":
            node.RemoveAllControlPoints()
            node.SetMaximumNumberOfControlPoints(3)
        placeInto(node, persistent=name != "mask")

    def _exportStl(self) -> None:
        path = qt.QFileDialog.getSaveFileName(
            self.parent, _("Export the skull"), "skull.stl", _("STL (*.stl)")
        )
        if path:
            self.logic.exportStl(self.settings.segmentation, path)

    def _export(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.parent, _("Choose a folder for the report"))
        if folder:
            self.logic.export(self.settings.segmentation, folder)

    def _exportKinds(self) -> list[str]:
        return [kind for kind, setting in _EXPORTS.items() if getattr(self.settings, setting)]

    def _exportTo(self) -> None:
        settings = self.settings
        with self.working() as progress:
            nodes = self.logic.exportTo(
                settings.segmentation, self._exportKinds(), settings.exportFolder or None, progress=progress
            )
        if nodes.tissues is not None:
            slicer.util.setSliceViewerLayers(label=nodes.tissues)
        if nodes.pseudoCt is not None:
            slicer.util.setSliceViewerLayers(foreground=nodes.pseudoCt, foregroundOpacity=0.5)
        if nodes.caveat:
            showNotice(nodes.caveat)

    def _fit(self, refit: bool) -> None:
        settings = self.settings
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        with self.working() as progress:
            nodes = self.logic.fit(
                settings.volume,
                settings.skin,
                settings.skull,
                settings.segmentation,
                settings.landmarks,
                start=None if refit else settings.start,  # the earlier fit has already followed it
                skinPoints=settings.skinPoints,
                bonePoints=settings.bonePoints,
                airPoints=settings.airPoints,
                mask=settings.mask,
                refit=refit,
                model=settings.modelPath or None,
                progress=progress,
            )
        self._show(nodes, centre=not refit)  # after a refit, the user is looking at what they corrected

    def _show(self, nodes: FitNodes, centre: bool) -> None:
        volume = ResultState(nodes.skull).source
        self.choose(volume=volume, **nodes._asdict())
        self._showSkinIn3D(True)
        if centre:
            slicer.util.setSliceViewerLayers(background=volume, fit=True)
            centreViews()

    def _batch(self) -> None:
        settings = self.settings
        with self.working() as progress:
            self.logic.batch(
                settings.cases,
                settings.results,
                task=settings.task,
                scheduler=settings.scheduler or None,
                model=settings.modelPath or None,
                progress=progress,
            )
        self._listCases()

    def _listCases(self) -> None:
        self._cases, self._listed = self.logic.casesIn(self.settings.results), self.settings.results
        with self.quietly():
            self.ui.caseList.clear()
            self.ui.caseList.addItems(
                [f"{one.name}: {one.quality}. {' '.join(one.warnings[:1])}" for one in self._cases]
            )

    def _openCase(self, row: int) -> None:
        if row >= 0 and not self.restoring:
            with self.explainingErrors():
                nodes = self.logic.openCase(
                    self._listed, self._cases[row].name, self.settings.modelPath or None
                )
                if isinstance(nodes, FitNodes):
                    self._show(nodes, centre=True)
                else:
                    centreViews()
            self.refresh()

    def _send(self) -> None:
        self.logic.sendToReconstruction(self.settings.skull, self.settings.segmentation)
        self._showSkinIn3D(False)  # it would be mistaken for the predicted face
        slicer.util.selectModule("Reconstruction")

    def _showSkinIn3D(self, wanted: bool) -> None:
        for node in (self.settings.skin, self.settings.landmarks):
            if node is not None and node.GetDisplayNode():
                node.GetDisplayNode().SetVisibility3D(wanted)


class MRIFittingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        if not clearSceneForTest():
            return
        self.delayDisplay("Fitting a generated head")
        nodes = MRIFittingLogic().fit(samples.generateHead())
        self.assertEqual(nodes.verdict.quality, "good")
        self.assertEqual(nodes.segmentation.GetSegmentation().GetNumberOfSegments(), 7)
        self.delayDisplay("Test passed")
