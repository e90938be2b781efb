"""What Reconstruction does, without its panel."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import FaceReconstructionLib as lib
from FaceReconstructionLib.cli.lists import METHOD_NAMES
from FaceReconstructionLib.progress import Progress, silent

from .background import resolved, runInBackground
from .heat_maps import putHeatMap
from .inputs import Node, landmarksFromNode, maskFromNode, segmentsOf, surfaceFromNode, volumeFromNode
from .marks import isDefaced, markModel
from .outputs import checkOutputs, outputNode, putSurface, recall, remember, removeNode, verdictOf
from .segmentations import SKULL, boneFromSegments
from .stored_models import MODEL, storedModel, storeModel

_SKULL, _BONE = "FaceReconstruction.Skull", "FaceReconstruction.Bone"
_TRUE_FACE, _PEGS = "FaceReconstruction.TrueFace", "FaceReconstruction.Pegs"
_ANCHORS = slice(
    None, None, 1000
)  # of the completed skull's vertices: enough to tell where it has been moved
_CLAY, _PEG_COLOUR = (0.82, 0.78, 0.75), (0.9, 0.2, 0.15)  # a skull says nothing of complexion
MEASURES = ("age", "weight", "height")
GUIDES = ("mandibleSelector", "excludeSelector", "landmarksSelector", "trueFaceSelector")  # of one skull
MAPS = (None, "uncertainty", "error", "inferred")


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
        model: str | Path | None = None,
        progress: Progress = silent,
        **shaping: Any,
    ) -> FaceNodes:
        """Predict a face from a model, segmentation, label map or CT node. Missing outputs are made.

        `shaping` is as for `reshape`. Without `segmentIds`, a segmentation's bone is found by the names of
        its segments.
        """
        from FaceReconstructionLib.background.jobs import SkullJob
        from FaceReconstructionLib.io.models.files import STARTER_MODEL

        lib.Attributes(**{name: shaping.get(name) for name in ("sex", *MEASURES)})  # before the long work
        _refuseDefaced(skull, mandible)
        checkOutputs([skull, mandible], face, fittedSkull)
        path, mesh, volume = Path(model or STARTER_MODEL).resolve(), None, None
        if skull.IsA("vtkMRMLModelNode"):
            mesh = surfaceFromNode(skull)
        elif skull.IsA("vtkMRMLSegmentationNode"):
            volume = boneFromSegments(skull, segmentIds or self.boneSegments(skull))
        else:
            volume = volumeFromNode(skull)
        job = SkullJob(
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
        remember(fittedSkull, "Evidence", answer.evidence)
        _keepBone(fittedSkull, answer.bone, answer.skull)
        remember(fittedSkull, "Verdict", answer.verdict)
        face = outputNode(face, "vtkMRMLModelNode", f"{name} predicted face", skull)
        face.SetNodeReferenceID(_SKULL, fittedSkull.GetID())
        face.SetNodeReferenceID(
            MODEL, storeModel(path.read_bytes(), "HeadModel", f"Head model ({path.stem})").GetID()
        )
        return FaceNodes(self.reshape(face, **shaping), fittedSkull)

    def reshape(
        self,
        face: Node,
        *,
        attributes: Mapping[str, float | str] | None = None,
        method: str = METHOD_NAMES[0],
        seed: int | None = None,
        **usual: Any,
    ) -> Node:
        """Another face for the same skull, with no new fit. With a seed it is one of the plausible ones.

        `usual` are any of sex, age, weight and height, and `attributes` any others that the model knows.
        """
        return self._redraw(
            face,
            Stated=lib.Attributes(**usual, others=dict(attributes or {})).stated(),
            Method=method,
            Seed=seed,
        )

    def colourBy(self, face: Node, name: str | None, trueFace: Node | None = None) -> Node:
        """One of `MAPS`. The error needs the true face, and what is inferred is shown on the skull."""
        if name not in MAPS or (name == "error" and trueFace is None):
            raise lib.InputError(
                _("The map must be None, uncertainty, inferred or, given a true face, error.")
            )
        face.SetNodeReferenceID(_TRUE_FACE, trueFace and trueFace.GetID())
        if name == "inferred" and self.canReshape(face):
            face.GetNodeReference(_SKULL).GetDisplayNode().SetVisibility3D(True)
        return self._redraw(face, Map=name)

    def useDepths(self, face: Node, table: str | Path | None) -> Node:
        """Tissue depths for the pegs and the markers method; None for the published ones."""
        from FaceReconstructionLib.io.tables.depths import read_depths

        self._redraw(face, Depths=read_depths(Path(table)) if table else None)
        return face

    def showPegs(self, face: Node, wanted: bool = True) -> Node | None:
        """The model node of the depth pegs, which is made or removed."""
        pegs = face.GetNodeReference(_PEGS)
        if not wanted:
            if pegs is not None:
                removeNode(pegs)
            return None
        pegs = outputNode(pegs, "vtkMRMLModelNode", f"{face.GetName()} pegs", face)
        face.SetNodeReferenceID(_PEGS, pegs.GetID())
        return putSurface(pegs, self.resultOf(face).pegs, _PEG_COLOUR)

    def hasPegs(self, face: Node | None) -> bool:
        return face is not None and face.GetNodeReference(_PEGS) is not None

    def export(self, face: Node, folder: str | Path, samples: int = 0) -> None:
        """All that `facerecon reconstruct` writes: the report with its gallery and cuts, and the meshes."""
        result = self.resultOf(face)
        replace(result, bone=_givenBone(face.GetNodeReference(_SKULL), result.skull)).save(folder, samples)

    def skullFromFace(
        self,
        face: Node,
        skull: Node | None = None,
        *,
        model: str | Path | None = None,
        progress: Progress = silent,
    ) -> Node:
        from FaceReconstructionLib.background.jobs import SkullFromFaceJob

        _refuseDefaced(face)
        checkOutputs([face], skull)
        answer = runInBackground(SkullFromFaceJob(surfaceFromNode(face), resolved(model)), progress)
        skull = putSurface(
            outputNode(skull, "vtkMRMLModelNode", f"{face.GetName()} predicted skull", face), answer.skull
        )
        remember(skull, "Verdict", answer.verdict)
        return skull

    def resultOf(self, face: Node, **changes: Any) -> Any:
        """The library's `Reconstruction` behind a predicted face."""
        from FaceReconstructionLib.io.models.files import read_model
        from FaceReconstructionLib.models.head.tissue_depths import PUBLISHED_DEPTHS
        from FaceReconstructionLib.reconstruction.predictor import FacePredictor
        from FaceReconstructionLib.workflows.reconstruct import Reconstruction
        from FaceReconstructionLib.workflows.results.summary import Provenance

        if not self.canReshape(face):
            raise lib.InputError(
                _("The completed skull or the model behind this face is gone. Reconstruct again.")
            )
        stated, method, depths, seed = (
            changes.get(key, recall(face, key)) for key in ("Stated", "Method", "Depths", "Seed")
        )
        skull, model = face.GetNodeReference(_SKULL), storedModel(face.GetNodeReference(MODEL), read_model)
        completed = surfaceFromNode(skull)
        bone, inferred = completed.vertices, ~completed.seen
        if len(bone) != model.prior.on_skull.sum():
            raise lib.InputError(
                _("{name} has been remeshed. Reconstruct again.").format(name=skull.GetName())
            )
        key = model.digest, method, depths, inferred.tobytes(), bone.tobytes()
        if self._prepared[0] != key:
            self._prepared = key, FacePredictor(model, bone, method, inferred, depths or PUBLISHED_DEPTHS)
        trueFace = face.GetNodeReference(_TRUE_FACE)
        return Reconstruction(
            self._prepared[1],
            lib.Attributes.of(stated),
            trueFace and surfaceFromNode(trueFace),
            verdictOf(skull) or lib.Verdict(),
            evidence=recall(skull, "Evidence"),
            provenance=Provenance({"model": model, "fitted_skull": bone}),
            seed=seed,
        )

    def _redraw(self, face: Node, **changes: Any) -> Node:
        from FaceReconstructionLib.reconstruction.stated import assumed
        from FaceReconstructionLib.reports.reconstruction_page import FACE_MAP_LIMITS

        result = self.resultOf(face, **changes)
        name = changes.get("Map", recall(face, "Map"))
        values = None
        if name == "uncertainty":
            values = result.uncertainty
        elif name == "error":
            values = result.errors
        surface, verdict = result.face, result.verdict
        face.SetAndObserveTransformNodeID(None)  # the face follows its skull, wherever that has been moved
        display = putSurface(face, surface, _CLAY, 0.8).GetDisplayNode()
        display.SetBackfaceCulling(True)  # or its far side shows
        putHeatMap(
            face,
            f"{str(name).capitalize()} (mm)",
            None if values is None else np.nan_to_num(values),
            FACE_MAP_LIMITS.get(name),
        )
        if changes.keys() - {"Stated", "Seed", "Method"} or name == "inferred":
            putHeatMap(
                face.GetNodeReference(_SKULL),
                _("Inferred"),
                result.inferred * 1.0 if name == "inferred" else None,
                1,
            )
        for key, value in changes.items():
            remember(face, key, value)
        remember(face, "Verdict", verdict)
        remember(face, "Assumed", assumed(result.predictor.model, result.attributes))
        remember(face, "MeanError", result.mean_error if name == "error" else None)
        if self.hasPegs(face) and (self._pegged is not result.predictor):
            self._pegged = result.predictor
            self.showPegs(face)
        return face

    def canReshape(self, face: Node | None) -> bool:
        return face is not None and all(face.GetNodeReference(role) for role in (_SKULL, MODEL))

    def boneSegments(self, segmentation: Node) -> list[str]:
        """The ids of a fit's cranium and mandible and of the segments named as bone, or of the only one."""
        from FaceReconstructionLib.segmentation.segments import bone_segments

        bone = [segment.id for segment in bone_segments(segmentsOf(segmentation))]
        if not bone:
            raise lib.InputError(
                _("No segment of {name} is named as bone. Choose one.").format(name=segmentation.GetName())
            )
        return bone

    def useSkull(self, skull: Node) -> None:
        """Make a skull the panel's input. A fit's estimates start the sliders, but are not stated."""
        fitted = skull.GetNodeReference(SKULL) if skull.IsA("vtkMRMLSegmentationNode") else skull
        parameters, estimated = self.getParameterNode(), recall(fitted, "Estimated", {})
        if parameters.GetNodeReference("inputSelector") is not skull:
            for name in ("faceSelector", "skullSelector", *GUIDES):
                parameters.SetNodeReferenceID(name, None)
            for name in ("segmentSelector", "sexComboBox", *(f"{measure}CheckBox" for measure in MEASURES)):
                parameters.UnsetParameter(name)
            for measure in MEASURES:
                if estimated.get(measure) is not None:
                    parameters.SetParameter(f"{measure}Slider", str(round(estimated[measure])))
        parameters.SetNodeReferenceID("inputSelector", skull.GetID())
        parameters.SetParameter("modelPathEdit", json.dumps(recall(fitted, "ModelPath", "")))


def _keepBone(skull: Node, bone: lib.Surface, completed: lib.Surface) -> None:
    """The given bone, out of sight, for the report's cuts: the input may be edited or deleted before then."""
    from FaceReconstructionLib.geometry.meshing.polydata import polydata_from_surface

    node = skull.GetNodeReference(_BONE)
    if node is None:
        node = slicer.vtkMRMLModelNode()
        node.SetName(slicer.mrmlScene.GenerateUniqueName(f"{skull.GetName()} given bone"))
        node.SetHideFromEditors(True)
        skull.SetNodeReferenceID(_BONE, slicer.mrmlScene.AddNode(node).GetID())
    node.SetAndObservePolyData(polydata_from_surface(bone))
    markModel(node, bone)
    remember(node, "Anchors", completed.vertices[_ANCHORS].tolist())


def _givenBone(skull: Node, completed: lib.Surface) -> lib.Surface | None:
    from FaceReconstructionLib.geometry.procrustes import procrustes

    node = skull.GetNodeReference(_BONE)
    if node is None or node.GetPolyData() is None or not node.GetPolyData().GetNumberOfPolys():
        return None
    bone, motion = (
        surfaceFromNode(node),
        procrustes(np.array(recall(node, "Anchors")), completed.vertices[_ANCHORS]),
    )
    return bone.moved_to(motion(bone.vertices))


def _refuseDefaced(*nodes: Node | None) -> None:
    for node in filter(None, nodes):
        if isDefaced(node):
            message = _(
                "{name} is from a scan whose face was removed to protect the person, so nothing is predicted."
            )
            raise lib.InputError(message.format(name=node.GetName()))
