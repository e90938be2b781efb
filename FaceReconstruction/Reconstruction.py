"""A face from a skull."""

from html import escape
from typing import Any

import numpy as np
import qt
from FaceReconstructionSlicer import samples
from FaceReconstructionSlicer.application import centreViews, clearSceneForTest
from FaceReconstructionSlicer.logic.face_logic import GUIDES, MEASURES, ReconstructionLogic
from FaceReconstructionSlicer.panels.bindings import ChoiceBinding
from FaceReconstructionSlicer.panels.panel import Panel, setUpModule
from FaceReconstructionSlicer.scene.inputs import surfaceFromNode
from FaceReconstructionSlicer.scene.marks import segmentsOf
from FaceReconstructionSlicer.scene.outputs import outputNode, putSurface
from FaceReconstructionSlicer.state.nodes import CompletedSkullState, FaceState, ResultState
from FaceReconstructionSlicer.state.settings import ReconstructionSettings
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

import FaceReconstructionLib as fr

# The settings that reshape the face as soon as they change.
_LIVE = (
    "sex",
    "ageSpread",
    "method",
    "seed",
    "dentures",
    *MEASURES,
    *(f"{measure}Stated" for measure in MEASURES),
)
_CLEAR = 0.25  # an opacity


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
    settings: ReconstructionSettings

    def choices(self) -> dict[str, dict[str | None, str]]:
        return {
            "sexComboBox": {None: _("Not stated"), "female": _("Female"), "male": _("Male")},
            "methodComboBox": {
                "blend": _("Blend"),
                "paysan": _("Paysan"),
                "joint": _("Joint model"),
                "cca": _("Canonical correlation"),
                "markers": _("Depths at markers"),
                "dense-depths": _("Dense depths"),
            },
        }

    def connectWidgets(self) -> None:
        ui = self.ui
        self._watchedPoints = None
        maps = {
            None: _("Nothing"),
            "uncertainty": _("Uncertainty"),
            "error": _("Error against the true face"),
            "inferred": _("Bone that was inferred"),
        }
        self._map = ChoiceBinding(ui.mapComboBox, maps)
        # Slicer's own segment selector jumps to the first segment whenever any is edited.
        self._segment = ChoiceBinding(ui.segmentComboBox, {})
        self.onClick(ui.reconstructButton, self._reconstruct)
        self.onClick(ui.othersButton, self._reshape)
        self.onClick(ui.pegsCheckBox, self._showPegs)
        self.onClick(ui.measureButton, self._measure)
        self.onClick(ui.pointsCheckBox, self._showPoints)
        self.onClick(ui.exportButton, self._export)
        self.onClick(ui.skullButton, self._skullFromFace)
        ui.mapComboBox.connect("currentIndexChanged(int)", self._colour)
        ui.opacitySlider.connect("valueChanged(double)", self._setOpacity)
        ui.segmentComboBox.connect("currentIndexChanged(int)", self._storeSegment)

    def useSample(self, progress: fr.Progress) -> None:
        self.choose(input=samples.generateSkull(progress=progress))

    def changed(self, name: str) -> None:
        settings, face = self.settings, self.settings.face
        if name == "input":
            settings.segment = ""
            self.forgetOutputsOfOtherInputs(settings.input, "face", "completedSkull")
            if face is not None and settings.face is None:  # they were another person's
                self.choose(**dict.fromkeys(GUIDES))
        elif name in MEASURES and not getattr(settings, f"{name}Stated"):
            self.choose(**{f"{name}Stated": True})  # which comes back here
        elif name in _LIVE and self.logic.canReshape(face):
            self._reshape()
        elif name == "portrait" and self.logic.canReshape(face):
            self.logic.showPortrait(face, settings.portrait)
        elif name == "trueFace" and self.logic.canReshape(face):
            self.logic.colourBy(face, settings.trueFace and "error", settings.trueFace)

    def refresh(self) -> None:
        ui, settings, face = self.ui, self.settings, FaceState(self.settings.face)
        display = self._shown().GetDisplayNode() if self.logic.canReshape(face.node) else None
        with self.quietly():
            self._listSegments()
            self._map.show(face.map)
            ui.pegsCheckBox.checked = face.pegs is not None
            if display is not None:
                ui.opacitySlider.value = display.GetOpacity()
        for field in settings.fields():
            if field.name in ("input", *_LIVE):
                self.allow(getattr(ui, field.widget))
        self.allow(ui.reconstructButton, (settings.input, _("Pick a skull first.")))
        self.allow(ui.skullButton, (settings.scannedFace, _("Pick a face first.")))
        for widget in (ui.opacitySlider, ui.mapComboBox, ui.pegsCheckBox, ui.exportButton, ui.othersButton):
            self.allow(widget, (display, _("Reconstruct a face first.")))
        lead = [_("An approximation, and no evidence of identity.")] if display else []
        if face.portrait is not None:
            lead += face.notes
        if face.assumed:
            lead.append(
                _("Assumed to be usual for such a skull: {names}.").format(names=", ".join(face.assumed))
            )
        if face.meanError is not None:
            lead.append(_("It lies {mm:.2f} mm from the true face on average.").format(mm=face.meanError))
        self.showVerdict(face.node, " ".join(lead))
        self._refreshCraniometrics(CompletedSkullState(face.skull))

    def _shown(self) -> Any:
        """The portrait, or the face where that stands in the 3D view."""
        face = FaceState(self.settings.face)
        portrait = face.portrait if face.map is None else None
        return portrait or face.node

    def _refreshCraniometrics(self, skull: CompletedSkullState) -> None:
        ui, points = self.ui, skull.points
        if points is not self._watchedPoints:
            self.removeObservers(self._pointMoved)
            if points is not None:
                self.addObserver(points, points.PointEndInteractionEvent, self._pointMoved)
            self._watchedPoints = points
        self.allow(ui.measureButton, (skull.found, _("Reconstruct a face first.")))
        self.allow(ui.pointsCheckBox, (points, _("Measure the skull first.")))
        ui.pointsCheckBox.checked = bool(points is not None and points.GetDisplayVisibility())
        rows = ["".join(f"<td>{escape(cell)}&nbsp;&nbsp;</td>" for cell in row) for row in skull.rows]
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        ui.measurementsLabel.text = f"<p>{escape(skull.sex)}</p><table>{table}</table>"

    def _pointMoved(self, *event: Any) -> None:
        with self.explainingErrors():
            self._measure()
        self.refresh()

    def _measure(self) -> None:
        self.logic.measure(self.settings.face)

    def _showPoints(self) -> None:
        """They lie on the bone, so the face is made clear enough to reach them."""
        isWanted = self.ui.pointsCheckBox.checked
        self.logic.pointsOf(self.settings.face).SetDisplayVisibility(isWanted)
        self._shown().GetDisplayNode().SetOpacity(_CLEAR if isWanted else 1)

    def _listSegments(self) -> None:
        skull, names = self.settings.input, {"": _("All that are bone")}
        isSegmentation = skull is not None and bool(skull.IsA("vtkMRMLSegmentationNode"))
        if isSegmentation:
            names |= {segment.id: segment.name for segment in segmentsOf(skull)}
        self.ui.segmentComboBox.visible = self.ui.segmentLabel.visible = isSegmentation
        self._segment.offer(names)
        self._segment.show(self.settings.segment)

    def _storeSegment(self) -> None:
        if self.settings.node is not None and not self.restoring:
            self.settings.segment = self._segment.read()

    def _reshape(self) -> None:
        self.logic.reshape(self.settings.face, **self.settings.shaping())

    def _reconstruct(self) -> None:
        settings, skull, segment = self.settings, self.settings.input, self._segment.read()
        with self.working() as progress:
            nodes = self.logic.reconstruct(
                skull,
                settings.face,
                settings.completedSkull,
                segmentIds=[segment] if segment else (),
                mandible=settings.mandible,
                exclude=settings.exclude,
                landmarks=settings.landmarks,
                model=settings.modelPath or None,
                progress=progress,
                **settings.shaping(),
            )
        self.choose(face=nodes.face, completedSkull=nodes.skull)
        if skull.IsA("vtkMRMLModelNode"):  # two skulls in one place would flicker through each other
            nodes.skull.GetDisplayNode().SetVisibility3D(not skull.GetDisplayVisibility())
        centreViews()
        self.logic.useDepths(nodes.face, settings.depths)
        self.logic.showPortrait(nodes.face, settings.portrait)
        self._measure()
        if settings.trueFace is not None:
            self.logic.colourBy(nodes.face, "error", settings.trueFace)

    def _colour(self) -> None:
        if not self.restoring:
            with self.explainingErrors():
                self.logic.colourBy(self.settings.face, self._map.read(), self.settings.trueFace)
            self.refresh()

    def _showPegs(self) -> None:
        face = self.logic.useDepths(self.settings.face, self.settings.depths)
        self.logic.showPegs(face, self.ui.pegsCheckBox.checked)

    def _export(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.parent, _("Choose a folder for the report"))
        if folder:
            self.logic.export(self.settings.face, folder)

    def _skullFromFace(self) -> None:
        scan = self.settings.scannedFace
        with self.working() as progress:
            skull = self.logic.skullFromFace(scan, model=self.settings.modelPath or None, progress=progress)
        scan.CreateDefaultDisplayNodes()
        scan.GetDisplayNode().SetOpacity(0.4)
        notes = [_("All of this skull is inferred from the face."), *ResultState(skull).warnings]
        self.ui.skullLabel.text = " ".join(notes)
        centreViews()

    def _setOpacity(self, opacity: float) -> None:
        face = self._shown()
        if face is not None and face.GetDisplayNode() and not self.restoring:
            face.GetDisplayNode().SetOpacity(opacity)


class ReconstructionTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        if not clearSceneForTest():
            return
        self.delayDisplay("Predicting a face for the mean skull")
        prior, logic = fr.load_model().prior, ReconstructionLogic()
        skull = putSurface(
            outputNode(None, "vtkMRMLModelNode", "Mean skull"), prior.anatomy.skull_surface(prior.shape.mean)
        )
        face = logic.reconstruct(skull).face
        errors = np.linalg.norm(surfaceFromNode(face).vertices - prior.shape.mean[prior.anatomy.skin], axis=1)
        self.assertLess(errors.mean(), 2.0)
        light, heavy = (surfaceFromNode(logic.reshape(face, weight=kg)).enclosed_volume for kg in (55, 100))
        self.assertGreater(heavy, light)
        self.delayDisplay("Test passed")
