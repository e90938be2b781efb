"""What MRI Fitting does, without its panel."""

from collections.abc import Sequence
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
from .heat_maps import putArray, putHeatMap
from .inputs import Node, landmarksFromNode, maskFromNode, surfaceFromNode, volumeFromNode
from .marks import isDefaced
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
from .segmentations import SKIN, SKULL, addSegments, isEdited, labelsFromNode, putSegmentation

_TABLE, _LANDMARKS = "FaceReconstruction.Measurements", "FaceReconstruction.Landmarks"
_SKIN_MAPS = ("uncertainty", "supported")
_SKULL_MAPS = (*_SKIN_MAPS, "thickness", "tissue_depth")
MAPS = (None, *_SKULL_MAPS)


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
        corrections = Corrections(
            _points(start), _points(skinPoints), _points(bonePoints), mask and maskFromNode(mask)
        )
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
        from FaceReconstructionLib.io.meshes.reading import read_surface
        from FaceReconstructionLib.io.volumes.files import read_volume
        from FaceReconstructionLib.workflows.batch import case_folder
        from FaceReconstructionLib.workflows.results.fit_outputs import FitOutputs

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
        answer, scan = FitOutputs.read(folder), read_volume(Path(case.input))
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
            if isKept:
                remember(node, "Case", None)
            else:
                removeNode(node)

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
            self.colourBy(node, recall(node, "Map"))
        nodes.segmentation.SetNodeReferenceID(SKIN, nodes.skin.GetID())
        nodes.segmentation.SetNodeReferenceID(SKULL, nodes.skull.GetID())
        nodes.segmentation.SetNodeReferenceID(_LANDMARKS, nodes.landmarks.GetID())
        remember(
            nodes.segmentation, "Uncovered", [one.name for one in answer.measurements if one.value is None]
        )
        remember(nodes.skull, "Details", answer.details)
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
                _("The map must be None or one of {names}.").format(names=", ".join(_SKULL_MAPS))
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
        return self._tabulate(segmentation, self._measured(segmentation, labelsFromNode(segmentation)))

    def _measured(self, segmentation: Node, labels: lib.Volume) -> Any:
        from FaceReconstructionLib.workflows.measure import remeasure

        skin, skull = _modelsOf(segmentation)
        withheld = [one["name"] for one in recall(segmentation, "Measurements", []) if one["value"] is None]
        uncovered = recall(segmentation, "Uncovered", withheld)
        prior = lib.load_model(recall(skull, "ModelPath") or None).prior
        return remeasure(prior, _vertices(skin, skull), labels, uncovered)

    def export(self, segmentation: Node, folder: str | Path) -> None:
        """All that `facerecon fit` writes, from a fit's nodes as they now are."""
        from FaceReconstructionLib.workflows.results.fit_outputs import FitOutputs, landmarks_of
        from FaceReconstructionLib.workflows.results.summary import Provenance

        skin, skull = _modelsOf(segmentation)
        volume = segmentation.GetNodeReference(SOURCE)
        if volume is None:
            raise lib.InputError(
                _("The scan that {name} was fitted to is gone.").format(name=segmentation.GetName())
            )
        scan, model = volumeFromNode(volume), lib.load_model(recall(skull, "ModelPath") or None)
        labels, meshes = labelsFromNode(segmentation), [surfaceFromNode(node) for node in (skin, skull)]
        measurements = tuple(self._measured(segmentation, labels))
        verdict = verdictOf(skull) or lib.Verdict()
        if isEdited(segmentation):
            verdict = verdict.noting([_("The segmentation has been edited, and was measured as it now is.")])
        points = segmentation.GetNodeReference(_LANDMARKS)
        outputs = FitOutputs(
            meshes[0],
            meshes[1],
            _mapsOf(skin, _SKIN_MAPS),
            _mapsOf(skull, _SKULL_MAPS),
            labels.resampled_like(scan),
            landmarksFromNode(points) if points else landmarks_of(model.prior, *meshes),
            lib.Attributes.of(_estimates(skull)),
            measurements,
            verdict,
            recall(skull, "Details", {}) | {"edited_by_user": isEdited(segmentation)},
        )
        outputs.save(Path(folder), model.prior, scan, Provenance({"input": scan, "model": model}))

    def exportStl(self, segmentation: Node, path: str | Path) -> None:
        """The cranium and mandible as they now are, watertight."""
        from FaceReconstructionLib.io.meshes.writing import write_stl
        from FaceReconstructionLib.io.output import saving
        from FaceReconstructionLib.segmentation.labels import printable_bone

        bone = printable_bone(labelsFromNode(segmentation))
        with saving(Path(path)) as draft:
            write_stl(draft, bone)

    def sendToReconstruction(self, skull: Node, segmentation: Node | None = None) -> Node:
        """Make a fit the input of Reconstruction, and give the node that was sent.

        That is its segmentation if the user has edited it, and else the skull's model. By default the
        segmentation is the last that was fitted with this skull.
        """
        from Reconstruction import ReconstructionLogic

        nodes = [segmentation] if segmentation else slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        own = [node for node in nodes if node.GetNodeReference(SKULL) is skull]
        sent = own[-1] if own and isEdited(own[-1]) else skull
        ReconstructionLogic().useSkull(sent)
        return sent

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


def _points(node: Node | None) -> Any:
    return landmarksFromNode(node).only_placed().points if node else np.zeros((0, 3))


def _modelsOf(segmentation: Node) -> tuple[Node, Node]:
    skin, skull = segmentation.GetNodeReference(SKIN), segmentation.GetNodeReference(SKULL)
    if skin is None or skull is None:
        message = _("The skin or the skull that was fitted with {name} is gone.")
        raise lib.InputError(message.format(name=segmentation.GetName()))
    return skin, skull


def _mapsOf(node: Node, names: Sequence[str]) -> dict[str, Any]:
    if not all(map(node.GetPolyData().GetPointData().HasArray, names)):
        message = _("{name} has lost its maps, as happens when it is saved as PLY, OBJ or STL. Fit again.")
        raise lib.InputError(message.format(name=node.GetName()))
    return {name: slicer.util.arrayFromModelPointData(node, name) for name in names}


def _estimates(skull: Node) -> dict[str, Any]:
    estimated = dict(recall(skull, "Estimated", {}))
    others = estimated.pop("others", {})
    return estimated | others
