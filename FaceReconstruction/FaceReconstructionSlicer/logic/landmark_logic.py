"""What Landmarking does, without its panel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModuleLogic,
)

import FaceReconstructionLib as fr
from FaceReconstructionLib import background as jobs

from ..application import showError
from ..background import requireMatch, resolved, runInBackground
from ..scene.inputs import landmarksFromNode, surfaceFromNode
from ..scene.outputs import outputNode, putSurface, removeNode
from ..state.fields import Node
from ..state.nodes import LandmarkedState
from .placement import Placement, addPoint, markPoint
from .texture_view import TextureView

POINT_LIST = "vtkMRMLMarkupsFiducialNode"
_BUILT_IN = {"skin": "face", "skull": "skull"}  # the protocols, by how the names of their points begin


class LandmarkingLogic(ScriptedLoadableModuleLogic):
    """Holds one placement at a time.

    `protocol` is "face", "skull", text with a point on each line, or a template's point list.
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self.placement: Placement | None = None
        self.subjects: list[str] = []  # of the open folder
        self.subjectIndex = 0
        self.onChange: Callable[[], None] = lambda: None
        self._folder: fr.MeshFolder | None = None
        self._protocol: str | Node = "face"

    def start(self, surface: Node, protocol: str | Node = "face", points: Node | None = None) -> Node:
        """The point list for a surface, with the protocol's points added unplaced. Placed ones are kept."""
        wanted = pointsOf(protocol)
        surfaceFromNode(surface)  # refuses an empty model
        self.stop()
        own = (
            node
            for node in slicer.util.getNodesByClass(POINT_LIST)
            if LandmarkedState(node).source is surface
        )
        points = (
            points
            or next(own, None)
            or outputNode(None, POINT_LIST, f"{surface.GetName()} landmarks", surface)
        )
        for node in (surface, points):  # no longer saved to a folder, so no longer to be swept away
            LandmarkedState(node).fromFolder = False
        return self._begin(surface, points, wanted, self._notify)

    def stop(self) -> None:
        if self.placement is not None:
            self.placement.close()
        self.placement, self.subjects = None, []

    def place(self, position: Sequence[float]) -> Node:
        """Put the next point on the surface, nearest to a position in world coordinates, as a click does."""
        return self._edit(lambda placement: placement.place(position))

    def skip(self) -> Node:
        return self._edit(Placement.skip)

    def undo(self) -> Node:
        return self._edit(Placement.undo)

    def redo(self) -> Node:
        return self._edit(Placement.redo)

    def auto(
        self,
        template: Node | None = None,
        templatePoints: Node | None = None,
        *,
        model: str | Path | None = None,
        progress: fr.Progress | None = None,
    ) -> Node:
        """Place every point that the user has not: from a template, or else by the head model."""
        placement = self._current()
        own, name = landmarksFromNode(placement.points), placement.surface.GetName()
        reference = None
        prefixes = {label.partition("_")[0] for label in own.names}
        kinds = [kind for prefix, kind in _BUILT_IN.items() if prefix in prefixes]
        if template is not None or templatePoints is not None:
            if template is None or templatePoints is None:
                raise fr.InputError(_("A template needs both its surface and its point list."))
            reference = fr.Specimen(
                template.GetName(), surfaceFromNode(template), landmarksFromNode(templatePoints)
            )
        elif len(kinds) != 1:
            raise fr.InputError(_("The head model knows the face and skull points. Others need a template."))
        target = fr.Specimen(name, surfaceFromNode(placement.surface), own)
        job = jobs.LandmarkJob(target, reference, None if reference else kinds[0], resolved(model))
        answer = runInBackground(job, progress)
        requireMatch(answer.verdict)
        if self.placement is not placement:
            raise fr.Cancelled
        found = answer.landmarks
        LandmarkedState(placement.points).verdict = answer.verdict
        placement.fill(
            found, [found.names.index(label) if label in found.names else -1 for label in own.names]
        )
        return placement.points

    def check(self, templatePoints: Node | None = None, *, model: str | Path | None = None) -> list[str]:
        """A sentence for each mistake: points off the surface, swapped, or in the wrong order."""

        placement = self._current()
        own = fr.Specimen(
            placement.surface.GetName(),
            surfaceFromNode(placement.surface),
            landmarksFromNode(placement.points),
        )
        reference = landmarksFromNode(templatePoints) if templatePoints else fr.load_model(model).landmarks
        return fr.check_landmarks(own, reference)

    def showTexture(self, path: str | Path | None = None) -> Node:
        """Show the image of the surface's OBJ file in the axial view, where clicks then place points too."""
        placement = self._current()
        storage = placement.surface.GetStorageNode()
        if path is None and self._folder and self.subjects:
            path = self._folder.mesh_file(self.subjects[self.subjectIndex])
        path = path or (storage and storage.GetFileName())
        if not path:
            raise fr.InputError(
                _("{name} was not loaded from an OBJ file.").format(name=placement.surface.GetName())
            )
        placement.useTexture(TextureView(placement.surface, Path(path)))
        return placement.texture.node

    def placeOnTexture(self, x: float, y: float) -> Node:
        """Put the next point at a pixel of the texture, counted from its top left corner."""
        if not self._current().texture:
            self.showTexture()
        return self.place(self._current().texture.toWorld((x, y)))

    def openFolder(self, folder: str | Path, protocol: str | Node = "face") -> Node:
        """Start on the first mesh in a folder whose points are not all placed or skipped."""

        meshes = fr.MeshFolder(folder)
        name = next(meshes.unfinished(pointsOf(protocol)), meshes.names[-1])
        self._folder, self._protocol = meshes, protocol
        return self.goToSubject(meshes.names.index(name))

    def goToSubject(self, index: int) -> Node:
        """Show one subject of the open folder, counted from zero, with the points that it has so far."""
        folder = self._folder
        if folder is None or not 0 <= index < len(folder.names):
            raise fr.InputError(_("The open folder has no subject {index}.").format(index=index))
        name = folder.names[index]
        isObj = folder.mesh_file(name).suffix.lower() == ".obj"
        onTexture = isObj and bool(self.placement and self.placement.texture)
        self.stop()
        self.subjects, self.subjectIndex = folder.names, index  # so that an unreadable one can be passed
        shape, points = folder.surface(name), self._savedPoints(folder, name)
        for className in ("vtkMRMLModelNode", POINT_LIST):
            for node in slicer.util.getNodesByClass(className):
                if LandmarkedState(node).fromFolder:
                    removeNode(node)
        surface = putSurface(outputNode(None, "vtkMRMLModelNode", name), shape)
        surface.SetName(name)
        points.SetName(f"{name} landmarks")
        slicer.mrmlScene.AddNode(points)
        for node in (surface, points):
            LandmarkedState(node).fromFolder = True

        def saveAndNotify() -> None:
            self._save(points, folder, name)
            self._notify()

        self._begin(surface, points, pointsOf(self._protocol), saveAndNotify)
        if onTexture:
            self.showTexture()
        return points

    def _begin(
        self, surface: Node, points: Node, wanted: dict[str, str], changed: Callable[[], None]
    ) -> Node:
        LandmarkedState(points).source = surface
        points.CreateDefaultDisplayNodes()
        present = landmarksFromNode(points).names
        for name, description in wanted.items():
            if name not in present:
                addPoint(points, name, description, points.PositionUndefined)
        points.GetDisplayNode().SetPointLabelsVisibility(False)
        for node in (surface, points):
            node.SetDisplayVisibility(True)
        self.placement = Placement(surface, points, changed)
        return points

    def _current(self) -> Placement:
        if self.placement is None:
            raise fr.InputError(_("Start on a surface or open a folder first."))
        return self.placement

    def _edit(self, action: Callable[[Placement], None]) -> Node:
        action(self._current())
        return self._current().points

    def _notify(self) -> None:
        self.onChange()

    def _storageFor(self, path: Path) -> Node:
        isLegacy = path.suffix.lower() == ".fcsv"
        storage = (
            slicer.vtkMRMLMarkupsFiducialStorageNode() if isLegacy else slicer.vtkMRMLMarkupsJsonStorageNode()
        )
        storage.SetScene(slicer.mrmlScene)
        storage.SetFileName(str(path))
        return storage

    def _savedPoints(self, folder: fr.MeshFolder, name: str) -> Node:
        points, path = slicer.vtkMRMLMarkupsFiducialNode(), folder.markups_file(name)
        if not path.is_file():  # another program's file is read by the library, and stays as it is
            if (landmarks := folder.landmarks(name)) is not None:
                _copyInto(points, landmarks)
        elif not self._storageFor(path).ReadData(points):
            raise fr.InputError(_("{path} could not be read as landmarks.").format(path=path))
        return points

    def _save(self, points: Node, folder: fr.MeshFolder, name: str) -> None:
        try:
            with folder.editing(name) as draft:
                if not self._storageFor(draft).WriteData(points):
                    raise OSError
        except OSError:  # raised inside a VTK observer, an error would reach no one
            showError(_("The points could not be saved to {path}.").format(path=folder.markups_file(name)))


def pointsOf(protocol: str | Node) -> dict[str, str]:
    """Each point's description by its name, in the order of placing."""
    if isinstance(protocol, str):
        return {point.name: point.description for point in fr.landmark_protocol(protocol)}
    names = landmarksFromNode(protocol).names
    if not names or len(set(names)) < len(names):
        raise fr.InputError(_("Each point of {name} needs its own name.").format(name=protocol.GetName()))
    return dict.fromkeys(names, "")


def _copyInto(points: Node, landmarks: fr.Landmarks) -> None:
    for index, name in enumerate(landmarks.names):
        if landmarks.placed[index]:
            addPoint(points, name, "", points.PositionDefined, tuple(landmarks.points[index]))
            markPoint(points, index, landmarks.origins[index])
        else:
            addPoint(points, name, "", points.PositionMissing)
