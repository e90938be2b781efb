"""What Model Building does, without its panel."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from .outputs import SKIN_COLOUR, checkOutputs, outputNode, putSurface
from .plots import putChart
from .state.nodes import ResultState, ShapeState, StoredModelState, SurfaceFitState
from .stored_models import removeUnusedModels, storedModel, storeModel

_SURFACE, _POINT_LIST = "vtkMRMLModelNode", "vtkMRMLMarkupsFiducialNode"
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
        state = ShapeState(shape)
        state.folder, state.scans = folder, list(filter(slicer.mrmlScene.IsNodePresent, nodes))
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
        self._store(shape, contents, None)
        ShapeState(shape).verdict = None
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
        return storedModel(ShapeState(shape).model, lib.read_surface_model)

    def studyOf(self, shape: Node) -> Any:
        """The library's `Study` behind a shape."""
        if not self.hasStudy(shape):
            raise lib.InputError(
                _("{name} has no subjects. Build it, or load its study.").format(name=shape.GetName())
            )
        return storedModel(ShapeState(shape).study, lib.read_study)

    def hasModel(self, shape: Node | None) -> bool:
        return StoredModelState(ShapeState(shape).model).surfaceModel

    def hasStudy(self, shape: Node | None) -> bool:
        return ShapeState(shape).study is not None

    def setModes(self, shape: Node, sds: Sequence[float] = ()) -> Node:
        """Show the shape at so many standard deviations along the first modes."""
        with self._redrawing(shape) as state:
            state.modes = [float(sd) for sd in sds]
        return shape

    def setAttribute(self, shape: Node, name: str | None, value: float | str = 0) -> Node:
        """Move the shape along its regression on one attribute, or with None along none."""
        with self._redrawing(shape) as state:
            state.attribute = {self.modelOf(shape).trend(name).name: value} if name else {}
        return shape

    def setPlace(self, shape: Node, place: float | None) -> Node:
        """Move it to a place on the line between two groups, whose means are at -1 and +1."""
        with self._redrawing(shape) as state:
            state.place = place
        return shape

    def setHeatMap(self, shape: Node, wanted: bool = True) -> Node:
        """Colour it by the difference between the two groups."""
        with self._redrawing(shape) as state:
            state.difference = bool(wanted)
        return shape

    def sample(self, shape: Node, seed: int) -> Node:
        return self.setModes(shape, self.modelOf(shape).random_sds(seed))

    def reset(self, shape: Node) -> Node:
        with self._redrawing(shape) as state:
            state.modes, state.attribute, state.place, state.difference = [], {}, None, False
        return shape

    def setWireframe(self, shape: Node, wanted: bool = True) -> Node:
        display = shape.GetDisplayNode()
        display.SetRepresentation(
            display.WireframeRepresentation if wanted else display.SurfaceRepresentation
        )
        return shape

    def export(self, shape: Node, mean: bool = False) -> Node:
        """A new, ordinary model node with the shape on display, or with the mean."""
        surface = self.modelOf(shape).surface() if mean else self._surfaceOf(shape)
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
        state = ShapeState(shape)
        node = state.subject = self._companion(shape, state.subject, f"{name} matched")
        putSurface(node, own.moved_to(to_model(own.vertices)))
        putHeatMap(node, _("Estimated"), drawn_values(own, missing) if missing.any() else None, 1)
        self._showOnly(shape, node)
        if scan is not None:
            around = state.subjectScan = self._companion(shape, state.subjectScan, f"{name} scan")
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
        state = SurfaceFitState(fitted)
        state.verdict, state.modes, state.group = (
            answer.verdict.noting(notes),
            answer.scores.tolist(),
            answer.group,
        )
        if target is not None and slicer.mrmlScene.IsNodePresent(target):
            target.CreateDefaultDisplayNodes()
            target.SetDisplayVisibility(True)
            target.GetDisplayNode().SetOpacity(0.4)
        return fitted

    def _surfaceOf(self, shape: Node) -> Any:
        state = ShapeState(shape)
        return self.modelOf(shape).surface(state.modes or (), state.attribute, state.place)

    @contextmanager
    def _redrawing(self, shape: Node) -> Iterator[ShapeState]:
        from FaceReconstructionLib.geometry.meshing.beads import drawn_values

        model, state = self.modelOf(shape), ShapeState(shape)
        with state.undoneOnError():
            yield state
            surface = self._surfaceOf(shape)
            difference = drawn_values(surface, model.group_difference()) if state.difference else None
        putHeatMap(putSurface(shape, surface), _("Difference (mm)"), difference)

    def _adoptStudy(self, study: Any, shape: Node | None, source: Node | None) -> Node:
        from FaceReconstructionLib.io.models.files import write_surface_model
        from FaceReconstructionLib.workflows.results.study import write_study

        shape = outputNode(shape, _SURFACE, "Shape", source)
        self._store(shape, _written(write_surface_model, study.model), _written(write_study, study))
        ShapeState(shape).verdict = study.verdict
        return self.showShape(self.reset(shape))

    def _store(self, shape: Node, model: bytes, study: bytes | None) -> None:
        state = ShapeState(shape)
        state.model = storeModel(model, "SurfaceModel", f"{shape.GetName()} model")
        state.study = storeModel(study, "Study", f"{shape.GetName()} study") if study else None
        removeUnusedModels()

    def _companion(self, shape: Node, earlier: Node | None, name: str) -> Node:
        node = outputNode(earlier, _SURFACE, name, shape)
        node.SetName(name)
        node.SetAndObserveTransformNodeID(shape.GetTransformNodeID())
        return node

    def _showOnly(self, shape: Node, shown: Node) -> None:
        state = ShapeState(shape)
        for node in filter(None, (shape, state.subject, state.subjectScan)):
            node.SetDisplayVisibility(node is shown)

    def _scanOf(self, shape: Node, name: str) -> Any:
        """The subject's own mesh, if it is still in the scene or in its folder."""
        from FaceReconstructionLib.io.meshes.reading import MESH_SUFFIXES, read_surface
        from FaceReconstructionLib.io.subject_folder import files_by_subject

        for node in ShapeState(shape).scans:
            if node.GetName() == name and node.IsA(_SURFACE):
                return surfaceFromNode(node)
        folder = ShapeState(shape).folder
        meshes = files_by_subject(Path(folder), MESH_SUFFIXES) if folder and Path(folder).is_dir() else {}
        return read_surface(meshes[name]) if name in meshes else None

    def _specimen(self, node: Node, pointLists: Sequence[Node]) -> Any:
        name = node.GetName()
        if node.IsA(_POINT_LIST):
            return lib.Specimen(name.removesuffix(" landmarks"), None, landmarksFromNode(node))
        lists = pointLists or slicer.util.getNodesByClass(_POINT_LIST)
        own = [points for points in lists if ResultState(points).source is node]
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
