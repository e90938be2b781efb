"""What MRI Fitting does, without its panel."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import FaceReconstructionLib as lib
from FaceReconstructionLib.progress import Progress, silent

from .background import requireMatch, resolved, runInBackground
from .defaced import isDefaced, markDefaced
from .heat_maps import putArray, putHeatMap
from .inputs import Node, landmarksFromNode, maskFromNode, surfaceFromNode, volumeFromNode
from .outputs import (
    SKIN_COLOUR,
    SOURCE,
    checkOutputs,
    outputNode,
    putLandmarks,
    putSurface,
    putVolume,
    recall,
    remember,
    removeNode,
    verdictOf,
)
from .segmentations import addSegments, isEdited, labelsFromNode, putSegmentation

_SKIN, _SKULL, _TABLE = (f"FaceReconstruction.{role}" for role in ("Skin", "Skull", "Measurements"))
MAPS = (None, "uncertainty", "supported", "thickness", "tissue_depth")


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
        start: Node | None = None,
        skinPoints: Node | None = None,
        bonePoints: Node | None = None,
        mask: Node | None = None,
        refit: bool = False,
        model: str | Path | None = None,
        progress: Progress = silent,
    ) -> FitNodes:
        """Fit skin and skull to a volume node. Outputs that are not given are made.

        A segmentation that has been edited is left alone, and a new one is made in its place. With `refit`,
        the fit in `skin` and `skull` is changed only around the points and in the mask.
        """
        from FaceReconstructionLib.background.jobs import FitJob
        from FaceReconstructionLib.fitting.scan.corrections import Corrections

        checkOutputs([], skin, skull)
        checkOutputs([start, skinPoints, bonePoints, mask], segmentation, landmarks)
        if refit and (skin is None or skull is None):
            raise lib.InputError(_("A refit needs the skin and the skull of the earlier fit."))
        previous = _vertices(skin, skull) if refit and not isDefaced(skull) else None
        points = (
            landmarksFromNode(node).only_placed().points if node else np.zeros((0, 3))
            for node in (start, skinPoints, bonePoints)
        )
        corrections = Corrections(next(points), next(points), next(points), mask and maskFromNode(mask))
        answer = runInBackground(
            FitJob(volumeFromNode(volume), resolved(model), corrections, previous), progress
        )
        requireMatch(answer.verdict)
        return self._adopt(answer, volume, FitNodes(skin, skull, segmentation, landmarks), model)

    def batch(
        self,
        cases: str | Path,
        out: str | Path,
        *,
        model: str | Path | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> list[Any]:
        """As the library's `batch`. Gives the cases, worst first."""
        from FaceReconstructionLib.background.jobs import FilesJob

        paths = {"cases": resolved(cases), "out": resolved(out), "model": resolved(model)}
        runInBackground(FilesJob("batch", paths | options), progress)
        return self.casesIn(out)

    def casesIn(self, out: str | Path) -> list[Any]:
        from FaceReconstructionLib.workflows.batch import read_outcomes

        return read_outcomes(Path(out))

    def openCase(self, out: str | Path, name: str, model: str | Path | None = None) -> Any:
        """A case's results with its scan. They replace the case opened before, unless that was changed."""
        from FaceReconstructionLib.background.jobs import FitJob
        from FaceReconstructionLib.io.meshes.reading import read_surface
        from FaceReconstructionLib.io.volumes.files import read_volume
        from FaceReconstructionLib.workflows.batch import case_folder

        case = next((one for one in self.casesIn(out) if one.name == name), None)
        if case is None or not case.has_results:
            raise lib.InputError(
                " ".join([_("{name} has no results.").format(name=name), *(case.warnings if case else ())])
            )
        folder = case_folder(Path(out), name)
        if case.task == "reconstruct":
            meshes = {part: read_surface(folder / f"{part}.ply") for part in ("face", "skull")}
            self._closeCase()
            shown = [
                putSurface(outputNode(None, "vtkMRMLModelNode", f"{name} {part}"), mesh)
                for part, mesh in meshes.items()
            ]
            for node in shown:
                remember(node, "Case", name)
            return shown
        answer, scan = FitJob.saved_in(folder), read_volume(Path(case.input))
        self._closeCase()
        volume = putVolume(outputNode(None, "vtkMRMLScalarVolumeNode", name), scan)
        nodes = self._adopt(answer, volume, FitNodes(None, None, None, None), model)
        for node in filter(None, (volume, *nodes, nodes.segmentation.GetNodeReference(_TABLE))):
            remember(node, "Case", name)
        return nodes

    def _closeCase(self) -> None:
        nodes = [node for node in slicer.util.getNodesByClass("vtkMRMLStorableNode") if recall(node, "Case")]
        isKept = any(
            recall(node, "Corrected") or (node.IsA("vtkMRMLSegmentationNode") and isEdited(node))
            for node in nodes
        )
        for node in nodes:
            remember(node, "Case", None) if isKept else removeNode(node)

    def _adopt(self, answer: Any, volume: Node, outputs: FitNodes, model: str | Path | None) -> FitNodes:
        verdict, (skin, skull, segmentation, landmarks) = answer.verdict, outputs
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
        for node, maps in ((nodes.skin, answer.skin_maps), (nodes.skull, answer.skull_maps)):
            for name, values in maps.items():
                putArray(node, name, values)
            markDefaced(node, answer.skull.defaced)
            self.colourBy(node, recall(node, "Map"))
        nodes.segmentation.SetNodeReferenceID(_SKIN, nodes.skin.GetID())
        nodes.segmentation.SetNodeReferenceID(_SKULL, nodes.skull.GetID())
        remember(nodes.skull, "Verdict", verdict)
        remember(nodes.skull, "Corrected", skull is not None)
        remember(nodes.skull, "Estimated", answer.attributes)
        remember(nodes.skull, "ModelPath", str(model or ""))
        if answer.measurements:  # a failed case of a batch has none
            self._tabulate(nodes.segmentation, answer.measurements)
        return nodes

    def fitInto(self, segmentation: Node, volume: Node, *, progress: Progress = silent) -> Any:
        """Add a fit's four segments to a segmentation, beside those that it has. Gives the verdict."""
        from FaceReconstructionLib.background.jobs import FitJob

        answer = runInBackground(FitJob(volumeFromNode(volume), None), progress)
        requireMatch(answer.verdict)
        addSegments(segmentation, answer.segmentation)
        return answer.verdict

    def colourBy(self, surface: Node, name: str | None) -> Node:
        """One of `MAPS`. The skin has only the first two, and is plain for the others."""
        from FaceReconstructionLib.reports.fit_page import MAP_LIMITS

        if name not in MAPS:
            raise lib.InputError(
                _("The map must be None or one of {names}.").format(names=", ".join(map(str, MAPS[1:])))
            )
        remember(surface, "Map", name)
        if name is None or not surface.GetPolyData().GetPointData().HasArray(name):
            return putHeatMap(surface, "", None)
        values = slicer.util.arrayFromModelPointData(surface, name)
        if name == "supported":
            return putHeatMap(surface, _("Not seen"), 1 - values, 1)
        return putHeatMap(surface, f"{name.replace('_', ' ').capitalize()} (mm)", values, MAP_LIMITS[name])

    def measure(self, segmentation: Node) -> Node:
        """The table of a fit's measurements, made again from its segmentation as that now is."""
        from FaceReconstructionLib.workflows.measure import remeasure

        skin, skull = (segmentation.GetNodeReference(role) for role in (_SKIN, _SKULL))
        if skin is None or skull is None:
            raise lib.InputError(
                _("The skin or the skull that was fitted with {name} is gone.").format(
                    name=segmentation.GetName()
                )
            )
        uncovered = [one["name"] for one in recall(segmentation, "Measurements") if one["value"] is None]
        prior = lib.load_model(recall(skull, "ModelPath") or None).prior
        return self._tabulate(
            segmentation, remeasure(prior, _vertices(skin, skull), labelsFromNode(segmentation), uncovered)
        )

    def exportStl(self, segmentation: Node, path: str | Path) -> None:
        """The cranium and mandible as they now are, watertight."""
        from dataclasses import replace

        from FaceReconstructionLib.io.meshes.writing import write_stl
        from FaceReconstructionLib.io.output import replacing
        from FaceReconstructionLib.segmentation.labels import printable_bone

        bone = replace(printable_bone(labelsFromNode(segmentation)), defaced=isDefaced(segmentation))
        with replacing(Path(path)) as draft:
            write_stl(draft, bone)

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

    def _tabulate(self, segmentation: Node, measurements: Any) -> Node:
        table = outputNode(
            segmentation.GetNodeReference(_TABLE),
            "vtkMRMLTableNode",
            f"{segmentation.GetName()} measurements",
            segmentation,
        )
        segmentation.SetNodeReferenceID(_TABLE, table.GetID())
        table.RemoveAllColumns()
        for heading, cells in zip(
            (_("Measure"), _("This head"), _("Published")),
            zip(*(one.row() for one in measurements), strict=True),
            strict=True,
        ):
            column = vtk.vtkStringArray()
            column.SetName(heading)
            for cell in cells:
                column.InsertNextValue(cell)
            table.AddColumn(column)
        remember(segmentation, "Measurements", measurements)
        return table


def _vertices(skin: Node, skull: Node) -> Any:
    return np.vstack([surfaceFromNode(node).vertices for node in (skin, skull)])
