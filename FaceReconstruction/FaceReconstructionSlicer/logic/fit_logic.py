"""What MRI Fitting does, without its panel."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import FaceReconstructionLib as fr
from FaceReconstructionLib import background as jobs

from ..background import requireMatch, resolved, runInBackground, withPackages
from ..scene.heat_maps import putArray, putHeatMap
from ..scene.inputs import landmarksFromNode, maskFromNode, surfaceFromNode, volumeFromNode
from ..scene.marks import isDefaced
from ..scene.outputs import (
    SKIN_COLOUR,
    checkOutputs,
    outputNode,
    putLandmarks,
    putSurface,
    putTable,
    putVolume,
    removeNode,
)
from ..scene.segmentations import addSegments, isEdited, labelsFromNode, putSegmentation
from ..state.fields import Node
from ..state.nodes import CaseState, FitMap, FittedState, ResultState, SegmentationState
from .exporting import ExportNodes, fileOf, putExports, segmentsForJob
from .face_logic import ReconstructionLogic

_SKIN_MAPS = ("uncertainty", "supported")
_SKULL_MAPS = (*_SKIN_MAPS, "thickness", "tissue_depth")


class FitNodes(NamedTuple):
    skin: Node
    skull: Node
    segmentation: Node
    landmarks: Node

    @property
    def verdict(self) -> fr.Verdict:
        return FittedState(self.skull).verdict or fr.Verdict()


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
        airPoints: Node | None = None,
        mask: Node | None = None,
        refit: bool = False,
        modality: str | None = None,
        model: str | Path | None = None,
        progress: fr.Progress | None = None,
    ) -> FitNodes:
        """Fit skin and skull to a volume node. Outputs that are not given are made.

        A segmentation that has been edited is left alone, and a new one is made in its place. With `refit`,
        the fit in `skin` and `skull` is changed only around the points and in the mask. `modality`, "ct" or
        "mr", overrides what the scan is taken for.
        """

        checkOutputs([], skin, skull)
        checkOutputs([start, skinPoints, bonePoints, airPoints, mask], segmentation, landmarks)
        if refit and (skin is None or skull is None):
            raise fr.InputError(_("A refit needs the skin and the skull of the earlier fit."))
        previous = _vertices(skin, skull) if refit and not isDefaced(skull) else None
        job = jobs.FitJob(
            volumeFromNode(volume, modality),
            resolved(model),
            _points(start),
            _points(skinPoints),
            _points(bonePoints),
            mask and maskFromNode(mask),
            previous,
            _points(airPoints),
        )
        answer = runInBackground(job, progress)
        requireMatch(answer.verdict)
        return self._adopt(answer, volume, FitNodes(skin, skull, segmentation, landmarks), model)

    def batch(
        self,
        cases: str | Path,
        out: str | Path,
        *,
        model: str | Path | None = None,
        progress: fr.Progress | None = None,
        **options: Any,
    ) -> list[fr.CaseResult]:
        """As the library's `batch`. Gives the cases, worst first."""

        paths = {"cases": resolved(cases), "out": resolved(out), "model": resolved(model)}
        runInBackground(jobs.FilesJob("batch", paths | options), progress)
        return self.casesIn(out)

    def casesIn(self, out: str | Path) -> list[fr.CaseResult]:

        return fr.read_cases(out)

    def openCase(self, out: str | Path, name: str, model: str | Path | None = None) -> FitNodes | list[Node]:
        """A case's results with its scan. They replace the case opened before, unless that was changed."""

        case = next((one for one in self.casesIn(out) if one.name == name), None)
        if case is None or not case.has_results:
            raise fr.InputError(
                " ".join([_("{name} has no results.").format(name=name), *(case.warnings if case else ())])
            )
        folder = case.folder(out)
        if case.task == "reconstruct":
            meshes = {part: fr.read_surface(folder / f"{part}.ply") for part in ("face", "skull")}
            self._closeCase()
            shown = [
                putSurface(outputNode(None, "vtkMRMLModelNode", f"{name} {part}"), mesh)
                for part, mesh in meshes.items()
            ]
            for node in shown:
                CaseState(node).case = name
            return shown
        answer = fr.FitOutputs.read(folder)
        scan = withPackages(lambda: fr.read_volume(case.input, case.series))
        self._closeCase()
        volume = putVolume(outputNode(None, "vtkMRMLScalarVolumeNode", name), scan)
        nodes = self._adopt(answer, volume, FitNodes(None, None, None, None), model)
        for node in filter(None, (volume, *nodes, SegmentationState(nodes.segmentation).table)):
            CaseState(node).case = name
        return nodes

    def _closeCase(self) -> None:
        nodes = [node for node in slicer.util.getNodesByClass("vtkMRMLStorableNode") if CaseState(node).case]
        isKept = any(
            FittedState(node).corrected or (node.IsA("vtkMRMLSegmentationNode") and isEdited(node))
            for node in nodes
        )
        for node in nodes:
            if isKept:
                CaseState(node).case = None
            else:
                removeNode(node)

    def _adopt(
        self, answer: fr.FitOutputs, volume: Node, outputs: FitNodes, model: str | Path | None
    ) -> FitNodes:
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
            self.colourBy(node, FittedState(node).map)
        labels, fitted = SegmentationState(nodes.segmentation), FittedState(nodes.skull)
        labels.skin, labels.skull, labels.landmarks = nodes.skin, nodes.skull, nodes.landmarks
        labels.uncovered = _withheld(answer.measurements)
        fitted.verdict, fitted.details, fitted.estimated = verdict, answer.details, answer.attributes
        fitted.corrected, fitted.modelPath = skull is not None, resolved(model) or ""
        if answer.measurements:  # a failed case of a batch has none
            self._tabulate(nodes.segmentation, answer.measurements)
        return nodes

    def fitInto(self, segmentation: Node, volume: Node, *, progress: fr.Progress | None = None) -> fr.Verdict:
        """Add a fit's four segments to a segmentation, beside those that it has. Gives the verdict."""

        answer = runInBackground(jobs.FitJob(volumeFromNode(volume), None), progress)
        requireMatch(answer.verdict)
        addSegments(segmentation, answer.segmentation)
        return answer.verdict

    def colourBy(self, surface: Node, name: FitMap | None) -> Node:
        """The skin has no thickness and no tissue depth, and is plain for those."""

        if name is not None and name not in _SKULL_MAPS:
            raise fr.InputError(
                _("The map must be None or one of {names}.").format(names=", ".join(_SKULL_MAPS))
            )
        FittedState(surface).map = name
        if name is None or not surface.GetPolyData().GetPointData().HasArray(name):
            return putHeatMap(surface, "", None)
        values = slicer.util.arrayFromModelPointData(surface, name)
        if name == "supported":
            return putHeatMap(surface, _("Not seen"), 1 - values, 1)
        titles = {
            "uncertainty": _("Uncertainty (mm)"),
            "thickness": _("Thickness (mm)"),
            "tissue_depth": _("Tissue depth (mm)"),
        }
        return putHeatMap(surface, titles[name], values, fr.FitOutputs.MAP_LIMITS[name])

    def measure(self, segmentation: Node) -> Node:
        """The table of a fit's measurements, made again from its segmentation as that now is."""
        return self._tabulate(segmentation, self._measured(segmentation, labelsFromNode(segmentation)))

    def _measured(self, segmentation: Node, labels: fr.Volume) -> list[fr.Measurement]:

        skin, skull = _modelsOf(segmentation)
        state = SegmentationState(segmentation)
        uncovered = _withheld(state.measurements) if state.uncovered is None else state.uncovered
        model = FittedState(skull).modelPath or None
        return fr.measure_labels(labels, surfaceFromNode(skin), surfaceFromNode(skull), uncovered, model)

    def export(self, segmentation: Node, folder: str | Path) -> None:
        """All that `facerecon fit` writes, from a fit's nodes as they now are."""

        outputs, scan, model = self._asItNowIs(segmentation)
        outputs.save(folder, scan, model)

    def exportTo(
        self,
        segmentation: Node,
        kinds: str | Sequence[str],
        folder: str | Path | None = None,
        *,
        progress: fr.Progress | None = None,
    ) -> ExportNodes:
        """New nodes for these kinds of `facerecon export`, from a fit's nodes as they now are.

        With a folder, their files are written there too, beside all that `export` writes.
        """

        outputs, scan = self._asItNowIs(segmentation)[:2]
        volume = ResultState(segmentation).source
        requireMatch(outputs.verdict)
        job = jobs.ExportJob(
            outputs,
            scan,
            (kinds,) if isinstance(kinds, str) else tuple(kinds),
            FittedState(_modelsOf(segmentation)[1]).modelPath or None,
            resolved(folder),
            fileOf(volume),
            **segmentsForJob(segmentation),
        )
        return putExports(runInBackground(job, progress), volume)

    def _asItNowIs(self, segmentation: Node) -> tuple[fr.FitOutputs, fr.Volume, fr.HeadModel]:
        skin, skull = _modelsOf(segmentation)
        volume, fitted = ResultState(segmentation).source, FittedState(skull)
        if volume is None:
            raise fr.InputError(
                _("The scan that {name} was fitted to is gone.").format(name=segmentation.GetName())
            )
        scan, model = volumeFromNode(volume), fr.load_model(fitted.modelPath or None)
        labels, meshes = labelsFromNode(segmentation), [surfaceFromNode(node) for node in (skin, skull)]
        measurements = tuple(self._measured(segmentation, labels))
        verdict = fitted.verdict or fr.Verdict()
        if isEdited(segmentation):
            verdict = verdict.noting([_("The segmentation has been edited, and was measured as it now is.")])
        points = SegmentationState(segmentation).landmarks
        outputs = fr.FitOutputs(
            meshes[0],
            meshes[1],
            _mapsOf(skin, _SKIN_MAPS),
            _mapsOf(skull, _SKULL_MAPS),
            labels.resampled_like(scan),
            landmarksFromNode(points) if points else model.landmarks_on(*meshes),
            fitted.estimated or fr.Attributes(),
            measurements,
            verdict,
            fitted.details | {"edited_by_user": isEdited(segmentation)},
        )
        return outputs, scan, model

    def exportStl(self, segmentation: Node, path: str | Path) -> None:
        """The cranium and mandible as they now are, watertight."""

        path = Path(path) if Path(path).suffix else Path(path).with_suffix(".stl")  # not every dialog adds it
        source = ResultState(segmentation).source
        scan = None if source is None else volumeFromNode(source)
        fr.write_surface(path, fr.printable_bone(labelsFromNode(segmentation), scan))

    def sendToReconstruction(self, skull: Node, segmentation: Node | None = None) -> Node:
        """Make a fit the input of Reconstruction, and give the node that was sent.

        That is its segmentation if the user has edited it, and else the skull's model. By default the
        segmentation is the last that was fitted with this skull.
        """
        nodes = [segmentation] if segmentation else slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        own = [node for node in nodes if SegmentationState(node).skull is skull]
        sent = own[-1] if own and isEdited(own[-1]) else skull
        ReconstructionLogic().useSkull(sent)
        return sent

    def editSegmentation(self, segmentation: Node) -> None:
        """Open a fit's segmentation, over its scan, in Segment Editor."""
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(ResultState(segmentation).source)

    def _tabulate(self, segmentation: Node, measurements: Sequence[fr.Measurement]) -> Node:
        state = SegmentationState(segmentation)
        table = state.table = outputNode(
            state.table,
            "vtkMRMLTableNode",
            f"{segmentation.GetName()} measurements",
            segmentation,
        )
        putTable(table, (_("Measure"), _("This head"), _("Published")), [one.row() for one in measurements])
        state.measurements = tuple(measurements)
        return table


def _vertices(skin: Node, skull: Node) -> np.ndarray:
    return np.vstack([surfaceFromNode(node).vertices for node in (skin, skull)])


def _points(node: Node | None) -> np.ndarray:
    return landmarksFromNode(node).only_placed().points if node else np.zeros((0, 3))


def _modelsOf(segmentation: Node) -> tuple[Node, Node]:
    skin, skull = SegmentationState(segmentation).skin, SegmentationState(segmentation).skull
    if skin is None or skull is None:
        message = _("The skin or the skull that was fitted with {name} is gone.")
        raise fr.InputError(message.format(name=segmentation.GetName()))
    return skin, skull


def _mapsOf(node: Node, names: Sequence[str]) -> dict[str, Any]:
    if not all(map(node.GetPolyData().GetPointData().HasArray, names)):
        message = _("{name} has lost its maps, as happens when it is saved as PLY, OBJ or STL. Fit again.")
        raise fr.InputError(message.format(name=node.GetName()))
    return {name: slicer.util.arrayFromModelPointData(node, name) for name in names}


def _withheld(measurements: Sequence[fr.Measurement]) -> list[str]:
    return [one.name for one in measurements if one.value is None]
