"""What Reconstruction does, without its panel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import FaceReconstructionLib as fr
from FaceReconstructionLib import background as jobs

from ..background import resolved, runInBackground
from ..scene.heat_maps import putHeatMap
from ..scene.inputs import landmarksFromNode, maskFromNode, surfaceFromNode, volumeFromNode
from ..scene.marks import isDefaced, markModel, segmentsOf
from ..scene.outputs import checkOutputs, outputNode, putSurface, removeNode
from ..scene.portraits import putPortrait
from ..scene.segmentations import boneFromSegments
from ..scene.stored_models import removeUnusedHelpers, storedModel, storeModel
from ..state.fields import Node
from ..state.nodes import (
    CompletedSkullState,
    FaceMap,
    FaceState,
    FittedState,
    GivenBoneState,
    ResultState,
    SegmentationState,
)
from ..state.settings import ReconstructionSettings
from .craniometrics import ANCHORS, craniometryOf, keepCraniometry, remeasure, showCraniometry

_CLAY, _PEG_COLOUR = (0.82, 0.78, 0.75), (0.9, 0.2, 0.15)  # a skull says nothing of complexion
MEASURES = ("age", "weight", "height")
GUIDES = ("mandible", "exclude", "landmarks", "trueFace")  # the settings that belong to one skull


class FaceNodes(NamedTuple):
    face: Node
    skull: Node

    @property
    def verdict(self) -> fr.Verdict:
        return FaceState(self.face).verdict or fr.Verdict()


class ReconstructionLogic(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self._prepared: tuple[tuple, fr.Reconstruction] | None = None  # for the last skull, with its key
        self._pegged: Any = None  # the predictor whose pegs were last drawn

    def reconstruct(
        self,
        skull: Node,
        face: Node | None = None,
        fittedSkull: Node | None = None,
        *,
        segmentIds: Sequence[str] = (),
        mandible: Node | None = None,
        exclude: Node | None = None,
        landmarks: Node | None = None,
        modality: str | None = None,
        model: str | Path | None = None,
        progress: fr.Progress | None = None,
        **shaping: Any,
    ) -> FaceNodes:
        """Predict a face from a model, segmentation, label map or CT node. Missing outputs are made.

        `shaping` is as for `reshape`. Without `segmentIds`, a segmentation's bone is found by the names of
        its segments. `modality="ct"` is for a volume that is not recognised as a CT.
        """

        usual: dict[str, Any] = {name: shaping.get(name) for name in ("sex", *MEASURES)}
        fr.Attributes(**usual).with_others(shaping.get("attributes") or {})  # refused before the long work
        _refuseDefaced(skull, mandible)
        checkOutputs([skull, mandible], face, fittedSkull)
        path, mesh, volume = fr.model_file(model).resolve(), None, None
        if skull.IsA("vtkMRMLModelNode"):
            mesh = surfaceFromNode(skull)
        elif skull.IsA("vtkMRMLSegmentationNode"):
            volume = boneFromSegments(skull, segmentIds or self.boneSegments(skull))
        else:
            volume = volumeFromNode(skull, modality)
        job = jobs.SkullJob(
            mesh,
            volume,
            str(path),
            mandible and surfaceFromNode(mandible),
            exclude and maskFromNode(exclude),
            landmarks and landmarksFromNode(landmarks),
        )
        answer = runInBackground(job, progress)

        name = skull.GetName().removesuffix(" skull")
        fittedSkull = putSurface(
            outputNode(fittedSkull, "vtkMRMLModelNode", f"{name} completed skull", skull), answer.skull
        )
        completed = CompletedSkullState(fittedSkull)
        completed.verdict, completed.evidence = answer.verdict, answer.evidence
        _keepBone(fittedSkull, answer.bone, answer.skull)
        keepCraniometry(fittedSkull, answer.skull, answer.craniometry)
        state = FaceState(outputNode(face, "vtkMRMLModelNode", f"{name} predicted face", skull))
        state.skull, state.model = (
            fittedSkull,
            storeModel(path.read_bytes(), "HeadModel", f"Head model ({path.stem})"),
        )
        removeUnusedHelpers()
        return FaceNodes(self.reshape(state.node, **shaping), fittedSkull)

    def reshape(
        self,
        face: Node,
        *,
        attributes: Mapping[str, float | str] | str | None = None,
        method: str = "blend",
        seed: int | None = None,
        dentures: bool = True,
        **usual: Any,
    ) -> Node:
        """Another face for the same skull, with no new fit. With a seed it is one of the plausible ones.

        `usual` are any of sex, age, weight and height, and `attributes` any others that the model knows.
        `dentures` is for the portrait of a toothless skull.
        """
        with self._redrawing(face) as state:
            state.stated = fr.Attributes(**usual).with_others(attributes or {}).stated()
            state.method, state.seed, state.dentures = method, seed, dentures
        return face

    def colourBy(self, face: Node, name: FaceMap | None, trueFace: Node | None = None) -> Node:
        """The error needs the true face, and what is inferred is shown on the skull."""
        if name not in (None, *get_args(FaceMap)) or (name == "error" and trueFace is None):
            raise fr.InputError(
                _("The map must be None, uncertainty, inferred or, given a true face, error.")
            )
        with self._redrawing(face) as state:
            state.map, state.trueFace = name, trueFace
        if name == "inferred":
            state.skull.GetDisplayNode().SetVisibility3D(True)
        else:
            putHeatMap(state.skull, "", None)
        return face

    def useDepths(self, face: Node, table: str | Path | None) -> Node:
        """Tissue depths for the pegs and the markers method; None for the published ones."""
        with self._redrawing(face) as state:
            state.depths = fr.read_depths(table) if table else None
        return face

    def showPegs(self, face: Node, wanted: bool = True) -> Node | None:
        """The model node of the depth pegs, which is made or removed."""
        state = FaceState(face)
        if not wanted:
            if state.pegs is not None:
                removeNode(state.pegs)
            return None
        rods = self.resultOf(face).pegs
        state.pegs = outputNode(state.pegs, "vtkMRMLModelNode", f"{face.GetName()} pegs", face)
        return putSurface(state.pegs, rods, _PEG_COLOUR)

    def showPortrait(self, face: Node, wanted: bool = True) -> Node | None:
        """The model node of the portrait, which is made or removed. It stands in for an uncoloured face.

        None too if the model has not learnt what a portrait needs.
        """
        with self._redrawing(face) as state:
            if wanted and self.resultOf(face).portrait is not None:
                name = f"{face.GetName().removesuffix(' predicted face')} portrait"
                state.portrait = outputNode(state.portrait, "vtkMRMLModelNode", name, face)
            elif state.portrait is not None:
                removeNode(state.portrait)
                face.GetDisplayNode().SetVisibility3D(True)
        return state.portrait

    def measure(self, face: Node) -> Node:
        """The table of the skull's craniometrics, made again from its points as they now are."""
        with self._redrawing(face) as state:
            completed = surfaceFromNode(state.skull)
            measured = remeasure(state.skull, completed, _givenBone(state.skull, completed))
        return showCraniometry(state.skull, measured)

    def pointsOf(self, face: Node | None) -> Node | None:
        """The point list that `measure` makes and reads. Move a point in it, and measure again."""
        return CompletedSkullState(FaceState(face).skull).points

    def hasPegs(self, face: Node | None) -> bool:
        return FaceState(face).pegs is not None

    def export(self, face: Node, folder: str | Path, samples: int = 0) -> None:
        """All that `facerecon reconstruct` writes: the report with its gallery and cuts, and the meshes."""
        if self.pointsOf(face) is not None:
            self.measure(face)
        result = self.resultOf(face)
        replace(result, bone=_givenBone(FaceState(face).skull, result.skull)).save(folder, samples)

    def skullFromFace(
        self,
        face: Node,
        skull: Node | None = None,
        *,
        model: str | Path | None = None,
        progress: fr.Progress | None = None,
    ) -> Node:

        _refuseDefaced(face)
        checkOutputs([face], skull)
        answer = runInBackground(jobs.SkullFromFaceJob(surfaceFromNode(face), resolved(model)), progress)
        skull = putSurface(
            outputNode(skull, "vtkMRMLModelNode", f"{face.GetName()} predicted skull", face), answer.skull
        )
        ResultState(skull).verdict = answer.verdict
        return skull

    def resultOf(self, face: Node) -> fr.Reconstruction:
        """The library's `Reconstruction` behind a predicted face."""
        if not self.canReshape(face):
            raise fr.InputError(
                _("The completed skull or the model behind this face is gone. Reconstruct again.")
            )
        state = FaceState(face)
        skull, model = surfaceFromNode(state.skull), storedModel(state.model, fr.load_model)
        key = model.digest, state.method, state.depths, skull.seen.tobytes(), skull.vertices.tobytes()
        if self._prepared is None or self._prepared[0] != key:
            self._prepared = key, fr.Reconstruction.on_skull(skull, model, state.method, state.depths)
        completed = CompletedSkullState(state.skull)
        return replace(
            self._prepared[1],
            attributes=fr.Attributes.of(state.stated),
            true_face=state.trueFace and surfaceFromNode(state.trueFace),
            skull_verdict=completed.verdict or fr.Verdict(),
            evidence=completed.evidence,
            seed=state.seed,
            craniometry=craniometryOf(state.skull, skull),
            dentures=state.dentures,
        )

    @contextmanager
    def _redrawing(self, face: Node) -> Iterator[FaceState]:
        state = FaceState(face)
        with state.undoneOnError():
            yield state
            result = self.resultOf(face)
            surface, state.verdict, state.assumed = result.face, result.verdict, result.assumed
            state.meanError = result.mean_error if state.map == "error" else None
        face.SetAndObserveTransformNodeID(None)  # the face follows its skull, wherever that has been moved
        display = putSurface(face, surface, _CLAY, 0.8).GetDisplayNode()
        display.SetBackfaceCulling(True)  # or its far side shows
        if state.map == "uncertainty":
            putHeatMap(face, _("Uncertainty (mm)"), result.uncertainty, result.MAP_LIMITS["uncertainty"])
        elif state.map == "error" and result.errors is not None:
            putHeatMap(face, _("Error (mm)"), np.nan_to_num(result.errors), result.MAP_LIMITS["error"])
        else:
            putHeatMap(face, "", None)
        if state.map == "inferred":
            putHeatMap(state.skull, _("Inferred"), result.inferred * 1.0, 1)
        if state.portrait is not None:
            _drawPortrait(state, result.portrait)
        if state.pegs is not None and self._pegged is not result.predictor:
            self._pegged = result.predictor
            self.showPegs(face)

    def canReshape(self, face: Node | None) -> bool:
        return FaceState(face).skull is not None and FaceState(face).model is not None

    def boneSegments(self, segmentation: Node) -> list[str]:
        """The ids of a fit's cranium and mandible and of the segments named as bone, or of the only one."""

        bone = [segment.id for segment in segmentsOf(segmentation).bone]
        if not bone:
            raise fr.InputError(
                _("No segment of {name} is named as bone. Choose one.").format(name=segmentation.GetName())
            )
        return bone

    def useSkull(self, skull: Node) -> None:
        """Make a skull the panel's input. A fit's estimates start the sliders, but are not stated."""
        fitted = FittedState(
            SegmentationState(skull).skull if skull.IsA("vtkMRMLSegmentationNode") else skull
        )
        settings = ReconstructionSettings(self.getParameterNode())
        if settings.input is not skull:
            for name in ("face", "completedSkull", *GUIDES):
                setattr(settings, name, None)
            settings.segment, settings.sex, settings.others = "", None, ""
            settings.ageStated = settings.weightStated = settings.heightStated = False
            for measure in MEASURES:
                if (estimate := getattr(fitted.estimated, measure, None)) is not None:
                    setattr(settings, measure, round(estimate))
        settings.input, settings.modelPath = skull, fitted.modelPath


def _drawPortrait(state: FaceState, portrait: fr.Portrait | None) -> None:
    isShown = portrait is not None and state.map is None
    state.node.GetDisplayNode().SetVisibility3D(not isShown)
    if portrait is None:
        removeNode(state.portrait)
        return
    state.portrait.SetAndObserveTransformNodeID(None)
    putPortrait(state.portrait, portrait).GetDisplayNode().SetVisibility3D(isShown)
    state.notes = list(portrait.notes)


def _keepBone(skull: Node, bone: fr.Surface, completed: fr.Surface) -> None:
    """The given bone, out of sight, for the report's cuts: the input may be edited or deleted before then."""
    state = CompletedSkullState(skull)
    if state.bone is None:
        node = slicer.vtkMRMLModelNode()
        node.SetName(slicer.mrmlScene.GenerateUniqueName(f"{skull.GetName()} given bone"))
        node.SetHideFromEditors(True)
        state.bone = slicer.mrmlScene.AddNode(node)
    state.bone.SetAndObservePolyData(bone.to_polydata())
    markModel(state.bone, bone)
    GivenBoneState(state.bone).anchors = completed.vertices[ANCHORS].tolist()


def _givenBone(skull: Node, completed: fr.Surface) -> fr.Surface | None:
    node = CompletedSkullState(skull).bone
    if node is None or node.GetPolyData() is None or not node.GetPolyData().GetNumberOfPolys():
        return None
    return surfaceFromNode(node).moved_as(np.array(GivenBoneState(node).anchors), completed.vertices[ANCHORS])


def _refuseDefaced(*nodes: Node | None) -> None:
    for node in filter(None, nodes):
        if isDefaced(node):
            message = _(
                "{name} is from a scan whose face was removed to protect the person, so nothing is predicted."
            )
            raise fr.InputError(message.format(name=node.GetName()))
