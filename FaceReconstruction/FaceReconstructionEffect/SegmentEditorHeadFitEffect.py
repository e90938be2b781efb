"""The fit as a Segment Editor effect.

Slicer takes the class by this file's name, and puts the file into `sys.modules` under its folder's name.
So it has a folder of its own.
"""

from pathlib import Path
from typing import Any

import qt
import slicer
from FaceReconstructionSlicer.background import withProgressDialog
from FaceReconstructionSlicer.logic.fit_logic import MRIFittingLogic
from SegmentEditorEffects import AbstractScriptedSegmentEditorEffect
from slicer.i18n import tr as _


class SegmentEditorHeadFitEffect(AbstractScriptedSegmentEditorEffect):
    def __init__(self, scriptedEffect: Any) -> None:
        scriptedEffect.name, scriptedEffect.title = "Fit head", _("Fit head")
        scriptedEffect.perSegment = scriptedEffect.requireSegments = False
        AbstractScriptedSegmentEditorEffect.__init__(self, scriptedEffect)

    def clone(self) -> Any:
        import qSlicerSegmentationsEditorEffectsPythonQt as effects

        copy = effects.qSlicerSegmentEditorScriptedEffect(None)
        copy.setPythonSource(Path(__file__).as_posix())
        return copy

    def icon(self) -> Any:
        return qt.QIcon(str(Path(__file__).parents[1] / "Resources" / "Icons" / "MRIFitting.png"))

    def helpText(self) -> str:
        return _(
            "Adds soft tissue, cranium, mandible and intracranial space, from a head MR or CT. Your "
            "segments are kept."
        )

    def createCursor(self, widget: Any) -> Any:
        return slicer.util.mainWindow().cursor  # nothing is drawn with this effect

    def setupOptionsFrame(self) -> None:
        self.applyButton, self.statusLabel = qt.QPushButton(_("Apply")), qt.QLabel()
        self.statusLabel.wordWrap, self.statusLabel.textFormat = True, qt.Qt.PlainText
        for widget in (self.applyButton, self.statusLabel):
            self.scriptedEffect.addOptionsWidget(widget)
        self.applyButton.connect("clicked()", self.onApply)

    def cleanup(self) -> None:
        self.applyButton.disconnect("clicked()", self.onApply)

    def onApply(self) -> None:
        editor = self.scriptedEffect.parameterSetNode()
        self.scriptedEffect.saveStateForUndo()

        def fit(progress: Any) -> None:
            verdict = MRIFittingLogic().fitInto(
                editor.GetSegmentationNode(), editor.GetSourceVolumeNode(), progress=progress
            )
            self.statusLabel.text = " ".join(
                [_("Quality: {grade}.").format(grade=verdict.quality), *verdict.warnings]
            )

        withProgressDialog(_("Fit head"), fit)
