"""What Model Building does, without its panel."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import FaceReconstructionLib as fr
from FaceReconstructionLib import background as jobs

from ..background import ensurePackage, requireMatch, resolved, runInBackground
from ..scene.heat_maps import putHeatMap
from ..scene.inputs import landmarksFromNode, surfaceFromNode
from ..scene.outputs import SKIN_COLOUR, checkOutputs, outputNode, putSurface, removeNode
from ..scene.plots import putChart
from ..scene.stored_models import removeUnusedHelpers, storedModel, storeModel
from ..state.fields import Node
from ..state.nodes import AsymmetryMap, ResultState, ShapeState, StoredModelState, SurfaceFitState

_SURFACE, _POINT_LIST = "vtkMRMLModelNode", "vtkMRMLMarkupsFiducialNode"
_FIT_COLOUR = (0.95, 0.5, 0.3)
_LINK_COLOUR = (0.6, 0.6, 0.65)
_SIGNIFICANT = 0.05
_Z_LIMIT = 4  # SDs at the ends of a map's colours, as in the report


class ModelBuildingLogic(ScriptedLoadableModuleLogic):
    """A `shape` is a model node that shows one shape of a model, and carries that model and its study."""

    def build(
        self,
        subjects: Sequence[Node] | str | Path,
        pointLists: Sequence[Node] = (),
        shape: Node | None = None,
        *,
        template: Node | str | None = None,
        progress: fr.Progress | None = None,
        **options: Any,
    ) -> Node:
        """Build from model nodes, point lists alone or a folder, and show the mean.

        Each surface takes the point list that was placed on it or is named after it, from `pointLists` or,
        if none are given, from the whole scene. `options` are those of the library's `build`.
        """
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
            raise fr.InputError(_("A model needs at least 3 subjects, but got none."))
        checkOutputs(nodes, shape)
        specimens = [self._specimen(node, pointLists) for node in nodes]
        if not (folder or nodes):
            specimens = [self._specimen(node, ()) for node in pointLists]
        study = runInBackground(jobs.BuildJob(tuple(specimens), folder, earlier, _plain(options)), progress)
        shape = self._adoptStudy(study, shape, nodes[0] if nodes else None)
        state = ShapeState(shape)
        state.folder, state.scans = folder, list(filter(slicer.mrmlScene.IsNodePresent, nodes))
        return shape

    def reanalyse(self, shape: Node, *, progress: fr.Progress | None = None, **options: Any) -> Node:
        """Redo the model and its statistics with other options, from the same correspondence."""
        study = runInBackground(jobs.BuildJob((), None, self.studyOf(shape), _plain(options)), progress)
        return self._adoptStudy(study, shape, None)

    def load(self, path: str | Path, shape: Node | None = None) -> Node:
        """A model of ours, statismo's or Basel's, or a study with its subjects."""

        path = Path(path)
        if path.suffix.lower() == ".frstudy":
            return self._adoptStudy(fr.read_study(path), shape, None)
        if path.suffix.lower() == ".h5":
            ensurePackage("h5py")
        contents = _written(fr.write_surface_model, fr.read_surface_model(path))
        shape = outputNode(shape, _SURFACE, path.stem)
        self._store(shape, contents, None)
        ShapeState(shape).verdict = None
        return self.reset(shape)

    def save(self, shape: Node, path: str | Path) -> None:
        """The model alone, without its subjects. As .h5, it is in statismo's layout."""

        if Path(path).suffix.lower() == ".h5":
            ensurePackage("h5py")
        with jobs.saving(Path(path)) as draft:
            fr.write_surface_model(draft, self.modelOf(shape))

    def exportResults(self, shape: Node, folder: str | Path, progress: fr.Progress | None = None) -> None:
        """All that `facerecon build` writes."""
        runInBackground(jobs.SaveStudyJob(self.studyOf(shape), str(Path(folder).resolve())), progress)

    def train(self, out: str | Path, *, progress: fr.Progress | None = None, **options: Any) -> fr.Verdict:
        """A head model from folders of scans, faces and skulls, as the library's `train`."""
        plain = {
            name: resolved(value) if isinstance(value, str | Path) and name != "scheduler" else value
            for name, value in options.items()
        }
        return runInBackground(jobs.FilesJob("train", {"out": resolved(out), **plain}), progress)

    def crossValidate(self, trained: str | Path, *, progress: fr.Progress | None = None) -> Path:
        """Gives the report, which is written in that folder's `evaluation`."""
        out = Path(trained, "evaluation").resolve()
        runInBackground(jobs.FilesJob("evaluate", {"out": str(out), "trained": resolved(trained)}), progress)
        return out / "report.html"

    def modelOf(self, shape: Node) -> fr.SurfaceModel:
        """The library's `SurfaceModel` behind a shape."""
        if not self.hasModel(shape):
            raise fr.InputError(_("{name} is not the shape of a built model.").format(name=shape.GetName()))
        return storedModel(ShapeState(shape).model, fr.read_surface_model)

    def studyOf(self, shape: Node) -> fr.Study:
        """The library's `Study` behind a shape."""
        if not self.hasStudy(shape):
            raise fr.InputError(
                _("{name} has no subjects. Build it, or load its study.").format(name=shape.GetName())
            )
        return storedModel(ShapeState(shape).study, fr.read_study)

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
            state.attribute = {}
            if name:
                trend = self.modelOf(shape).trend(name)
                state.attribute = {trend.name: trend.number(value)}
        return shape

    def setPlace(self, shape: Node, place: float | None) -> Node:
        """Move it to a place on the line between two groups, whose means are at -1 and +1."""
        with self._redrawing(shape) as state:
            state.place = place
        return shape

    def setGroups(self, shape: Node, first: str, second: str) -> Node:
        """Choose the two groups that the line and the heat map are between."""
        with self._redrawing(shape) as state:
            self.modelOf(shape).group_difference((first, second))  # refuses what is no such pair
            state.between = [first, second]
        return shape

    def setHeatMap(self, shape: Node, wanted: bool = True, significantOnly: bool = False) -> Node:
        """Colour it by the difference between the two groups, everywhere or where that is significant."""
        with self._redrawing(shape) as state:
            state.difference, state.significantOnly = bool(wanted), bool(significantOnly)
            state.asymmetry = None if wanted else state.asymmetry
        return shape

    def setAsymmetryMap(self, shape: Node, kind: AsymmetryMap | None) -> Node:
        """Colour it by the study's "directional" or "fluctuating" asymmetry, or with None by neither."""
        if kind not in (None, *get_args(AsymmetryMap)) or (kind and self.studyOf(shape).asymmetry is None):
            raise fr.InputError(_("This study has no map of {kind} asymmetry.").format(kind=kind))
        with self._redrawing(shape) as state:
            state.asymmetry, state.difference = kind, state.difference and not kind
        return shape

    def sample(self, shape: Node, seed: int) -> Node:
        return self.setModes(shape, self.modelOf(shape).random_sds(seed).tolist())

    def reset(self, shape: Node) -> Node:
        with self._redrawing(shape) as state:
            state.modes, state.attribute, state.place, state.difference = [], {}, None, False
            state.between, state.significantOnly, state.asymmetry = None, False, None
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
        """The shape's chart node, holding one of the plots of the library's `study_chart`."""

        return putChart(fr.study_chart(self.studyOf(shape), kind, modes), shape)

    def showSubject(self, shape: Node, name: str) -> Node:
        """In place of the shape: the template inside one scan, red where it was estimated."""

        study = self.studyOf(shape)
        missing, scan = study.estimated(name), self._scanOf(shape, name)
        toModel, own = study.alignment(name), study.corresponded[name]
        state = ShapeState(shape)
        node = state.subject = self._companion(shape, state.subject, f"{name} matched")
        putSurface(node, own.moved_to(toModel(own.vertices)))
        putHeatMap(node, _("Estimated"), missing * 1.0 if missing.any() else None, 1)
        self._showOnly(shape, node)
        if scan is not None:
            around = state.subjectScan = self._companion(shape, state.subjectScan, f"{name} scan")
            putSurface(around, scan.moved_to(toModel(scan.vertices)), SKIN_COLOUR, 0.3).SetDisplayVisibility(
                True
            )
        return node

    def showShape(self, shape: Node) -> Node:
        self._showOnly(shape, shape)
        return shape

    def hideShape(self, shape: Node) -> None:
        self._showOnly(shape, None)

    def fitTo(
        self,
        shape: Node,
        target: Node | None,
        fitted: Node | None = None,
        *,
        landmarks: Node | None = None,
        complete: bool = False,
        zScores: bool = False,
        covariates: Mapping[str, str | float] | str | None = None,
        progress: fr.Progress | None = None,
    ) -> Node:
        """Fit the model to a surface, and make that translucent. Without `landmarks`, search for the pose.

        With `complete`, the result follows the surface, and what that lacks is coloured by its uncertainty.
        With `zScores`, it follows the surface and is coloured by how far that lies from the controls.
        """

        checkOutputs([shape, target], fitted)
        surface, points = target and surfaceFromNode(target), landmarks and landmarksFromNode(landmarks)
        given, typed = ({}, covariates) if isinstance(covariates, str) else (dict(covariates or {}), "")
        answer = runInBackground(
            jobs.SurfaceFitJob(self.modelOf(shape), surface, points, given, typed), progress
        )
        requireMatch(answer.verdict)
        source: Node = target or landmarks
        fitted = outputNode(fitted, _SURFACE, f"{source.GetName()} fit", source)
        putSurface(fitted, answer.completed if complete or zScores else answer.surface, _FIT_COLOUR)
        if zScores and answer.deviation is not None:
            putHeatMap(fitted, _("z-score"), answer.deviation.map, _Z_LIMIT)
        else:
            uncertain = complete and answer.uncertainty.any()
            putHeatMap(fitted, _("Uncertainty (mm)"), answer.uncertainty if uncertain else None)
        notes = _fitNotes(answer, self.modelOf(shape), zScores)
        state = SurfaceFitState(fitted)
        state.verdict, state.modes, state.group = (
            answer.verdict.noting(notes),
            answer.scores.tolist(),
            answer.group,
        )
        deviation = answer.deviation
        state.deviation = deviation and {"score": deviation.score, "percentile": deviation.percentile}
        if target is not None and slicer.mrmlScene.IsNodePresent(target):
            target.CreateDefaultDisplayNodes()
            target.SetDisplayVisibility(True)
            target.GetDisplayNode().SetOpacity(0.4)
        return fitted

    def _surfaceOf(self, shape: Node) -> fr.Surface:
        state = ShapeState(shape)
        return self.modelOf(shape).surface(state.modes or (), state.attribute, state.place, state.between)

    @contextmanager
    def _redrawing(self, shape: Node) -> Iterator[ShapeState]:

        model, state = self.modelOf(shape), ShapeState(shape)
        with state.undoneOnError():
            yield state
            surface = self._surfaceOf(shape)
            colouring = self._colouring(shape)
        putHeatMap(putSurface(shape, surface), *colouring)
        if not len(model.triangles):
            links = state.links = self._companion(shape, state.links, f"{shape.GetName()} wireframe")
            putSurface(links, model.wireframe(surface), _LINK_COLOUR)
        elif state.links is not None:
            removeNode(state.links)

    def _colouring(self, shape: Node) -> tuple[str, np.ndarray | None, float | None]:
        """The title, the values and the limit of its heat map."""
        model, state = self.modelOf(shape), ShapeState(shape)
        if state.asymmetry:
            return _("Asymmetry (mm)"), getattr(self.studyOf(shape).asymmetry, state.asymmetry), None
        if not state.difference:
            return "", None, None
        difference = model.group_difference(state.between)
        shown = model.group_significance(state.between) <= _SIGNIFICANT if state.significantOnly else 1
        return _("Difference (mm)"), difference * shown, fr.heat_limit(difference)

    def _adoptStudy(self, study: fr.Study, shape: Node | None, source: Node | None) -> Node:

        shape = outputNode(shape, _SURFACE, "Shape", source)
        self._store(shape, _written(fr.write_surface_model, study.model), _written(fr.write_study, study))
        ShapeState(shape).verdict = study.verdict
        return self.showShape(self.reset(shape))

    def _store(self, shape: Node, model: bytes, study: bytes | None) -> None:
        state = ShapeState(shape)
        state.model = storeModel(model, "SurfaceModel", f"{shape.GetName()} model")
        state.study = storeModel(study, "Study", f"{shape.GetName()} study") if study else None
        removeUnusedHelpers()

    def _companion(self, shape: Node, earlier: Node | None, name: str) -> Node:
        node = outputNode(earlier, _SURFACE, name, shape)
        node.SetName(name)
        node.SetAndObserveTransformNodeID(shape.GetTransformNodeID())
        return node

    def _showOnly(self, shape: Node, shown: Node | None) -> None:
        state = ShapeState(shape)
        for node in filter(None, (shape, state.subject, state.subjectScan)):
            node.SetDisplayVisibility(node is shown)
        if state.links is not None:
            state.links.SetDisplayVisibility(shown is shape)

    def _scanOf(self, shape: Node, name: str) -> fr.Surface | None:
        """The subject's own mesh, if it is still in the scene or in its folder."""

        for node in ShapeState(shape).scans:
            if node.GetName() == name and node.IsA(_SURFACE):
                return surfaceFromNode(node)
        folder = ShapeState(shape).folder
        try:
            return fr.MeshFolder(folder).surface(name) if folder else None
        except fr.InputError:
            return None

    def _specimen(self, node: Node, pointLists: Sequence[Node]) -> fr.Specimen:
        name = node.GetName()
        if node.IsA(_POINT_LIST):
            return fr.Specimen(name.removesuffix(" landmarks"), None, landmarksFromNode(node))
        lists = pointLists or slicer.util.getNodesByClass(_POINT_LIST)
        own = [points for points in lists if ResultState(points).source is node]
        # Slicer appends _1 when it loads NAME.mrk.json after NAME.ply.
        own = own or [
            points for points in lists if points.GetName() in (name, f"{name}_1", f"{name} landmarks")
        ]
        if len(own) > 1:
            message = _("{name} has {count} point lists. Tick the one to use.")
            raise fr.InputError(message.format(name=name, count=len(own)))
        return fr.Specimen(name, surfaceFromNode(node), landmarksFromNode(own[0]) if own else None)


def _fitNotes(fit: fr.SurfaceFit, model: fr.SurfaceModel, wantsZScores: bool) -> list[str]:
    text = _("The fit lies {distance:.2f} mm from the surface on average.")
    notes = [text.format(distance=fit.mean_distance)]
    if fit.group is not None:
        first, second = fit.group.between
        text = _("Classed as {group}, at {place:+.2f} on the line from {first} (-1) to {second} (+1).")
        notes.append(text.format(group=fit.group.group, place=fit.group.place, first=first, second=second))
    if model.normal_range is not None and fit.deviation is not None:
        text = _("Its overall score is {score:.2f}, at percentile {percentile:.0f} of {controls}.")
        notes.append(text.format(controls=model.normal_range.summary, **vars(fit.deviation)))
    elif model.normal_range is None and wantsZScores:
        notes.append(
            _("The model has no normal range. Name at least ten controls, and update its statistics.")
        )
    return notes


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    """As they can cross to the child process, which has another working folder."""
    return options | {"attributes": resolved(options.get("attributes"))}


def _written(write: Callable[[Path, Any], None], value: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder) / "contents", value)
        return (Path(folder) / "contents").read_bytes()
