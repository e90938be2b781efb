"""What Model Building does, without its panel."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import FaceReconstructionLib as lib
from FaceReconstructionLib.progress import Progress, silent

from .background import ensurePackage, requireMatch, resolved, runInBackground
from .heat_maps import putHeatMap
from .inputs import Node, landmarksFromNode, surfaceFromNode
from .outputs import SKIN_COLOUR, SOURCE, checkOutputs, outputNode, putSurface, recall, remember
from .plots import putChart
from .stored_models import MODEL, STUDY, removeUnusedModels, storedModel, storeModel

_SURFACE, _POINT_LIST = "vtkMRMLModelNode", "vtkMRMLMarkupsFiducialNode"
_SCANS = "FaceReconstruction.Scans"
_SUBJECT, _SUBJECT_SCAN = "FaceReconstruction.Subject", "FaceReconstruction.SubjectScan"
_FIT_COLOUR = (0.95, 0.5, 0.3)
PLOTS = ("scores", "groups", "variance", "compactness", "generalisation", "specificity")


class ModelBuildingLogic(ScriptedLoadableModuleLogic):
    """A `shape` is a model node that shows one shape of a model, and carries that model and its study."""

    def build(
        self,
        subjects: Sequence[Node] | str | Path,
        pointLists: Sequence[Node] = (),
        shape: Node | None = None,
        *,
        template: Node | str | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> Node:
        """Build from model nodes, point lists alone or a folder, and show the mean.

        Each surface takes the point list that was placed on it or is named after it, from `pointLists` or,
        if none are given, from the whole scene. `options` are those of the library's `build`.
        """
        from FaceReconstructionLib.background.jobs import BuildJob

        options["template"] = (
            template if template is None or isinstance(template, str) else template.GetName()
        )
        earlier = self.studyOf(shape) if self.hasStudy(shape) else None
        folder, nodes = (
            (str(Path(subjects).resolve()), [])
            if isinstance(subjects, str | Path)
            else (None, list(subjects))
        )
        if not (folder or nodes or pointLists):
            raise lib.InputError(_("A model needs at least 3 subjects, but got none."))
        checkOutputs(nodes, shape)
        specimens = [self._specimen(node, pointLists) for node in nodes]
        if not (folder or nodes):
            specimens = [self._specimen(node, ()) for node in pointLists]
        study = runInBackground(BuildJob(tuple(specimens), folder, earlier, _plain(options)), progress)
        shape = self._adoptStudy(study, shape, nodes[0] if nodes else None)
        remember(shape, "Folder", folder)
        shape.RemoveNodeReferenceIDs(_SCANS)
        for node in filter(slicer.mrmlScene.IsNodePresent, nodes):
            shape.AddNodeReferenceID(_SCANS, node.GetID())
        return shape

    def reanalyse(self, shape: Node, *, progress: Progress = silent, **options: Any) -> Node:
        """Redo the model and its statistics with other options, from the same correspondence."""
        from FaceReconstructionLib.background.jobs import BuildJob

        study = runInBackground(BuildJob((), None, self.studyOf(shape), _plain(options)), progress)
        return self._adoptStudy(study, shape, None)

    def load(self, path: str | Path, shape: Node | None = None) -> Node:
        """A model of ours, statismo's or Basel's, or a study with its subjects."""
        from FaceReconstructionLib.io.models.files import write_surface_model

        path = Path(path)
        if path.suffix.lower() == ".frstudy":
            return self._adoptStudy(lib.read_study(path), shape, None)
        if path.suffix.lower() == ".h5":
            ensurePackage("h5py")
        contents = _written(write_surface_model, lib.read_surface_model(path))
        shape = outputNode(shape, _SURFACE, path.stem)
        self._store(shape, MODEL, "SurfaceModel", contents)
        self._store(shape, STUDY, "Study", None)
        remember(shape, "Verdict", None)
        return self.reset(shape)

    def save(self, shape: Node, path: str | Path) -> None:
        """The model alone, without its subjects. As .h5, it is in statismo's layout."""
        from FaceReconstructionLib.io.models.files import write_surface_model

        if Path(path).suffix.lower() == ".h5":
            ensurePackage("h5py")
        write_surface_model(Path(path), self.modelOf(shape))

    def exportResults(self, shape: Node, folder: str | Path, progress: Progress = silent) -> None:
        """All that `facerecon build` writes."""
        from FaceReconstructionLib.background.jobs import SaveStudyJob

        runInBackground(SaveStudyJob(self.studyOf(shape), str(Path(folder).resolve())), progress)

    def train(self, out: str | Path, *, progress: Progress = silent, **options: Any) -> Any:
        """A head model from folders of scans, faces and skulls, as the library's `train`."""
        from FaceReconstructionLib.background.jobs import FilesJob

        plain = {
            name: resolved(value) if isinstance(value, str | Path) and name != "scheduler" else value
            for name, value in options.items()
        }
        return runInBackground(FilesJob("train", {"out": resolved(out), **plain}), progress)

    def crossValidate(self, trained: str | Path, *, progress: Progress = silent) -> Path:
        """Gives the report, which is written in that folder's `evaluation`."""
        from FaceReconstructionLib.background.jobs import FilesJob

        out = Path(trained, "evaluation").resolve()
        runInBackground(FilesJob("evaluate", {"out": str(out), "trained": resolved(trained)}), progress)
        return out / "report.html"

    def modelOf(self, shape: Node) -> Any:
        """The library's `SurfaceModel` behind a shape."""
        if not self.hasModel(shape):
            raise lib.InputError(_("{name} is not the shape of a built model.").format(name=shape.GetName()))
        return storedModel(shape.GetNodeReference(MODEL), lib.read_surface_model)

    def studyOf(self, shape: Node) -> Any:
        """The library's `Study` behind a shape."""
        if not self.hasStudy(shape):
            raise lib.InputError(
                _("{name} has no subjects. Build it, or load its study.").format(name=shape.GetName())
            )
        return storedModel(shape.GetNodeReference(STUDY), lib.read_study)

    def hasModel(self, shape: Node | None) -> bool:
        return shape is not None and bool(recall(shape.GetNodeReference(MODEL), "SurfaceModel"))

    def hasStudy(self, shape: Node | None) -> bool:
        return shape is not None and shape.GetNodeReference(STUDY) is not None

    def setModes(self, shape: Node, sds: Sequence[float] = ()) -> Node:
        """Show the shape at so many standard deviations along the first modes."""
        return self._redraw(shape, Modes=[float(sd) for sd in sds])

    def setAttribute(self, shape: Node, name: str | None, value: float | str = 0) -> Node:
        """Move the shape along its regression on one attribute, or with None along none."""
        return self._redraw(shape, Attribute={self.modelOf(shape).trend(name).name: value} if name else {})

    def setPlace(self, shape: Node, place: float | None) -> Node:
        """Move it to a place on the line between two groups, whose means are at -1 and +1."""
        return self._redraw(shape, Place=place)

    def setHeatMap(self, shape: Node, wanted: bool = True) -> Node:
        """Colour it by the difference between the two groups."""
        return self._redraw(shape, Difference=bool(wanted))

    def sample(self, shape: Node, seed: int) -> Node:
        return self.setModes(shape, self.modelOf(shape).random_sds(seed))

    def reset(self, shape: Node) -> Node:
        return self._redraw(shape, Modes=[], Attribute={}, Place=None, Difference=False)

    def setWireframe(self, shape: Node, wanted: bool = True) -> Node:
        display = shape.GetDisplayNode()
        display.SetRepresentation(
            display.WireframeRepresentation if wanted else display.SurfaceRepresentation
        )
        return shape

    def export(self, shape: Node, mean: bool = False) -> Node:
        """A new, ordinary model node with the shape on display, or with the mean."""
        model = self.modelOf(shape)
        surface = (
            model.surface()
            if mean
            else model.surface(*(recall(shape, key) for key in ("Modes", "Attribute", "Place")))
        )
        node = outputNode(None, _SURFACE, f"{shape.GetName()} {'mean' if mean else 'copy'}", shape)
        node.SetAndObserveTransformNodeID(shape.GetTransformNodeID())
        return putSurface(node, surface)

    def plot(self, shape: Node, kind: str = "scores", modes: tuple[int, int] = (1, 2)) -> Node:
        """The shape's chart node, holding one of `PLOTS`."""
        from FaceReconstructionLib.reports.pictures.charts import group_chart, model_charts, score_chart

        study = self.studyOf(shape)
        if kind not in PLOTS:
            raise lib.InputError(_("The plot must be one of {kinds}.").format(kinds=", ".join(PLOTS)))
        if kind == "scores":
            return putChart(score_chart(study, modes[0] - 1, modes[1] - 1), shape)
        return putChart(group_chart(study) if kind == "groups" else model_charts(study)[kind], shape)

    def showSubject(self, shape: Node, name: str) -> Node:
        """In place of the shape: the template inside one scan, red where it was estimated."""
        from FaceReconstructionLib.geometry.meshing.beads import drawn_values
        from FaceReconstructionLib.workflows.results.study import alignment_of

        study = self.studyOf(shape)
        missing, scan = ~study.subject(name).registration.covered, self._scanOf(shape, name)
        to_model, own = alignment_of(study, study.table.ids.index(name)), study.corresponded[name]
        node = putSurface(
            self._companion(shape, _SUBJECT, f"{name} matched"), own.moved_to(to_model(own.vertices))
        )
        putHeatMap(node, _("Estimated"), drawn_values(own, missing) if missing.any() else None, 1)
        self._showOnly(shape, node)
        if scan is not None:
            around = self._companion(shape, _SUBJECT_SCAN, f"{name} scan")
            putSurface(around, scan.moved_to(to_model(scan.vertices)), SKIN_COLOUR, 0.3).SetDisplayVisibility(
                True
            )
        return node

    def showShape(self, shape: Node) -> Node:
        self._showOnly(shape, shape)
        return shape

    def fitTo(
        self,
        shape: Node,
        target: Node | None,
        fitted: Node | None = None,
        *,
        landmarks: Node | None = None,
        complete: bool = False,
        covariates: Mapping[str, str | float] | None = None,
        progress: Progress = silent,
    ) -> Node:
        """Fit the model to a surface, and make that translucent. Without `landmarks`, search for the pose.

        With `complete`, the result follows the surface, and what that lacks is coloured by its uncertainty.
        """
        from FaceReconstructionLib.background.jobs import SurfaceFitJob
        from FaceReconstructionLib.geometry.meshing.beads import drawn_values

        checkOutputs([shape, target], fitted)
        surface, points = target and surfaceFromNode(target), landmarks and landmarksFromNode(landmarks)
        answer = runInBackground(
            SurfaceFitJob(self.modelOf(shape), surface, points, dict(covariates or {})), progress
        )
        requireMatch(answer.verdict)
        source: Node = target or landmarks
        fitted = outputNode(fitted, _SURFACE, f"{source.GetName()} fit", source)
        putSurface(fitted, answer.completed if complete else answer.surface, _FIT_COLOUR)
        uncertain = complete and answer.uncertainty.any()
        putHeatMap(
            fitted,
            _("Uncertainty (mm)"),
            drawn_values(answer.completed, answer.uncertainty) if uncertain else None,
        )
        notes = [
            _("The fit lies {distance:.2f} mm from the surface on average.").format(
                distance=answer.mean_distance
            )
        ]
        if answer.group is not None:
            first, second = self.modelOf(shape).groups().labels
            text = _("Classed as {group}, at {place:+.2f} on the line from {first} (-1) to {second} (+1).")
            notes.append(
                text.format(group=answer.group.group, place=answer.group.place, first=first, second=second)
            )
        remember(fitted, "Verdict", answer.verdict.noting(notes))
        remember(fitted, "Modes", answer.scores.tolist())
        remember(fitted, "Group", answer.group)
        if target is not None and slicer.mrmlScene.IsNodePresent(target):
            target.CreateDefaultDisplayNodes()
            target.SetDisplayVisibility(True)
            target.GetDisplayNode().SetOpacity(0.4)
        return fitted

    def _redraw(self, shape: Node, **changes: Any) -> Node:
        from FaceReconstructionLib.geometry.meshing.beads import drawn_values

        model = self.modelOf(shape)
        state = {key: recall(shape, key) for key in ("Modes", "Attribute", "Place", "Difference")} | changes
        surface = model.surface(state["Modes"] or (), state["Attribute"], state["Place"])
        difference = drawn_values(surface, model.group_difference()) if state["Difference"] else None
        putHeatMap(putSurface(shape, surface), _("Difference (mm)"), difference)
        for key, value in changes.items():
            remember(shape, key, value)
        return shape

    def _adoptStudy(self, study: Any, shape: Node | None, source: Node | None) -> Node:
        from FaceReconstructionLib.io.models.files import write_surface_model
        from FaceReconstructionLib.workflows.results.study import write_study

        shape = outputNode(shape, _SURFACE, "Shape", source)
        self._store(shape, MODEL, "SurfaceModel", _written(write_surface_model, study.model))
        self._store(shape, STUDY, "Study", _written(write_study, study))
        remember(shape, "Verdict", study.verdict)
        return self.showShape(self.reset(shape))

    def _store(self, shape: Node, role: str, kind: str, contents: bytes | None) -> None:
        name = f"{shape.GetName()} {'model' if role == MODEL else 'study'}"
        shape.SetNodeReferenceID(role, storeModel(contents, kind, name).GetID() if contents else None)
        removeUnusedModels()

    def _companion(self, shape: Node, role: str, name: str) -> Node:
        node = outputNode(shape.GetNodeReference(role), _SURFACE, name, shape)
        node.SetName(name)
        node.SetAndObserveTransformNodeID(shape.GetTransformNodeID())
        shape.SetNodeReferenceID(role, node.GetID())
        return node

    def _showOnly(self, shape: Node, shown: Node) -> None:
        for node in filter(
            None, (shape, shape.GetNodeReference(_SUBJECT), shape.GetNodeReference(_SUBJECT_SCAN))
        ):
            node.SetDisplayVisibility(node is shown)

    def _scanOf(self, shape: Node, name: str) -> Any:
        """The subject's own mesh, if it is still in the scene or in its folder."""
        from FaceReconstructionLib.io.meshes.reading import MESH_SUFFIXES, read_surface
        from FaceReconstructionLib.io.subject_folder import files_by_subject

        for index in range(shape.GetNumberOfNodeReferences(_SCANS)):
            node = shape.GetNthNodeReference(_SCANS, index)
            if node is not None and node.GetName() == name and node.IsA(_SURFACE):
                return surfaceFromNode(node)
        folder = recall(shape, "Folder")
        meshes = files_by_subject(Path(folder), MESH_SUFFIXES) if folder and Path(folder).is_dir() else {}
        return read_surface(meshes[name]) if name in meshes else None

    def _specimen(self, node: Node, pointLists: Sequence[Node]) -> Any:
        name = node.GetName()
        if node.IsA(_POINT_LIST):
            return lib.Specimen(name.removesuffix(" landmarks"), None, landmarksFromNode(node))
        lists = pointLists or slicer.util.getNodesByClass(_POINT_LIST)
        own = [points for points in lists if points.GetNodeReference(SOURCE) is node]
        # Slicer appends _1 when it loads NAME.mrk.json after NAME.ply.
        own = own or [
            points for points in lists if points.GetName() in (name, f"{name}_1", f"{name} landmarks")
        ]
        if len(own) > 1:
            message = _("{name} has {count} point lists. Tick the one to use.")
            raise lib.InputError(message.format(name=name, count=len(own)))
        return lib.Specimen(name, surfaceFromNode(node), landmarksFromNode(own[0]) if own else None)


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    """As they can cross to the child process, which has another working folder."""
    return options | {"attributes": resolved(options.get("attributes"))}


def _written(write: Callable[[Path, Any], None], value: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder) / "contents", value)
        return (Path(folder) / "contents").read_bytes()
